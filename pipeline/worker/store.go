package worker

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// inserters is how many inserts a worker has in flight: one is converted while the server sorts and syncs the other.
const inserters = 2

// runFilter accepts the runs that are to be written.
type runFilter = func(cluster string, run *schemas.Run) bool

// store converts messages and writes their rows. With wanted set, it writes only the runs that wanted accepts, and
// nothing else. It returns once every run that the messages report on is right on disk.
func (s *session) store(ctx context.Context, messages []*stream.Message, wanted runFilter) error {
	// The rates are read after the messages were fetched. A change that they miss is therefore published after the
	// messages, and its replay covers them.
	book, err := s.follower.Current(ctx)
	if err != nil {
		return err
	}
	in := &insertion{session: s, converter: convert.New(book), wanted: wanted, lifetimes: schemas.Extents{}}
	err = s.Sink.Write(ctx, func(rows schemas.RowWriter) error {
		for _, message := range messages {
			if err := in.add(rows, message); err != nil {
				return fmt.Errorf("message %d of stream %s, from %s: %w",
					message.Sequence, stream.JobsStream, message.Cluster, err)
			}
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	s.Counts.Messages.Add(uint64(len(messages)))
	s.Counts.Runs.Add(in.runs)
	s.Counts.Rejects.Add(in.rejects)
	if err := in.putTogether(ctx); err != nil {
		return err
	}
	if wanted == nil {
		if err := s.removeLeftovers(ctx, book, messages); err != nil {
			return err
		}
	}
	return s.followLateRemovals(ctx, book)
}

// insertion turns the messages of one insert into rows.
type insertion struct {
	*session
	converter *convert.Converter
	wanted    runFilter

	runs, rejects uint64
	// stored are the messages that gave runs, and continued those with reports that others of their jobs may add to.
	stored, continued messageSet
	// lifetimes reach from the first submission of the stored runs to the last instant that they may count for.
	lifetimes schemas.Extents
}

// messageSet is some messages, with extents that hold the submit times of their reports.
type messageSet struct {
	sequences []uint64
	extents   schemas.Extents
}

// add adds a message, unless the span of its reports is empty.
func (m *messageSet) add(message *stream.Message, submitted timeSpan) {
	if submitted.last == 0 {
		return
	}
	if m.extents == nil {
		m.extents = schemas.Extents{}
	}
	m.sequences = append(m.sequences, message.Sequence)
	m.extents.Include(message.Cluster, submitted.first, submitted.last)
}

func (in *insertion) provenance(envelope schemas.Envelope) *schemas.Provenance {
	return &schemas.Provenance{Envelope: envelope, Revision: in.converter.Book.Revision}
}

func (in *insertion) add(rows schemas.RowWriter, message *stream.Message) error {
	book := in.converter.Book
	if isForgotten(book, message.Cluster, message.Sequence) {
		return nil
	}
	from := in.provenance(message.Envelope)
	undone, whole := book.Undone(message.Change), in.wanted == nil
	submitted, proven, continued := emptySpan(), emptySpan(), emptySpan()
	var run schemas.Run
	var reach int64
	rest, err := in.read(message, func(report *schemas.Report) {
		if run = in.converter.Row(report); whole {
			index(rows, from, report, run.Key)
		}
		if undone || !whole && !in.wanted(message.Cluster, &run) {
			return
		}
		if report.Job.Traits().Has(schemas.TraitLatestIsAttemptZero) {
			continued.include(run.Key.Submit, run.Key.Submit)
		}
		if report.Job.IsStateChange() {
			return
		}
		rows.Run(from, &run)
		in.runs++
		if reach = max(reach, run.Until); report.Job.End == 0 {
			reach = schemas.LatestTime - 1
		}
		submitted.include(run.Key.Submit, run.Key.Submit+int64(report.Job.RepeatedSeconds))
		if report.Job.ScrapedMs == 0 {
			proven.include(run.Key.Submit, min(run.Until, message.Received))
		}
	})
	if err != nil || undone {
		return err
	}
	in.continued.add(message, continued)
	if in.stored.add(message, submitted); submitted.last > 0 {
		in.lifetimes.Include(message.Cluster, submitted.first, reach)
	}
	if whole {
		rows.Rest(from, rest)
		in.rejects += uint64(len(rest.Rejects))
		if proven.first <= proven.last {
			rows.FileSpan(from, proven.first, proven.last)
		}
	}
	return nil
}

// index enters a report under its key. One whose submit time has a second reading goes under that key too, where it
// meets any exact report of the same run.
func index(rows schemas.RowWriter, from *schemas.Provenance, report *schemas.Report, key schemas.RunKey) {
	entry := convert.IndexEntry(report)
	if report.Job.IsLoose() {
		indexAsLoose(rows, from, key)
	}
	if report.Job.IsStateChange() {
		return
	}
	rows.Index(from, key, entry)
	if shift := int64(report.Job.RepeatedSeconds); shift != 0 {
		key.Submit += shift
		rows.Index(from, key, entry)
	}
}

func isForgotten(book *rates.Book, cluster string, sequence uint64) bool {
	return sequence <= book.Cluster(cluster).ForgottenThrough
}

// timeSpan is the first and the last of some instants, in Unix seconds.
type timeSpan struct{ first, last int64 }

func emptySpan() timeSpan { return timeSpan{first: schemas.LatestTime} }

func (s *timeSpan) include(first, last int64) {
	s.first, s.last = min(s.first, first), max(s.last, last)
}

// read visits a message's valid reports and returns the rest. What is faulty comes back as rejects, so that it is
// neither lost nor in the way. What a later release wrote is an error: this one must not decide that it is faulty.
func (in *insertion) read(message *stream.Message, visit func(*schemas.Report)) (*schemas.Batch, error) {
	var faults []*schemas.Reject
	fault := func(cause error, record []byte) {
		faults = append(faults, &schemas.Reject{
			Source: "stream " + stream.JobsStream, Line: message.Sequence, Reason: cause.Error(), Record: record,
		})
	}
	report := schemas.Report{Envelope: message.Envelope}
	rest, err := message.ReadBatch(func(job *schemas.Job, hash uint64) {
		if err := job.Validate(); err != nil {
			fault(err, fmt.Append(nil, job))
			return
		}
		report.Job, report.Hash = job, hash
		visit(&report)
	})
	if errors.Is(err, schemas.ErrIncompatible) {
		return nil, err
	}
	if err == nil {
		err = rest.Validate()
	}
	if err != nil {
		if in.wanted == nil { // a re-pricing meets the message again, and writes no rejects
			in.Counts.SetAside.Add(1)
			in.Log.Warn("a message was set aside in rejects",
				"cluster", message.Cluster, "sequence", message.Sequence, "error", err)
		}
		fault(err, nil) // the stream keeps the message itself
		rest = &schemas.Batch{}
	}
	rest.Rejects = append(rest.Rejects, faults...)
	return rest, nil
}
