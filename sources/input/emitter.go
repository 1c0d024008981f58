package input

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/sluice-hpc/sluice/schemas"
)

// maxRejectBytes is how much of a rejected record is kept.
const maxRejectBytes = 64 << 10

// ErrCutShort is the reason given for the last record of a truncated file.
var ErrCutShort = errors.New("the file ends in the middle of this record")

// Emitter checks the records of one input and passes them on.
type Emitter struct {
	opts          Options
	guard         *Guard
	ownsGuard     bool
	runs, rejects int
	firstReject   error
	cutShort      bool
	held          spool
}

// NewEmitter starts an input. Finish must end it.
func NewEmitter(opts Options, out schemas.Receiver) *Emitter {
	guard, shared := out.(*Guard)
	if !shared {
		guard = NewGuard(opts.Cluster, out)
	}
	guard.startInput(opts.Name)
	return &Emitter{opts: opts, guard: guard, ownsGuard: !shared}
}

// Record is where in the input a job came from.
type Record struct {
	Line int
	Text string
	// Cluster is the cluster that the record names, if any.
	Cluster string
	// Verbatim says that the job's strings are made of whole characters of Text, so that checking it checks them all.
	Verbatim bool

	// key is as much of the run's key as could be read.
	key schemas.RunKey
}

// noZoneError is ErrNoZone for a record that may name its cluster.
type noZoneError struct {
	error
	cluster string
}

func (e noZoneError) Unwrap() error { return e.error }

// Emit passes on a job, or rejects its record if reading it gave a fault or the
// job is not valid. It clips long free text, and mends strings that are not UTF-8.
func (e *Emitter) Emit(job *schemas.Job, record Record, fault error) error {
	if fault == nil {
		fault = job.Validate()
	}
	if fault != nil {
		record.key = job.Key()
		return e.Reject(record, fault)
	}
	long := len(job.Name)+len(job.Comment)+len(job.WorkDir)+len(job.Command) > maxTextBytes
	if long {
		clipTexts(job)
	}
	if long || !record.Verbatim || !utf8.ValidString(record.Text) {
		for _, text := range Texts(job) {
			if *text != "" && !utf8.ValidString(*text) {
				*text = strings.ToValidUTF8(*text, "\uFFFD")
			}
		}
	}
	e.runs++
	return e.guard.admit(job, record)
}

// Skip counts a sound record that gives no job, or none yet, so that the input is not taken for an unreadable one.
func (e *Emitter) Skip() { e.runs++ }

// Hold keeps a valid job back until Release, in a temporary file if there are many.
func (e *Emitter) Hold(job *schemas.Job, record Record) error { return e.held.add(0, record, job) }

// Release emits the jobs that were held back, each after amend has seen it.
func (e *Emitter) Release(amend func(*schemas.Job)) error {
	return e.held.each(func(_ int, record Record, job *schemas.Job) error {
		amend(job)
		return e.Emit(job, record, nil)
	})
}

// maxTextBytes is how much is kept of a job's name, comment, folder and command, so that any job fits in an event.
const maxTextBytes = 64 << 10

func clipTexts(job *schemas.Job) {
	for _, text := range [...]*string{&job.Name, &job.Comment, &job.WorkDir, &job.Command} {
		if len(*text) > maxTextBytes {
			*text = (*text)[:maxTextBytes]
			job.SetTraits(job.Traits() | schemas.TraitUnreadCell)
		}
	}
}

// Texts returns the strings of a job that come from its record.
func Texts(job *schemas.Job) [16]*string {
	return [...]*string{
		&job.User, &job.Account, &job.Partition, &job.Allocated, &job.Requested, &job.Name, &job.Group,
		&job.Qos, &job.Nodes, &job.Reason, &job.Comment, &job.WorkDir, &job.Command, &job.GpuModel,
		&job.Wckey, &job.Reservation,
	}
}

// Reject reports a record that cannot be read. ErrNoZone is no fault of one
// record, and comes back as an error.
func (e *Emitter) Reject(record Record, fault error) error {
	if errors.Is(fault, ErrNoZone) {
		return noZoneError{AtLine(record.Line, fault), strings.Clone(record.Cluster)}
	}
	if e.rejects++; e.firstReject == nil {
		e.firstReject = AtLine(record.Line, fault)
	}
	e.cutShort = e.cutShort || errors.Is(fault, ErrCutShort)
	return e.guard.Reject(NewReject(e.opts.Name, record, fault.Error()))
}

// NewReject returns the report of a record that was refused.
func NewReject(source string, record Record, reason string) *schemas.Reject {
	if record.key.ID == 0 { // a row that is cut short still starts with its id, in the usual order of columns
		first, _, _ := strings.Cut(record.Text[:min(len(record.Text), 32)], "|")
		if id, err := schemas.ParseJobID(first); err == nil {
			record.key = schemas.RunKey{ID: id.ID, Task: id.Task}
		}
	}
	return &schemas.Reject{
		Source: strings.ToValidUTF8(source, "\uFFFD"), Line: uint64(record.Line),
		KeyId: record.key.ID, KeyTask: record.key.Task, Reason: strings.ToValidUTF8(reason, "\uFFFD"),
		Record: []byte(Chomp(record.Text[:min(len(record.Text), maxRejectBytes)])),
	}
}

// Finish ends the input and returns the reader's result. err is what stopped
// the reader, if anything. ifEmpty is the error for an input with no records,
// or nil where that is a proper answer.
func (e *Emitter) Finish(s *Scanner, err, ifEmpty error) error {
	e.held.discard()
	switch readErr := s.Err(); {
	case errors.Is(readErr, io.ErrUnexpectedEOF):
		if err == nil && !e.cutShort {
			err = e.Reject(Record{Line: s.Line()}, errors.New("the compressed file is cut short here"))
		}
	case readErr != nil && !e.guard.Failed():
		err = readErr
	}
	switch {
	case err != nil || e.runs > 0:
	case e.rejects > 0:
		err = fmt.Errorf("no record could be read (%d rejected); the first, at %w", e.rejects, e.firstReject)
	default:
		err = ifEmpty
	}
	if err = e.opts.Wrap(err); e.ownsGuard {
		return e.guard.Close(err)
	}
	return err
}
