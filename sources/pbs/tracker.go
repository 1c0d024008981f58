package pbs

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

// maxOpenJobs bounds the jobs that are remembered, and so a scraper's cursor. The rest are passed on as they stand,
// and the ledger joins them with their later records.
const maxOpenJobs = 100_000

// logState is what is kept from one part of a log to the next. The fields are exported for gob.
type logState struct {
	Jobs  map[jobID]*openJob
	Clock logClock
	// Server is that in the id of the latest job.
	Server string
	// Unmatched holds the records of jobs whose earlier records were not read.
	Unmatched map[jobID]unmatched
	// Span is the latest lines that may be an account's text.
	Span span
	// UnreadAccounts holds the jobs with an account in a record that was rejected, or that qalter wrote.
	UnreadAccounts map[jobID]bool
}

// tracker follows each job through its records, and reports each run when it ends.
type tracker struct {
	*logState
	out    *input.Emitter
	source input.Record
	report input.Draft
	// inSpan says that the current record stands in logState.Span.
	inSpan bool

	requests  input.Cache[*request]
	names     input.Cache[string]
	allocator allocator
}

func (t *tracker) emit() error { return t.out.Emit(&t.report.Job, t.source, nil) }

// emitRun reports a job's run, whose size is unknown if nothing but a span vouches for the run: it was opened in one,
// and is still open or has ended in the same. The record of its start, or else of its end, gives the size later.
func (t *tracker) emitRun(run *openRun) error {
	endsInSpan := t.inSpan && (run.Span == t.Span.From || run.StartUnseen)
	if report := &t.report; run.Span != 0 && report.Elapsed > 0 && (report.End == 0 || endsInSpan) {
		report.Allocated, report.GpusUnlisted = "", true
		report.SetTraits(report.Traits()&^schemas.TraitWholeNodes | schemas.TraitStartUnseen)
	}
	return t.emit()
}

// update sets a job's field to a copy of a text that many jobs share.
func (t *tracker) update(field *string, text string) {
	if *field != text {
		*field, _ = t.names.Get(text, func(text string) (string, error) { return text, nil })
	}
}

// flush reports as open, and forgets, the jobs that a condition picks.
func (t *tracker) flush(picks func(*openJob) bool) error {
	for _, id := range t.sortedIDs() {
		if job := t.Jobs[id]; picks(job) {
			if err := t.release(id, job); err != nil {
				return err
			}
		}
	}
	return nil
}

func everyJob(*openJob) bool { return true }

func (s *logState) sortedIDs() []jobID {
	return slices.SortedFunc(maps.Keys(s.Jobs), func(a, b jobID) int {
		return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Task, b.Task))
	})
}

func (t *tracker) release(id jobID, job *openJob) error {
	if delete(t.Jobs, id); id.Task == wholeArray {
		return nil
	}
	job.describe(&t.report, id, t.Clock.Now)
	if err := t.emitRun(&job.Run); err != nil || !job.Deleted {
		return err
	}
	return t.emitChange(id, schemas.StateCancelled, t.Clock.Now)
}

// emitChange reports a record that says nothing of its job but the id, for the ledger to match with the job.
func (t *tracker) emitChange(id jobID, state string, at int64) error {
	if id.Task == wholeArray {
		return nil
	}
	begin(&t.report, id)
	t.report.Submit, t.report.End, t.report.State, t.report.Attempt = at, at, state, schemas.LooseAttempt
	return t.emit()
}

