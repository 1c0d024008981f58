package convert

import (
	"cmp"
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
)

// A run's start, its suspensions and its end may be in different files of a log. This file puts together what the
// readers of those files reported, so that the runs are those of the whole log, whatever the order of the imports.

// Assembled is a run as all the reports of its job show it.
type Assembled struct {
	// Report is the one that stood for the run, with its job completed.
	schemas.Report
	// Own are the reports under the run's key.
	Own []schemas.Report
}

// ByJob sorts reports into jobs, each in the order of the stream. Ids come round again, so a change of state goes to
// the last job of its id that was submitted before it. That job may be an imitation, so the change also goes to any
// earlier one that is known to have ended after it.
func ByJob(reports []schemas.Report) map[schemas.RunKey][]schemas.Report {
	slices.SortStableFunc(reports, func(a, b schemas.Report) int {
		return cmp.Or(cmp.Compare(a.Job.Submit, b.Job.Submit), cmp.Compare(a.Job.Attempt, b.Job.Attempt))
	})
	jobs, lastEnd := map[schemas.RunKey][]schemas.Report{}, map[schemas.RunKey]int64{}
	submitted := map[schemas.JobID][]schemas.RunKey{}
	for _, report := range reports {
		key := report.Job.Key()
		id := schemas.JobID{ID: key.ID, Task: key.Task}
		if key.Attempt = 0; !report.Job.IsStateChange() {
			if jobs[key] == nil {
				submitted[id] = append(submitted[id], key)
			}
			jobs[key], lastEnd[key] = append(jobs[key], report), max(lastEnd[key], report.Job.End)
			continue
		}
		for i, job := range submitted[id] {
			if i == len(submitted[id])-1 || report.Job.End < lastEnd[job] {
				jobs[job] = append(jobs[job], report)
			}
		}
	}
	for _, reports := range jobs {
		slices.SortStableFunc(reports, func(a, b schemas.Report) int { return cmp.Compare(a.Sequence, b.Sequence) })
	}
	return jobs
}

// Assemble returns the runs of one job. Its reports and changes of state are in the order of the stream.
func Assemble(reports []schemas.Report) []Assembled {
	log := newJobLog(reports)
	byKey := map[schemas.RunKey][]schemas.Report{}
	for _, report := range reports {
		if !report.Job.IsStateChange() {
			byKey[report.Job.Key()] = append(byKey[report.Job.Key()], report)
		}
	}
	var runs []Assembled
	for key, own := range byKey {
		believed := slices.DeleteFunc(slices.Clone(own), func(r schemas.Report) bool { return log.refutes(r.Job) })
		if len(believed) == 0 {
			believed = own
		}
		standing, _ := Reconcile(key, believed)
		standing.Job = standing.Job.Clone()
		runs = append(runs, Assembled{standing, own})
	}
	runs = append(runs, log.requeuedRuns(runs)...)
	// Attempt 0 wraps round to the last place.
	slices.SortFunc(runs, func(a, b Assembled) int { return cmp.Compare(a.Job.Attempt-1, b.Job.Attempt-1) })
	contested := log.dropImitations(runs)
	var previousEnd int64
	for _, run := range runs {
		isRefuted := !hasRun(run.Job) && run.Job.Traits().Has(schemas.TraitUnproven)
		log.complete(run.Job, previousEnd)
		if !isRefuted {
			previousEnd = run.Job.End
		}
		checkSuspension(run.Job)
	}
	for _, job := range contested {
		leaveUnproven(job)
	}
	return runs
}

// AssembledRows visits the rows of one job's runs. Each outranks any row of its run that was made from fewer reports.
func (c *Converter) AssembledRows(reports []schemas.Report, visit func(schemas.Envelope, *schemas.Run)) {
	for _, run := range Assemble(reports) {
		row := c.mergedRow(run.Report, run.Own, reports)
		visit(run.Envelope, &row)
	}
}

// jobLog is what is known of a job beside the reports that stand.
type jobLog struct {
	// openings are the reports of runs whose start was read, and whose end was not or is in doubt, in order of time.
	openings []schemas.Report
	// changes are in order of time too.
	changes []*schemas.Job
	// sureEnds and doubtfulEnds are the reports of ended runs, by whether their last record may be an imitation.
	sureEnds, doubtfulEnds []*schemas.Job
}

