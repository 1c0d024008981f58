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
	// OddAccounts has, by the number of a job or array, the length of an account that looks like records, or else
	// unknownLength. It outlasts the job, which an imitated record may end or describe anew.
	OddAccounts map[uint64]int
}

// tracker follows each job through its records, and reports each run when it ends.
type tracker struct {
	*logState
	out    *input.Emitter
	source input.Record
	report input.Draft
	// inSpan says that the current record stands in logState.Span.
	inSpan bool
	// measured is the room for the report's MeasuredSeconds.
	measured int64

	requests  input.Cache[*request]
	names     input.Cache[string]
	allocator allocator
}

func (t *tracker) emit() error { return t.out.Emit(&t.report.Job, t.source, nil) }

// emitRun reports a job's run, and marks what of it rests on records in spans. Its size is unknown while only one span
// vouches for it: it was opened in a span, and is still open or has ended in the same.
func (t *tracker) emitRun(run *openRun) error {
	report := &t.report
	isOpen := report.End == 0
	if !isOpen && t.inSpan {
		report.AddTrait(schemas.TraitEndInDoubt)
	}
	if run.Span != 0 || run.SizeInDoubt || run.SizeFromSpan {
		report.AddTrait(schemas.TraitSizeInDoubt)
	}
	if run.Span != 0 && !run.StartUnseen && !run.SizeInDoubt && !run.SizeFromSpan {
		report.AddTrait(schemas.TraitSizedByStart)
		if isOpen && !run.Held.WholeNodes && !run.Held.SizeUnknown {
			report.ClaimedAllocation = run.Held.TRES
		}
	}
	endsInSameSpan := !isOpen && t.inSpan && run.Span != 0 && (run.Span == t.Span.From || run.StartUnseen)
	if report.Elapsed > 0 && (run.SizeInDoubt || isOpen && run.Span != 0 && !run.Listed || endsInSameSpan) {
		report.LeaveUnproven()
		if endsInSameSpan { // the record of its true start may come with another import
			report.AddTrait(schemas.TraitStartUnseen)
		}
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
	delete(t.Jobs, id)
	if err := t.emitOpen(id, job, t.Clock.Now); err != nil || !job.Deleted {
		return err
	}
	return t.emitChange(id, schemas.StateCancelled, t.Clock.Now)
}

// emitOpen reports a job that has not ended, as it stands at a Unix time.
func (t *tracker) emitOpen(id jobID, job *openJob, at int64) error {
	if id.Task == wholeArray {
		return nil
	}
	job.describe(&t.report, id, at)
	return t.emitRun(&job.Run)
}

// emitChange reports a record that says nothing of its job but the id, for the ledger to match with the job.
func (t *tracker) emitChange(id jobID, state string, at int64) error {
	if id.Task == wholeArray {
		return nil
	}
	begin(&t.report, id)
	t.report.Submit, t.report.End, t.report.State, t.report.Attempt = at, at, state, schemas.LooseAttempt
	if t.inSpan {
		t.report.AddTrait(schemas.TraitEndInDoubt)
	}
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
	sameRun := known.hasRunOf(a)
	var held allocation
	// A run's last record needs no allocation if its first was read and believed, and may have the wrong one.
	closesRun := sameRun && kind != started && kind != pruned && kind != phaseOpened
	if a.start != 0 && (!closesRun || known.Run.SizeInDoubt) {
		if held, fault = t.allocator.allocationOf(a, asked); fault != nil {
			return t.out.Reject(t.source, fault)
		}
	}
	// If this record is an imitation, the run that it displaces goes on, and its end will need what is known of it.
	if t.inSpan && !sameRun && kind != queued && known != nil && known.Submit == a.submit && known.isRunning() {
		if err := t.emitOpen(id, known, t.Clock.Now); err != nil {
			return err
		}
	}
	job, err := t.jobFor(id, a, asked)
	if err != nil || kind == queued {
		return err
	}
	if !sameRun || kind == started && !job.isRunning() {
		if err := t.beginRun(kind, job, a.start, held); err != nil {
			return err
		}
	} else if !job.isRunning() {
		return nil // a second record of a run that has ended, as Torque writes with RERUNUSAGE
	}
	return t.advanceRun(kind, id, job, a, held, at)
}

// beginRun takes the first record that is read of a run.
func (t *tracker) beginRun(kind byte, job *openJob, start int64, held allocation) error {
	previous := job.Run
	job.RecordedStart, job.Run = start, openRun{Start: start, Held: held, StartUnseen: kind != started}
	if t.inSpan {
		job.Run.Span = t.Span.From
		job.Run.SizeInDoubt = kind != started && kind != requeued && kind != ended && kind != phaseClosed
	}
	if previous.Start == 0 {
		return nil
	}
	return t.out.Reject(t.source,
		fmt.Errorf("no record ends the job's run from Unix time %d, so that run is left out", previous.Start))
}

// advanceRun takes a record of the job's current run. held is what that record says the run holds.
func (t *tracker) advanceRun(kind byte, id jobID, job *openJob, a *attributes, held allocation, at int64) error {
	run := &job.Run
	switch kind {
	case started:
		if run.Span != 0 && (held != run.Held || !t.inSpan) { // the first of two may have been an imitation
			run.resize(held, t.inSpan)
		}
	case pruned:
		run.resize(held, t.inSpan)
		run.StartUnseen = false
	case phaseOpened:
		if !t.inSpan { // otherwise the u that comes before a true c has opened the phase
			openPhase(job, at)
		}
		run.resize(held, t.inSpan)
	case phasesClosed:
		if run.Phased = true; run.SizeInDoubt {
			run.resize(held, t.inSpan)
			run.LastPhaseInDoubt = t.inSpan
		}
	case phaseClosed:
		if at > run.Start {
			// No later record tells the size of this phase, so a doubtful u must agree with those before it.
			if !t.inSpan || !run.growsTo(held) {
				run.sizeByClosing(held, t.inSpan)
			}
			if err := t.closeEarlierRun(id, job, schemas.StateResizing, at, a.walltime); err != nil {
				return err
			}
		}
		openPhase(job, at)
		run.resize(run.Held, t.inSpan)
	case requeued:
		t.takeUnmatched(id, job, a)
		run.sizeByClosing(held, t.inSpan)
		return t.requeue(id, job, a.end, a.walltime)
	case ended:
		t.takeUnmatched(id, job, a)
		if t.inSpan && run.LastPhaseInDoubt && run.isMeasuredAsAPhase(a) {
			held, run.LastPhaseInDoubt = run.Claimed, false
		}
		run.sizeByClosing(held, t.inSpan)
		return t.end(id, job, a)
	}
	return nil
}

func openPhase(job *openJob, at int64) {
	at = max(at, job.Run.Start)
	phase := openRun{
		Start: at, Held: job.Run.Held, Phased: true, Span: job.Run.Span, SuspensionInDoubt: job.Run.SuspensionInDoubt,
		PreviousPhase: at - job.Run.Start - job.Run.suspendedUntil(at),
	}
	if job.Run.SuspendedAt != 0 {
		phase.SuspendedAt = at
	}
	job.Run, job.Eligible = phase, at
}

// describeEnded fills in the report of a run that has ended. walltime is that of the record which ended it, or "".
func (t *tracker) describeEnded(id jobID, job *openJob, end int64, walltime string) {
	end = max(end, job.Run.Start)
	job.describe(&t.report, id, end)
	t.report.End = end
	if seconds, ok := parseDuration(walltime); ok {
		t.measured, t.report.MeasuredSeconds = seconds, &t.measured
	}
}

// closeEarlierRun reports a run that another of the same job may follow.
func (t *tracker) closeEarlierRun(id jobID, job *openJob, state string, end int64, walltime string) error {
	t.describeEnded(id, job, end, walltime)
	t.report.State, t.report.Attempt = state, t.report.EarlierAttempt()
	return t.emitRun(&job.Run)
}

func (t *tracker) requeue(id jobID, job *openJob, at int64, walltime string) (err error) {
	if job.isRunning() {
		err = t.closeEarlierRun(id, job, schemas.StateRequeued, at, walltime)
	}
	job.Run, job.Eligible, job.Deleted, job.RequeueInDoubt = openRun{}, at, false, t.inSpan
	return err
}

func (t *tracker) end(id jobID, job *openJob, a *attributes) error {
	if !job.isRunning() {
		return t.cancel(id, job, a.end)
	}
	delete(t.Jobs, id)
	t.describeEnded(id, job, a.end, a.walltime)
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
	if kind == suspended || kind == resumed {
		run.SuspensionInDoubt = run.SuspensionInDoubt || t.inSpan && job.isRunning()
		// The record may be about a true run that an imitation has displaced, so the ledger must have it too.
		if !job.isRunning() || run.Span != 0 {
			if err := t.emitChange(id, changeOfState[kind], at); err != nil {
				return err
			}
		}
	}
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
		return t.requeue(id, job, at, "")
	case kind == suspended:
		run.SuspendedAt = cmp.Or(run.SuspendedAt, max(at, run.Start))
	case kind == resumed:
		run.Suspended, run.SuspendedAt = run.suspendedUntil(at), 0
	}
	return nil
}
