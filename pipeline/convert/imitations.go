package convert

import (
	"cmp"
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
)

// In a log that escapes nothing, a user's text can imitate records. The reader marks what rests on lines that may be
// such text, most of which are true records. This file checks them against the job's other records. A doubtful record
// stands unless another contradicts it. Then a sure one overrules it, and two doubtful ones leave the usage unknown.

// staleWalltime is how many seconds a node's measure of a run may be short in a record that is not the job's last.
// That measure is from the node's latest poll.
const staleWalltime = 300

func endInDoubt(job *schemas.Job) bool  { return job.Traits().Has(schemas.TraitEndInDoubt) }
func sizeInDoubt(job *schemas.Job) bool { return job.Traits().Has(schemas.TraitSizeInDoubt) }

// contradict reports whether two reports of a job's ended runs cannot both be true.
func (l *jobLog) contradict(a, b *schemas.Job) bool {
	if a.Attempt == b.Attempt {
		return a.End != b.End || a.GetMeasuredSeconds() != b.GetMeasuredSeconds()
	}
	if a.End > b.End || a.End == b.End && a.Attempt-1 > b.Attempt-1 {
		a, b = b, a
	}
	switch {
	case a.Attempt == 0: // no run follows the job's end
		return true
	case a.State != schemas.StateResizing:
		// Torque may write an E along with the R of the same run.
		isSameEnd := b.Attempt == 0 && b.Start == a.Start && a.MeasuredSeconds == nil &&
			b.End <= a.End+schemas.WalltimeSlack
		return b.Start < a.End && !isSameEnd
	}
	// The record that closes a phase measures that phase alone, though an R may measure them all.
	reachesBack := b.State != schemas.StateRequeued && b.GetMeasuredSeconds() > b.End-a.End+schemas.WalltimeSlack
	// A release gives something up. A later run of the job, which starts after the release, may hold anything.
	before := l.surestSize(a)
	return reachesBack || b.Start <= a.End && before != "" && schemas.IncludesTRES(b.Allocated, before)
}

// surestSize returns what an ended run held, or "" if that is not known exactly. If its own report rests on doubtful
// records, that of its start is preferred.
func (l *jobLog) surestSize(job *schemas.Job) string {
	var claimed string
	for _, opening := range slices.Backward(l.openings) {
		switch from := opening.Job; {
		case !sizeInDoubt(job) || from.Start < job.Start || from.Start >= job.End:
		case !sizeInDoubt(from):
			return exactSize(from)
		case from.Start == job.Start:
			claimed = cmp.Or(claimed, from.ClaimedAllocation)
		}
	}
	return cmp.Or(claimed, exactSize(job))
}

func exactSize(job *schemas.Job) string {
	if job.GpusUnlisted || job.Traits().Has(schemas.TraitWholeNodes) {
		return ""
	}
	return job.Allocated
}

// refutes reports whether a sure record shows that the end in a report was an imitation.
func (l *jobLog) refutes(job *schemas.Job) bool {
	return hasRun(job) && endInDoubt(job) &&
		slices.ContainsFunc(l.sureEnds, func(sure *schemas.Job) bool { return l.contradict(sure, job) })
}

// dropImitations empties the runs whose end is refuted, and gives their time to the run that truly held it. It returns
// the runs of which it cannot tell whether they are imitations. The runs are in order of time.
func (l *jobLog) dropImitations(runs []Assembled) (contested []*schemas.Job) {
	unrefuted := slices.DeleteFunc(slices.Clone(l.doubtfulEnds), l.refutes)
	// next is the first later run that is not refuted.
	var next *schemas.Job
	for _, run := range slices.Backward(runs) {
		job := run.Job
		if !hasRun(job) {
			continue
		}
		// A sure run that has got its beginning back may refute more than its report did.
		switch isCovered := next != nil && !endInDoubt(next) && endInDoubt(job) && l.contradict(next, job); {
		case !isCovered && !l.refutes(job):
			next = job
			rival := func(other *schemas.Job) bool { return l.contradict(job, other) }
			if endInDoubt(job) && slices.ContainsFunc(unrefuted, rival) {
				contested = append(contested, job)
			}
		case job.Attempt == 0:
			waitAgain(job)
		default:
			if next != nil {
				absorb(next, job)
			}
			forgetRun(job)
			job.SetTraits(job.Traits() | schemas.TraitUnproven)
		}
	}
	return contested
}

// absorb gives a run back what an imitated requeue or release of nodes had cut from its beginning.
func absorb(job, imitated *schemas.Job) {
	if job.Start > imitated.End {
		return // the job was truly requeued in between
	}
	if job.Start == imitated.End && imitated.State == schemas.StateResizing {
		job.Start, job.Suspended = imitated.Start, job.Suspended+imitated.Suspended
	}
	job.Eligible = min(job.Eligible, job.Start, imitated.Eligible)
	job.SetTraits(job.Traits() | schemas.TraitStartUnseen | schemas.TraitSuspensionInDoubt)
}

// sizeBySureStart gives an ended run, which the reader sized by a doubtful start, the size that a sure one states.
func (l *jobLog) sizeBySureStart(job *schemas.Job) {
	for _, opening := range l.openings {
		from := opening.Job
		mayBePruned := !job.Traits().Has(schemas.TraitSizedByStart) && from.Nodes != job.Nodes
		if from.Start == job.Start && !sizeInDoubt(from) && !mayBePruned {
			job.Nodes = from.Nodes
			takeSize(job, from)
		}
	}
}

// sizeByDoubtfulStart sizes a run whose start and end are both doubtful, and were read apart. They bear each other out,
// as they do when they are read together, unless another start claims another size.
func (l *jobLog) sizeByDoubtfulStart(job, from *schemas.Job) {
	isRival := func(other schemas.Report) bool {
		rival := other.Job
		return rival.Start == from.Start && rival.End == 0 && rival.ClaimedAllocation != from.ClaimedAllocation
	}
	if from.ClaimedAllocation != "" && from.Nodes == job.Nodes && !slices.ContainsFunc(l.openings, isRival) {
		job.Allocated, job.GpusUnlisted = from.ClaimedAllocation, false
		job.SetTraits(job.Traits() &^ (schemas.TraitUnproven | schemas.TraitStartUnseen))
	}
}

// checkSuspension sets a run's doubtful suspensions against the time that its node measured.
func checkSuspension(job *schemas.Job) {
	if job.Start == 0 || !job.Traits().Has(schemas.TraitSuspensionInDoubt) {
		return
	}
	switch excess := job.GetMeasuredSeconds() - job.Elapsed; {
	case job.MeasuredSeconds == nil:
		if job.Suspended > 0 {
			leaveUnproven(job)
		}
	case excess > schemas.WalltimeSlack, excess < -schemas.WalltimeSlack && job.Attempt == 0:
		length := job.End - job.Start
		job.Elapsed = min(job.GetMeasuredSeconds(), length)
		job.Suspended = length - job.Elapsed
	case excess < -staleWalltime: // a resumption was imitated, or else the node has failed
		leaveUnproven(job)
	}
}

// leaveUnproven leaves out the usage of a run. All its time counts as time of unknown size.
func leaveUnproven(job *schemas.Job) {
	if job.Elapsed, job.Suspended = job.Elapsed+job.Suspended, 0; job.Elapsed > 0 {
		job.LeaveUnproven()
	}
}
