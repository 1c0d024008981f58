package convert

import "github.com/sluice-hpc/sluice/schemas"

// version ranks a report among those of its run, by the events alone. From the
// most significant bits down:
//
//	 1  it has an allocation
//	 2  ended, running or pending
//	42  when it was observed, in milliseconds
//	19  how full it is
//	32  a hash of its content
//	32  the revision of the rates
func version(run *schemas.Run, hash, revision uint64) schemas.Version {
	job := run.Job
	var allocated, phase uint64
	observed := job.Submit
	if run.Start != 0 {
		allocated, phase = 1, 1
		observed = job.Start + job.Elapsed + job.Suspended
	}
	if job.End != 0 {
		phase, observed = 2, job.End
	}
	observed *= 1000
	if job.ScrapedMs != 0 {
		observed = job.ScrapedMs
	}
	return schemas.Version{
		High: allocated<<63 | phase<<61 | uint64(observed)<<19 | fullness(job),
		Low:  hash<<32 | revision&(1<<32-1),
	}
}

func fullness(job *schemas.Job) uint64 {
	if job.FirstTask != nil {
		// A range shrinks from below, so the higher one is the later. Any record of
		// the task itself ranks above both.
		return uint64(min(*job.FirstTask, 1<<18-1))
	}
	rank := uint64(1)
	for _, has := range [...]bool{
		job.GpuModel != "",
		!job.GpusUnlisted,
		job.Format == schemas.Format_FORMAT_SLURM_TEXT,
		job.Format != schemas.Format_FORMAT_SARC,
		job.JobId != 0,
	} {
		rank <<= 1
		if has {
			rank++
		}
	}
	var known uint64
	for _, has := range [...]bool{
		job.User != "", job.Account != "", job.Partition != "", job.Group != "", job.Qos != "", job.Nodes != "",
		job.Name != "", job.Requested != "", job.Eligible != 0, job.TimeLimit != 0, job.ExitCode != nil,
		job.CpuSeconds != nil, job.Command != "", job.WorkDir != "", job.ResourceIds != "",
	} {
		if has {
			known++
		}
	}
	return rank<<13 | known
}
