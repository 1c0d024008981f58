package convert

import "github.com/sluice-hpc/sluice/schemas"

// Grace is how long past its time limit an open run still counts, in seconds.
// It covers Slurm's OverTimeLimit and slow epilogs. A run's usage is whole again
// once its end is known.
const Grace = 6 * 3600

// started tells a run that ran from one that never did, for which Slurm may
// still report a start: the eligible time, or the time of its cancellation.
func started(job *schemas.Job) bool {
	allocated := job.Allocated != "" || job.ResourceIds != ""
	switch {
	case job.End == 0 && job.State == schemas.StatePending:
		return false
	case job.Start == 0:
		return allocated && job.End != 0 && job.Elapsed > 0
	default:
		return allocated || job.Elapsed > 0
	}
}

// place sets the run's Start, Until and Reach.
func place(run *schemas.Run) {
	job := run.Job
	scraped := job.ScrapedMs / 1000
	watched := scraped != 0 && !job.Vanished
	switch {
	case job.End != 0:
		run.Until = max(job.End, job.Submit)
		run.Reach = run.Until
		if started(job) {
			// Counting back from the end mends old JSON, whose start is the eligible
			// time. The submit time cuts off a resize's overlap with the run before it.
			run.Start = max(job.Submit, job.End-job.Elapsed-job.Suspended)
		}
	case started(job):
		run.Start = max(job.Submit, job.Start)
		run.Until = max(run.Start, job.Start+job.Elapsed+job.Suspended)
		limit := int64(schemas.LatestTime)
		if job.TimeLimit != 0 {
			limit = min(limit, run.Start+job.TimeLimit+job.Suspended+Grace)
		}
		if run.Until > limit {
			run.Until = limit
			run.Notes |= schemas.NoteOpenPastLimit
		}
		run.Reach = run.Until
		if watched && job.State == schemas.StateRunning {
			run.Reach = limit
		}
	default:
		run.Until, run.Reach = job.Submit, job.Submit
		if watched {
			run.Reach = schemas.LatestTime
		}
	}
}