func newJobLog(reports []schemas.Report) *jobLog {
	var l jobLog
	for _, report := range reports {
		job := report.Job
		switch {
		case job.IsStateChange():
			l.changes = append(l.changes, job)
			continue
		case hasRun(job) && endInDoubt(job):
			l.doubtfulEnds = append(l.doubtfulEnds, job)
		case hasRun(job):
			l.sureEnds = append(l.sureEnds, job)
			continue
		}
		if (started(job) || job.Suspended > 0) && !job.Traits().Has(schemas.TraitStartUnseen) {
			l.openings = append(l.openings, report)
		}
	}
	slices.SortStableFunc(l.changes, func(a, b *schemas.Job) int { return cmp.Compare(a.End, b.End) })
	slices.SortStableFunc(l.openings, func(a, b schemas.Report) int {
		return cmp.Or(cmp.Compare(a.Job.Start, b.Job.Start), cmp.Compare(provenUntil(a.Job), provenUntil(b.Job)))
	})
	return &l
}

// hasRun reports whether the report is of a run that has started and ended.
func hasRun(job *schemas.Job) bool { return job.End != 0 && started(job) }

// provenUntil is the last instant that the report of a started run tells of.
func provenUntil(job *schemas.Job) int64 { return job.Start + job.Elapsed + job.Suspended }

// firstChange returns the job's first change to a state in [from, to], or nil.
func (l *jobLog) firstChange(state string, from, to int64) *schemas.Job {
	for _, change := range l.changes {
		if change.State == state && from <= change.End && change.End <= to {
			return change
		}
	}
	return nil
}

// requeuedRuns returns the runs that have only an opening, and that a change to REQUEUED ended.
func (l *jobLog) requeuedRuns(known []Assembled) (runs []Assembled) {
	for _, opening := range slices.Backward(l.openings) {
		requeue := l.firstChange(schemas.StateRequeued, provenUntil(opening.Job), schemas.LatestTime)
		if requeue == nil {
			continue
		}
		end := requeue.End
		isClosed := func(run Assembled) bool {
			// An imitated requeue had a row until the true end came. It is made again, so that it can be emptied.
			if endInDoubt(requeue) && (run.Job.End != end || run.Job.Attempt == 0) {
				return false
			}
			return started(run.Job) && opening.Job.Start < run.Job.End && run.Job.Start < end
		}
		if slices.ContainsFunc(known, isClosed) || slices.ContainsFunc(runs, isClosed) {
			continue
		}
		job := opening.Job.Clone()
		job.State, job.End, job.ScrapedMs, job.Vanished = schemas.StateRequeued, end, 0, false
		job.Attempt, job.MeasuredSeconds = job.EarlierAttempt(), nil
		job.SetTraits(job.Traits()&^schemas.TraitEndInDoubt | requeue.Traits()&schemas.TraitEndInDoubt |
			schemas.TraitStartUnseen) // so that complete works out its times
		// own gives the row its version, which must not fall below that of a row made from another opening.
		standing, own := opening, opening
		standing.Job, own.Job = job, job.Clone()
		own.Job.GpusUnlisted = false
		runs = append(runs, Assembled{standing, []schemas.Report{own}})
	}
	return runs
}

// complete adds to a run what the job's other reports tell of it. previousEnd is that of the run before it, or 0.
func (l *jobLog) complete(job *schemas.Job, previousEnd int64) {
	if job.End == 0 && started(job) && job.Start < previousEnd { // it has ended since, and the job waits again
		waitAgain(job)
	}
	if previousEnd != 0 {
		job.Eligible = max(job.Eligible, previousEnd)
	}
	switch {
	case job.End == 0 && !started(job):
		since := max(job.Submit, previousEnd)
		if deletion := l.firstChange(schemas.StateCancelled, since, schemas.LatestTime); deletion != nil {
			job.State, job.End = schemas.StateCancelled, deletion.End
		}
	case job.End == 0:
		until := provenUntil(job)
		if len(l.changes) > 0 && l.changes[len(l.changes)-1].End > until {
			last := l.changes[len(l.changes)-1].End
			paused := l.suspension(job, last)
			job.State, job.Suspended, job.Elapsed = paused.state, paused.seconds, last-job.Start-paused.seconds
			job.SetTraits(job.Traits() | paused.doubt)
		}
	case started(job) && (job.Traits().Has(schemas.TraitStartUnseen) || job.Start < previousEnd):
		l.joinOpening(job, previousEnd)
	case started(job) && sizeInDoubt(job):
		l.sizeBySureStart(job)
	}
}

