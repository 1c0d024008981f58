package slurm

import (
	"time"

	"github.com/sluice-hpc/sluice/schemas"
)

// slurmClock reads the clock of the machine that runs sacct from its answer: sacct counts a running job's time up to
// its own present. A column that is missing can only make a job's reading early, so the latest reading counts.
type slurmClock struct {
	schemas.Receiver
	// latest is in Unix seconds, and 0 while no running job has come.
	latest int64
}

func (c *slurmClock) Job(job *schemas.Job) error {
	if job.State == schemas.StateRunning && job.End == 0 && job.Start != 0 && job.Elapsed > 0 {
		c.latest = max(c.latest, job.Start+job.Elapsed+job.Suspended)
	}
	return c.Receiver.Job(job)
}

// checkAsked returns an error if this machine's clock was far ahead when it asked. Its windows then lie in Slurm's
// future, where no job has ended.
func (c *slurmClock) checkAsked(at time.Time) error {
	if theirs := time.Unix(c.latest, 0); c.latest != 0 && at.Sub(theirs) > schemas.MaxClockSkew {
		return &schemas.ClockError{Ours: at, Theirs: theirs, Other: "Slurm"}
	}
	return nil
}
