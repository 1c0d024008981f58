package convert

import (
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
)

// Two zones' clocks differ by a multiple of ZoneStep seconds, and by less than LongestZoneShift. A whole day is left
// out, since that is how far apart the runs of a daily job are.
const (
	ZoneStep         = 900
	LongestZoneShift = 24 * 3600
)

// IsZoneShift reports whether two times may be one time that was read in two zones.
func IsZoneShift(seconds int64) bool {
	return seconds != 0 && seconds%ZoneStep == 0 && max(seconds, -seconds) < LongestZoneShift
}

// InterruptedStates are those after which a job runs again under the same id.
var InterruptedStates = []string{"REQUEUED", "PREEMPTED", "NODE_FAIL", schemas.StateResizing}

// AreTwins reports whether two runs of one job id are one run, read in two time zones. The caller must know that the
// job has no third run nearby, which would make it one that repeats on a schedule.
func AreTwins(a, b *schemas.Job) bool {
	shift := b.Submit - a.Submit
	// The two zones may change their clocks on different days, between a run's submission and its start.
	shifted := func(from, to int64) bool {
		return from != 0 && to != 0 && slices.Contains([]int64{-3600, 0, 3600}, to-from-shift)
	}
	switch {
	case !IsZoneShift(shift) || a.User != b.User && a.User != "" && b.User != "":
		return false
	case a.Traits().Has(schemas.TraitNoSubmitTime) != b.Traits().Has(schemas.TraitNoSubmitTime):
		return false // their keys differ by the wait
	case slices.Contains(InterruptedStates, a.State) || slices.Contains(InterruptedStates, b.State):
		return false
	case a.End != 0 && b.End != 0:
		return a.State == b.State && a.Elapsed == b.Elapsed && shifted(a.End, b.End)
	default:
		return started(a) && started(b) && shifted(a.Start, b.Start)
	}
}
