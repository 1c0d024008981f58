package logfile

import "github.com/sluice-hpc/sluice/schemas"

// A log that has a run only once it has ended lacks the usage of those that are still open. They started no longer
// ago than runs last, so that much of the recent past is not covered.

// stretchSeconds is the length of the stretches into which time is divided.
const stretchSeconds = 30 * 24 * 3600

// longestRuns has the greatest lengths, in seconds, of the runs that ended in the latest stretch and in the one
// before it. The fields are exported for gob.
type longestRuns struct {
	Stretch          int64
	Latest, Previous int64
}

func (l *longestRuns) add(job *schemas.Job) {
	if job.Start == 0 || job.End == 0 {
		return
	}
	if stretch := job.End / stretchSeconds; stretch > l.Stretch {
		*l = longestRuns{Stretch: stretch, Previous: l.Latest}
	}
	l.Latest = max(l.Latest, job.End-job.Start)
}

func (l *longestRuns) seconds() uint32 { return uint32(max(l.Latest, l.Previous)) }