// takeSize gives a run what the report of its start says that it holds.
func takeSize(job, opening *schemas.Job) {
	const ofSize = schemas.TraitStartUnseen | schemas.TraitWholeNodes | schemas.TraitSizeInDoubt |
		schemas.TraitSizedByStart | schemas.TraitUnproven
	job.Allocated, job.GpusUnlisted = opening.Allocated, opening.GpusUnlisted
	job.SetTraits(job.Traits()&^ofSize | opening.Traits()&ofSize)
}

// waitAgain makes a report that of a job which waits.
func waitAgain(job *schemas.Job) {
	forgetRun(job)
	job.State, job.End, job.ExitCode, job.Signal = schemas.StatePending, 0, nil, 0
}

// forgetRun takes the run out of a report, and leaves the job.
func forgetRun(job *schemas.Job) {
	job.Start, job.Elapsed, job.Suspended = 0, 0, 0
	job.Allocated, job.Nodes, job.CpuSeconds, job.Consumption = "", "", nil, nil
	job.SetTraits(job.Traits() &^ (schemas.TraitSuspensionInDoubt | schemas.TraitUnproven))
}

// joinOpening completes an ended run of which the reader saw only the last records.
func (l *jobLog) joinOpening(job *schemas.Job, previousEnd int64) {
	// The record that closes a later phase has the start of the first.
	job.Start = min(max(job.Start, previousEnd), job.End)
	from := &schemas.Job{Start: job.Start}
	for _, opening := range l.openings {
		start := opening.Job.Start
		if start == job.Start || job.Start < start && start < job.End && !sizeInDoubt(opening.Job) {
			from = opening.Job
		}
	}
	opened := from.State != ""
	if job.Start = from.Start; opened && from.Nodes == job.Nodes && !sizeInDoubt(from) {
		takeSize(job, from)
	} else if opened && job.Traits().Has(schemas.TraitUnproven) {
		l.sizeByDoubtfulStart(job, from)
	}
	if opened && endInDoubt(job) { // PBS lets nobody change these while the job runs
		job.User, job.Group, job.Account, job.Partition = from.User, from.Group, from.Account, from.Partition
	}
	paused := l.suspension(from, job.End)
	job.SetTraits(job.Traits() | paused.doubt)
	if !opened || paused.incomplete {
		paused.seconds = max(paused.seconds, job.Suspended) // the reader's estimate
	}
	job.Suspended = min(paused.seconds, job.End-job.Start)
	job.Elapsed = job.End - job.Start - job.Suspended
	if job.State == schemas.StateFailed && l.firstChange(schemas.StateCancelled, job.Start, job.End) != nil {
		job.State = schemas.StateCancelled
	}
}

// pauses is the time that a run spent suspended up to an instant, and its state then.
type pauses struct {
	seconds int64
	state   string
	// incomplete says that the run resumed from a suspension whose beginning is not known.
	incomplete bool
	// doubt is TraitSuspensionInDoubt if the seconds rest on a record that may be an imitation, and otherwise 0.
	doubt schemas.Traits
}

// suspension follows an open run from its report to a later instant.
func (l *jobLog) suspension(open *schemas.Job, until int64) pauses {
	reported := min(provenUntil(open), until)
	p := pauses{seconds: open.Suspended, state: cmp.Or(open.State, schemas.StateRunning)}
	// A report with a doubtful end does not say whether the run was suspended at that moment.
	if open.Traits().Has(schemas.TraitSuspensionInDoubt | schemas.TraitEndInDoubt) {
		p.doubt = schemas.TraitSuspensionInDoubt
	}
	since := reported
	for _, change := range l.changes {
		at := change.End
		if at < reported || at > until {
			continue
		}
		if endInDoubt(change) && (change.State == schemas.StateSuspended || change.State == schemas.StateRunning) {
			p.doubt = schemas.TraitSuspensionInDoubt
		}
		switch {
		case change.State == schemas.StateSuspended && p.state != schemas.StateSuspended:
			p.state, since = change.State, at
		case change.State == schemas.StateRunning && p.state == schemas.StateSuspended:
			p.state, p.seconds, since = change.State, p.seconds+at-since, at
		case change.State == schemas.StateRunning && at > since:
			p.incomplete = true
		}
	}
	if p.state == schemas.StateSuspended {
		p.seconds += until - since
	}
	return p
}
