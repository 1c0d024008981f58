package pbs

import (
	"cmp"
	"math"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

// openJob is a job that the log has begun and not ended. Times are Unix seconds. The fields are exported for gob.
type openJob struct {
	Submit, Eligible, TimeLimit                  int64
	User, Group, Account, Name, Queue, Requested string
	// AccountLength is that of the account in the latest record, before it was clipped.
	AccountLength int
	// RecordedStart is the start in the records of the latest run. It stays the same through that run's phases.
	RecordedStart int64
	// Deleted says that somebody has asked for the end of a job that runs.
	Deleted bool
	// RequeueInDoubt says that the record which requeued the job last stood in a span.
	RequeueInDoubt bool
	// Run has no start while the job waits.
	Run openRun
}

// openRun is a run, or a phase of one, that has not ended.
type openRun struct {
	Start int64
	Held  allocation
	// Suspended counts the seconds of past suspensions. SuspendedAt is when the current one began, or 0.
	Suspended, SuspendedAt int64
	// StartUnseen says that the record which opened the run was not read.
	StartUnseen bool
	// Phased says that the job has released nodes, so that its E has the wrong allocation and usage.
	Phased bool
	// PreviousPhase is the seconds that the job ran in the phase before this one, or 0.
	PreviousPhase int64
	// Span is the From of the span in which the run was opened, or 0 if that record stood in none.
	Span int64
	// Listed says that qstat has shown the job running. That proves a run, but not which record opened it.
	Listed bool
	// SizeInDoubt says that a record in a span has changed what the run holds. Held is then not believed, and the
	// record that closes the run tells its size.
	SizeInDoubt bool
	// Claimed is what the latest such record says. HasGrown says that one of them claimed more than the record before
	// it. A run only shrinks, so one of those two is an imitation.
	Claimed  allocation
	HasGrown bool
	// SizeFromSpan says that the record which has told that size stood in a span too.
	SizeFromSpan bool
	// LastPhaseInDoubt says that an e record in a span has closed such a run, so that its E may not tell the size.
	LastPhaseInDoubt bool
	// SuspensionInDoubt says that a record in a span has suspended or resumed the run.
	SuspensionInDoubt bool
}

// resize takes a record that says what the run holds from now on.
func (r *openRun) resize(held allocation, inSpan bool) {
	if r.SizeInDoubt = inSpan; inSpan {
		r.HasGrown, r.Claimed = r.growsTo(held), held
	} else {
		r.Held, r.Span, r.HasGrown, r.Claimed = held, 0, false, allocation{}
	}
}

// growsTo reports whether the records of the run, followed by one more, show it growing.
func (r *openRun) growsTo(held allocation) bool {
	return r.HasGrown || !schemas.IncludesTRES(cmp.Or(r.Claimed.TRES, r.Held.TRES), held.TRES)
}

// sizeByClosing gives a run whose size is in doubt that of the record which closes it. After a true release of nodes
// only the e has that size, so nothing tells it if both the e and the E may be imitations.
func (r *openRun) sizeByClosing(held allocation, inSpan bool) {
	switch {
	case !r.SizeInDoubt:
	case !inSpan:
		r.resize(held, inSpan)
	case !r.LastPhaseInDoubt:
		r.Held, r.SizeInDoubt, r.SizeFromSpan = held, false, true
	}
}

// isMeasuredAsAPhase reports whether the walltime in an E is that of this phase alone, which shows that the release of
// nodes before it was true. Otherwise the node would have measured the previous phase too.
func (r *openRun) isMeasuredAsAPhase(end *attributes) bool {
	measured, ok := parseDuration(end.walltime)
	excess := measured - (end.end - r.Start - r.suspendedUntil(end.end))
	return ok && max(excess, -excess) <= schemas.WalltimeSlack && r.PreviousPhase > 2*schemas.WalltimeSlack
}

func (j *openJob) isRunning() bool { return j.Run.Start != 0 }

// hasRunOf reports whether a record is about the latest run of a job, which may be nil.
func (j *openJob) hasRunOf(a *attributes) bool {
	if j == nil || j.Submit != a.submit || j.RecordedStart != a.start || a.start == 0 {
		return false
	}
	// A run that goes on was not requeued. Only Torque, which has no vnodes, may write an E along with the R.
	ranOn := !j.isRunning() && j.RequeueInDoubt && (a.execVnode != "" || a.end > j.Eligible+writingDelay)
	return !ranOn
}

// suspendedUntil returns the seconds of suspension up to a time.
func (r *openRun) suspendedUntil(at int64) int64 {
	seconds := r.Suspended
	if r.SuspendedAt != 0 {
		seconds += max(at-r.SuspendedAt, 0)
	}
	return min(seconds, max(at-r.Start, 0))
}

// begin starts a report of the job with an id.
func begin(report *input.Draft, id jobID) {
	report.Begin(format)
	if report.JobId = id.Number; id.Task >= 0 {
		report.SetTask(id.Number, uint32(id.Task))
	}
}

// describe fills in a report of the job as it stands at a time.
func (j *openJob) describe(report *input.Draft, id jobID, at int64) {
	begin(report, id)
	report.Submit, report.Eligible, report.TimeLimit, report.Requested = j.Submit, j.Eligible, j.TimeLimit, j.Requested
	report.User, report.Group, report.Account = j.User, j.Group, j.Account
	report.Name, report.Partition, report.State = j.Name, j.Queue, schemas.StatePending
	if !j.isRunning() {
		return
	}
	run := &j.Run
	if report.State = schemas.StateRunning; run.SuspendedAt != 0 {
		report.State = schemas.StateSuspended
	}
	report.Start, report.Suspended = run.Start, run.suspendedUntil(at)
	report.Elapsed = max(at-run.Start, 0) - report.Suspended
	report.Allocated, report.Nodes, report.GpusUnlisted = run.Held.TRES, run.Held.Nodes, run.Held.SizeUnknown
	if run.Held.WholeNodes {
		report.AddTrait(schemas.TraitWholeNodes)
	}
	if run.Held.HasSiteResource {
		report.AddTrait(schemas.TraitSiteResourceOnNodes)
	}
	if run.StartUnseen {
		report.AddTrait(schemas.TraitStartUnseen)
	}
	if run.SuspensionInDoubt {
		report.AddTrait(schemas.TraitSuspensionInDoubt)
	}
}

const (
	stateTimeout     = "TIMEOUT"
	stateOutOfMemory = "OUT_OF_MEMORY"
	// killedBySignal is what PBS adds to the number of a signal.
	killedBySignal = 256
)

// The exit statuses with which PBS and Torque say that they enforced a limit.
var (
	pbsLimits = map[int64]string{
		-29: stateTimeout, -28: stateTimeout, -27: stateOutOfMemory, -26: stateOutOfMemory,
	}
	torqueLimits = map[int64]string{-12: stateTimeout, -11: stateTimeout, -10: stateOutOfMemory}
)

// setOutcome gives the report of a job's last run its state and exit status, from its E record.
func setOutcome(report *input.Draft, a *attributes, wasDeleted bool) {
	status, limits := a.exitStatus, pbsLimits
	if a.execVnode == "" {
		limits = torqueLimits
	}
	if status > killedBySignal {
		report.SetExit(0, uint32(status%killedBySignal))
	} else {
		report.SetExit(int32(max(status, math.MinInt32)), 0)
	}
	switch {
	case status == 0:
		report.State = "COMPLETED"
	case limits[status] != "":
		report.State = limits[status]
	case status > killedBySignal && report.TimeLimit > 0 && report.Elapsed >= report.TimeLimit:
		report.State = stateTimeout
	case wasDeleted:
		report.State = schemas.StateCancelled
	default:
		report.State = schemas.StateFailed
	}
}
