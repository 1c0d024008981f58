package schemas

import "math"

// A log that has one record for each step of a job may be read in parts, and in any order. This file has what its
// reports need in order to be put together again.

// States of runs that a job's next run follows, and those that a job may change to.
const (
	StateRequeued  = "REQUEUED"
	StateResizing  = "RESIZING"
	StateSuspended = "SUSPENDED"
	StateCancelled = "CANCELLED"
	StateFailed    = "FAILED"
)

// WalltimeSlack is how many seconds a job's MeasuredSeconds may be from the time that its log shows it to have run.
const WalltimeSlack = 60

// LooseAttempt is the attempt of no run. Under it, the index of reports lists those that need the job's others.
const LooseAttempt = math.MaxUint32

// EarlierAttempt returns the attempt of a run with TraitLatestIsAttemptZero that ended and was not its job's last.
// It rests on the end, which the closing record alone tells. A run of no length may end in the same second as another.
func (j *Job) EarlierAttempt() uint32 {
	attempt := 2*uint32(min(max(j.End-j.Submit, 0), math.MaxInt32-2)) + 1
	if j.Start == j.End {
		attempt++
	}
	return attempt
}

// IsStateChange reports whether the report is no run, but says only that a job changed to its State at the time End.
// SUSPENDED, RUNNING, REQUEUED and CANCELLED have a meaning. The job's submit time is not known, so Submit is End.
func (j *Job) IsStateChange() bool { return j.Attempt == LooseAttempt }

// LeaveUnproven makes the run's size unknown, for the reason that TraitUnproven gives.
func (j *Job) LeaveUnproven() {
	j.Allocated, j.GpusUnlisted = "", true
	j.SetTraits(j.Traits()&^TraitWholeNodes | TraitUnproven)
}

// IsLoose reports whether the report may add to other reports of its job, or has to be completed or checked by them.
func (j *Job) IsLoose() bool {
	traits := j.Traits()
	if traits.Has(TraitSuspensionInDoubt) || j.Attempt != 0 && traits.Has(TraitEndInDoubt) {
		return true
	}
	if j.End == 0 {
		return traits.Has(TraitLatestIsAttemptZero) && j.ScrapedMs == 0
	}
	return traits.Has(TraitStartUnseen) || j.IsStateChange()
}
