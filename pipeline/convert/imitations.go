package convert

import (
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
)

// In a log that escapes nothing, a user's text can imitate records. The reader marks what rests on lines that may be
// such text, most of which are true records. This file checks them against the job's other records. A doubtful record
// stands unless another contradicts it. Then a sure one overrules it, and two doubtful ones leave the usage unknown.

// A node's measure of a run may be walltimeSlack seconds from the log's. In a record that is not the job's last, the
// measure is that of the node's latest poll, and may be short by staleWalltime seconds.
const walltimeSlack, staleWalltime = 60, 300

func endInDoubt(job *schemas.Job) bool  { return job.Traits().Has(schemas.TraitEndInDoubt) }
func sizeInDoubt(job *schemas.Job) bool { return job.Traits().Has(schemas.TraitSizeInDoubt) }

// contradict reports whether two reports of a job's ended runs cannot both be true.
func contradict(a, b *schemas.Job) bool {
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
		return b.Start < a.End && (b.Attempt != 0 || a.MeasuredSeconds != nil || b.End > a.End+walltimeSlack)
	}
	// The record that closes a phase measures that phase alone, though an R may measure them all.
	reachesBack := b.State != schemas.StateRequeued && b.GetMeasuredSeconds() > b.End-a.End+walltimeSlack
	// A release gives something up. A later run of the job, which starts after the release, may hold anything.
	isExact := !a.GpusUnlisted && !a.Traits().Has(schemas.TraitWholeNodes)
	return reachesBack || b.Start <= a.End && isExact && includes(b.Allocated, a.Allocated)
}

// refutes reports whether a sure record shows that the end in a report was an imitation.
func (l *jobLog) refutes(job *schemas.Job) bool {
	return hasRun(job) && endInDoubt(job) &&
		slices.ContainsFunc(l.sureEnds, func(sure *schemas.Job) bool { return contradict(sure, job) })
}

// dropImitations empties the runs whose end is refuted, and gives their time to the run that truly held it. It returns
// the runs of which it cannot tell whether they are imitations. The runs are in order of time.
func (l *jobLog) dropImitations(runs []Assembled) (contested []*schemas.Job) {
	unrefuted := slices.DeleteFunc(slices.Clone(l.doubtfulEnds), l.refutes)
	// next is the first later run that is not refuted.
	var next *schemas.Job
	for _, run := range slices.Backward(runs) {
		job := run.Job
		switch {
		case !hasRun(job):
		case !l.refutes(job):
			next = job
			rival := func(other *schemas.Job) bool { return contradict(job, other) }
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
		job.Start = imitated.Start
	}
	job.Eligible = min(job.Eligible, job.Start, imitated.Eligible)
	job.SetTraits(job.Traits() | schemas.TraitStartUnseen | schemas.TraitSuspensionInDoubt)
}

// sizeBySureStart gives an ended run, which the reader sized by a doubtful start, the size that a sure one states.
func (l *jobLog) sizeBySureStart(job *schemas.Job) {
	for _, opening := range l.openings {
		from := opening.Job
		// A run that was sized by its doubtful end may truly have been pruned to fewer nodes.
		if from.Start == job.Start && !sizeInDoubt(from) && (!endInDoubt(job) || from.Nodes == job.Nodes) {
			job.Nodes = from.Nodes
			takeSize(job, from)
		}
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
	case excess > walltimeSlack, excess < -walltimeSlack && job.Attempt == 0:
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
