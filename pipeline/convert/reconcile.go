package convert

import (
	"cmp"
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
)

// Verdict says what became of a report when it met the one that stood before it.
type Verdict uint8

// The verdicts.
const (
	// Taken means that the report was the first, or replaced the one before it.
	Taken Verdict = iota
	// Joined means that the report is a piece of the run, and was added to the others.
	Joined
	// LessAdvanced means that it shows an earlier stage of the run, or no allocation.
	LessAdvanced
	// FewerFacts means that it states fewer of the facts that figures rest on.
	FewerFacts
	// Outranked means that it lost to another report of format 1, by that format's order.
	Outranked
)

// Reconcile returns what a run's reports come to, and the verdict on each. They are in the order of the stream, and
// there is at least one. This is the whole rule: versions give the same result for all but irregular reports.
func Reconcile(key schemas.RunKey, reports []schemas.Report) (schemas.Report, []Verdict) {
	reports = withSubmitTime(key.Submit, reports)
	verdicts := make([]Verdict, len(reports))
	// winner is the report as it came, and standing the same with the times of all the run's pieces.
	winner, standing := reports[0], reports[0]
	known := pieces{reports[0].Job}
	for i := 1; i < len(reports); i++ {
		next := reports[i]
		if verdicts[i] = judge(&winner, &next); verdicts[i] == Taken {
			winner = next
		}
		if joined, isPiece := known.join(standing.Job, &next); isPiece {
			standing, verdicts[i] = winner, Joined
			standing.Job = joined.applyTo(winner.Job)
		} else if verdicts[i] == Taken {
			standing, known = next, pieces{next.Job}
		}
	}
	if !standing.Replaces {
		standing.Job = withUse(withLabels(withNodesAndAllocation(standing.Job, reports), reports), reports)
	}
	return standing, verdicts
}

// judge sets a report against the one that won among those before it.
func judge(winner, next *schemas.Report) Verdict {
	if winner.FormatVersion == 1 && next.FormatVersion == 1 {
		if version(next, 0).Compare(version(winner, 0)) < 0 {
			return Outranked
		}
		return Taken
	}
	before, after := progress(winner.Job), progress(next.Job)
	if next.Replaces && next.Job.ScrapedMs != 0 { // the scraper's clock was put back, so earlier stamps mean nothing
		before, after = before|observedMask, after|observedMask
	}
	switch {
	case after < before:
		return LessAdvanced
	case after == before && rankedFacts(next) < facts(winner.Job):
		return FewerFacts
	default:
		return Taken
	}
}

// withSubmitTime moves the reports whose submit time was a guess in the repeated hour to the run's true one.
func withSubmitTime(submit int64, reports []schemas.Report) []schemas.Report {
	exact := slices.IndexFunc(reports, func(r schemas.Report) bool { return r.Job.Submit == submit })
	reports = slices.Clone(reports)
	for i, report := range reports {
		shift := submit - report.Job.Submit
		if shift == 0 || exact < 0 {
			continue
		}
		job, sure := report.Job.Clone(), reports[exact].Job
		move := func(at, known int64) int64 {
			if at != 0 && (at < submit || at+shift == known) {
				return at + shift
			}
			return at
		}
		job.Eligible, job.Start = move(job.Eligible, sure.Eligible), move(job.Start, sure.Start)
		job.Submit, job.End, job.RepeatedSeconds = submit, move(job.End, sure.End), 0
		reports[i].Job = job
	}
	return reports
}

// withNodesAndAllocation keeps two things that a later record may lose without contradicting them: the nodes of a run,
// and what a run held before it was shrunk, which Slurm may overwrite with what it held last.
func withNodesAndAllocation(job *schemas.Job, reports []schemas.Report) *schemas.Job {
	if !started(job) || job.State != schemas.StateResizing && job.Nodes != "" {
		return job
	}
	job = job.Clone()
	for _, report := range slices.Backward(reports) {
		other := report.Job
		resized := job.State == schemas.StateResizing && other.Allocated != job.Allocated
		if resized && schemas.IncludesTRES(other.Allocated, job.Allocated) {
			job.Allocated, job.Nodes = other.Allocated, cmp.Or(other.Nodes, job.Nodes)
		}
		if job.Nodes == "" && other.Allocated == job.Allocated {
			job.Nodes = other.Nodes
		}
	}
	return job
}

// withLabels fills in the group, the QOS, the wckey and the reservation that a record does not state from the latest
// report of the same user that has them, so that files which agree give the same totals in any order.
func withLabels(job *schemas.Job, reports []schemas.Report) *schemas.Job {
	group, qos, wckey, reservation := job.Group, job.Qos, job.Wckey, job.Reservation
	for _, report := range slices.Backward(reports) {
		other := report.Job
		if other.User != job.User {
			continue
		}
		group, qos = cmp.Or(group, other.Group), cmp.Or(qos, other.Qos)
		if !job.Traits().Has(schemas.TraitReportsWCKey) {
			wckey = cmp.Or(wckey, other.Wckey)
		}
		if !job.Traits().Has(schemas.TraitReportsReservation) {
			reservation = cmp.Or(reservation, other.Reservation)
		}
	}
	if group != job.Group || qos != job.Qos || wckey != job.Wckey || reservation != job.Reservation {
		job = job.Clone()
		job.Group, job.Qos, job.Wckey, job.Reservation = group, qos, wckey, reservation
	}
	return job
}
