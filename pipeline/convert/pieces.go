package convert

import (
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
)

// `sacct --truncate` moves a run's start and end into the window that was asked for, and marks nothing. This file
// tells such pieces from corrections: pieces meet on the hour, or are cut at midnight.

// MarkEdges notes on a job from a file how its start and its end sit in the calendar of the file's zone.
func MarkEdges(job *schemas.Job, zone *time.Location) {
	job.StartEdge, job.EndEdge = edgeOf(job.Start, zone), edgeOf(job.End, zone)
}

func edgeOf(at int64, zone *time.Location) schemas.Edge {
	const quarterHour = 900 // every zone's offset is a multiple
	if at == 0 || (at+1)%quarterHour > 1 {
		return schemas.Edge_EDGE_NONE
	}
	switch local := time.Unix(at+1, 0).In(zone); {
	case local.Hour() != 0 || local.Minute() != 0:
		return schemas.Edge_EDGE_NONE
	case local.Day() == 1:
		return schemas.Edge_EDGE_MONTH
	default:
		return schemas.Edge_EDGE_DAY
	}
}

// onTheHour reports whether a window may have begun or ended at a time. One may end on the second before the hour.
func onTheHour(at int64, edge schemas.Edge) bool {
	return edge != schemas.Edge_EDGE_NONE || at != 0 && (at+1)%3600 <= 1
}

// meets reports whether one piece ends where another starts.
func meets(earlier, later *schemas.Job) bool {
	gap := later.Start - earlier.End
	return (gap == 0 || gap == 1) && onTheHour(later.Start, later.StartEdge)
}

// pieces are the reports that a run's time is made of, none of them within another.
type pieces []*schemas.Job

// wholeRun is the pieces together: first gives the start, and last the end and how the run ended.
type wholeRun struct {
	first, last *schemas.Job
	suspended   int64
}

// join adds a report to the pieces if it is one. whole is what they have come to so far.
func (p *pieces) join(whole *schemas.Job, next *schemas.Report) (joined wholeRun, isPiece bool) {
	job := next.Job
	if job.Traits().Has(schemas.TraitLatestIsAttemptZero) { // such a log is never cut into windows
		return joined, false
	}
	if isCutWhileWaiting(job) && whole.End > job.End && !next.Replaces {
		return p.sum(whole, whole), true
	}
	if !hasSpan(whole) || !hasSpan(job) || whole.Allocated != job.Allocated || isEmptyPiece(whole) {
		return joined, false
	}
	// A piece that lies within the known run looks like a correction, and --replace says that it is one.
	mayOverlap := !next.Replaces
	if isEmptyPiece(job) && mayOverlap { // the run was still waiting, or already over, throughout that window
		return p.sum(whole, whole), true
	}
	const none = schemas.Edge_EDGE_NONE
	first, last := job, job
	if whole.Start < job.Start {
		apart := whole.End <= job.Start
		if meets(whole, job) || job.StartEdge != none && (apart && whole.EndEdge != none || !apart && mayOverlap) {
			first = whole
		}
	}
	if whole.End > job.End {
		// An end at just any midnight is more often a correction of a run that was left open.
		looksCut := job.EndEdge == schemas.Edge_EDGE_MONTH || job.EndEdge != none && (first == whole || len(*p) > 1)
		betweenEdges := job.EndEdge != none && whole.StartEdge != none && job.Start < whole.Start
		apart := job.End <= whole.Start
		if meets(job, whole) || betweenEdges && (apart || mayOverlap) || !apart && mayOverlap && looksCut {
			last = whole
		}
	}
	if first == job && last == job {
		return joined, false
	}
	within := func(inner, outer *schemas.Job) bool { return outer.Start <= inner.Start && inner.End <= outer.End }
	*p = slices.DeleteFunc(*p, func(piece *schemas.Job) bool { return within(piece, job) })
	if !slices.ContainsFunc(*p, func(piece *schemas.Job) bool { return within(job, piece) }) {
		*p = append(*p, job)
	}
	return p.sum(first, last), true
}

func hasSpan(job *schemas.Job) bool { return job.Start != 0 && job.End >= job.Start && started(job) }

// isCutWhileWaiting recognises the record from a window that closed before the run left the queue. sacct gives it the
// window's end, and leaves it its later start if it has one.
func isCutWhileWaiting(job *schemas.Job) bool {
	return onTheHour(job.End, job.EndEdge) && (job.Start > job.End || !started(job))
}

func isEmptyPiece(job *schemas.Job) bool {
	return job.Start == job.End && job.EndEdge != schemas.Edge_EDGE_NONE
}

func (p pieces) sum(first, last *schemas.Job) wholeRun {
	whole := wholeRun{first: first, last: last}
	for _, piece := range p {
		whole.suspended += piece.Suspended
	}
	return whole
}

// applyTo returns a copy of the winning report that has the whole run's times.
func (w wholeRun) applyTo(winner *schemas.Job) *schemas.Job {
	job := winner.Clone()
	job.Start, job.StartEdge, job.Eligible = w.first.Start, w.first.StartEdge, w.first.Eligible
	job.End, job.EndEdge = w.last.End, w.last.EndEdge
	job.State, job.ExitCode, job.Signal = w.last.State, w.last.ExitCode, w.last.Signal
	if !hasSpan(job) { // It has only waited.
		return job
	}
	job.Suspended = min(w.suspended, job.End-job.Start)
	job.Elapsed = job.End - job.Start - job.Suspended
	return job
}
