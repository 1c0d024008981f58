package convert

import (
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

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
		run.Reach = run.Until
		if watched && job.State == schemas.StateRunning {
			run.Reach = schemas.LatestTime
		}
		if job.TimeLimit != 0 {
			stopAtLimit(run, job.TimeLimit)
		}
	default:
		run.Until, run.Reach = job.Submit, job.Submit
		if watched {
			run.Reach = schemas.LatestTime
		}
	}
}

// stopAtLimit keeps an open run from counting for more than a time limit, in seconds, and the grace.
func stopAtLimit(run *schemas.Run, limit int64) {
	latest := run.Start + limit + run.Job.Suspended + Grace
	if run.Until > latest {
		run.Until = latest
		run.Notes |= schemas.NoteOpenPastLimit
	}
	run.Reach = min(run.Reach, latest)
}

// limitByPartition bounds an open run that has no time limit of its own by its partition's, or by its QOS's where
// that is longer, since a QOS may lift the partition's. With no limit known, a very long run is only noted.
func limitByPartition(run *schemas.Run, epoch *rates.Epoch) {
	limit := epoch.Partition(run.Job.Partition).GetMaxTime()
	if limit == 0 {
		if run.Until-run.Start > schemas.RunawaySeconds {
			run.Notes |= schemas.NoteRunaway
		}
		return
	}
	for _, qos := range epoch.QOS.GetQos().GetQos() {
		if qos.Name == run.Job.Qos {
			limit = max(limit, qos.GetLimits().GetMaxWall())
		}
	}
	stopAtLimit(run, limit)
}