// jobFor returns the job that a record describes, brought up to date with it: qalter changes what later records say.
func (t *tracker) jobFor(id jobID, a *attributes, asked *request) (*openJob, error) {
	job := t.Jobs[id]
	if job != nil && job.Submit != a.submit { // the ids have come round again
		if err := t.release(id, job); err != nil {
			return nil, err
		}
		job = nil
	}
	if job == nil {
		if err := t.makeRoom(); err != nil {
			return nil, err
		}
		job = &openJob{Submit: a.submit}
		t.Jobs[id] = job
	}
	job.Eligible, job.TimeLimit, job.Requested = max(job.Eligible, a.eligible), asked.timeLimit, asked.tres
	if !t.inSpan || !job.isRunning() { // PBS lets nobody change these while the job runs.
		t.update(&job.User, a.user)
		t.update(&job.Group, a.group)
		t.update(&job.Queue, a.queue)
		t.update(&job.Account, clip(a.chargedTo()))
	}
	if job.AccountLength = len(a.account); job.Name != a.name {
		job.Name = strings.Clone(clip(a.name))
	}
	return job, nil
}

// maxTextBytes is how much is kept of an account or a name. PBS allows a name 236.
const maxTextBytes = 1024

func clip(text string) string { return text[:min(len(text), maxTextBytes)] }

func (t *tracker) makeRoom() error {
	if t.Jobs == nil {
		t.Jobs = map[jobID]*openJob{}
	}
	if len(t.Jobs) < maxOpenJobs {
		return nil
	}
	err := t.flush(func(job *openJob) bool { return !job.isRunning() })
	if err == nil && len(t.Jobs) > maxOpenJobs/2 {
		err = t.flush(everyJob)
	}
	return err
}

var errEndBeforeStart = errors.New("the end is before the start")

// describedJob takes a record that has a job's keys. at is its stamp in Unix seconds, for the records of phases.
func (t *tracker) describedJob(kind byte, id jobID, a *attributes, at int64) error {
	asked, fault := t.requests.Get(a.request, parseRequest)
	if fault == nil && a.end != 0 && a.end < a.start {
		fault = errEndBeforeStart
	}
	if fault != nil {
		return t.out.Reject(t.source, fault)
	}
	if id.Task == wholeArray && kind != queued {
		if parent := t.Jobs[id]; kind == ended {
			delete(t.Jobs, id)
		} else if parent != nil {
			parent.RecordedStart = a.start
		}
		return nil
	}
	known := t.Jobs[id]
	sameRun := known != nil && known.Submit == a.submit && known.RecordedStart == a.start && a.start != 0
	if sameRun && !known.isRunning() && known.Run.InDoubt && a.end > known.Eligible+writingDelay {
		sameRun = false // It ran on, so its requeue was an imitation. The ledger starts the rest from there.
	}
	var held allocation
	// A run's last record needs no allocation if its first was read, and may have the wrong one.
	closesRun := sameRun && kind != started && kind != pruned && kind != phaseOpened
	if a.start != 0 && (!closesRun || known.Run.InDoubt) {
		if held, fault = t.allocator.allocationOf(a, asked); fault != nil {
			return t.out.Reject(t.source, fault)
		}
	}
	job, err := t.jobFor(id, a, asked)
	if err != nil || kind == queued {
		return err
	}
	if !sameRun && job.isRunning() {
		lost := fmt.Errorf("no record ends the job's run from Unix time %d, so that run is left out", job.Run.Start)
		if err := t.out.Reject(t.source, lost); err != nil {
			return err
		}
	}
	if !sameRun || kind == started && !job.isRunning() {
		job.RecordedStart, job.Run = a.start, openRun{Start: a.start, Held: held, StartUnseen: kind != started}
		if t.inSpan {
			job.Run.Span = t.Span.From
		}
	} else if !job.isRunning() {
		return nil // a second record of a run that has ended, as Torque writes with RERUNUSAGE
	}
	return t.advanceRun(kind, id, job, a, held, at)
}

// advanceRun takes a record of the job's current run.
func (t *tracker) advanceRun(kind byte, id jobID, job *openJob, a *attributes, held allocation, at int64) error {
	run := &job.Run
	if kind != requeued && kind != ended {
		run.InDoubt = run.InDoubt || t.inSpan && kind != started
	} else if run.InDoubt {
		run.settleDoubt(a, held)
	}
	switch kind {
	case pruned:
		run.Held, run.StartUnseen = held, false
	case phaseOpened:
		openPhase(job, at)
		run.Held = held
	case phasesClosed:
		run.Phased = true
	case phaseClosed:
		if at > run.Start {
			if err := t.closeEarlierRun(id, job, schemas.StateResizing, at); err != nil {
				return err
			}
		}
		openPhase(job, at)
	case requeued:
		t.takeUnmatched(id, job, a)
		return t.requeue(id, job, a.end)
	case ended:
		t.takeUnmatched(id, job, a)
		return t.end(id, job, a)
	}
	return nil
}

func openPhase(job *openJob, at int64) {
	at = max(at, job.Run.Start)
	phase := openRun{Start: at, Held: job.Run.Held, Phased: true, Span: job.Run.Span, InDoubt: job.Run.InDoubt}
	if job.Run.SuspendedAt != 0 {
		phase.SuspendedAt = at
	}
	job.Run, job.Eligible = phase, at
}

// closeEarlierRun reports a run that another of the same job may follow.
func (t *tracker) closeEarlierRun(id jobID, job *openJob, state string, end int64) error {
	end = max(end, job.Run.Start)
	job.describe(&t.report, id, end)
	t.report.State, t.report.End = state, end
	t.report.Attempt = t.report.EarlierAttempt()
	return t.emitRun(&job.Run)
}

func (t *tracker) requeue(id jobID, job *openJob, at int64) (err error) {
	if job.isRunning() {
		err = t.closeEarlierRun(id, job, schemas.StateRequeued, at)
	}
	job.Run, job.Eligible, job.Deleted = openRun{InDoubt: t.inSpan}, at, false
	return err
}

func (t *tracker) end(id jobID, job *openJob, a *attributes) error {
	if !job.isRunning() {
		return t.cancel(id, job, a.end)
	}
	delete(t.Jobs, id)
	end := max(a.end, job.Run.Start)
	job.describe(&t.report, id, end)
	if t.report.End = end; t.inSpan {
		t.report.AddTrait(schemas.TraitEndInDoubt)
	}
	parent := t.Jobs[jobID{id.Number, wholeArray}]
	setOutcome(&t.report, a, job.Deleted || id.Task >= 0 && parent != nil && parent.Deleted)
	if seconds, ok := parseDuration(a.cput); ok && !job.Run.Phased {
		t.report.SetCPUSeconds(float64(seconds))
	}
	if bytes, ok := parseSize(a.memory); ok && bytes > 0 && !job.Run.Phased {
		t.report.Consumed().MemoryBytes = bytes
	}
	return t.emitRun(&job.Run)
}

// cancel reports a job that ended while it waited.
func (t *tracker) cancel(id jobID, job *openJob, at int64) error {
	delete(t.Jobs, id)
	job.describe(&t.report, id, at)
	t.report.State, t.report.End = schemas.StateCancelled, max(at, job.Submit)
	return t.emit()
}

// bareRecord takes a record that names a job and does not describe it.
func (t *tracker) bareRecord(kind byte, id jobID, at int64) error {
	job := t.Jobs[id]
	if job == nil || job.Run.StartUnseen {
		return t.recordOfUnknownJob(kind, id, at)
	}
	run := &job.Run
	run.InDoubt = run.InDoubt || t.inSpan && job.isRunning()
	switch isEnd := kind == deleted || kind == aborted; {
	case id.Task == wholeArray:
		if job.Deleted = job.Deleted || isEnd; isEnd && job.RecordedStart == 0 {
			delete(t.Jobs, id)
		}
	case isEnd && !job.isRunning():
		return t.cancel(id, job, at)
	case isEnd:
		job.Deleted = true // its E follows
	case !job.isRunning():
	case kind == requeued:
		return t.requeue(id, job, at)
	case kind == suspended:
		run.SuspendedAt = cmp.Or(run.SuspendedAt, max(at, run.Start))
	case kind == resumed:
		run.Suspended, run.SuspendedAt = run.suspendedUntil(at), 0
	}
	return nil
}
