package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// An inspection compares what the two stores say of themselves, and reads at most four
// messages. Its cost does not grow with the ledger, so every command makes one.

// standing is how the database stands to one of its streams.
type standing struct {
	// read is the sequence up to which the database has every message.
	read uint64
	// acknowledged is how far its queue has been emptied. A database that has not read
	// as far is an older copy.
	acknowledged uint64
	// last is the stream's last sequence.
	last uint64
}

// inspect finds a loss in either store. It sends back the queues of a database that is
// behind them, and leaves a damaged one to its caller.
func (s *session) inspect(ctx context.Context) error {
	watermarks, jobs, rates, err := s.survey(ctx)
	if err != nil {
		return err
	}
	if err := s.verifyIfInDoubt(ctx, watermarks); err != nil {
		return err
	}
	raised := map[schemas.Watermark]uint64{}
	if _, opened := watermarks.Values[schemas.JobsDue]; !opened {
		// Filling the database reads every message, which verifies the streams.
		raised[schemas.LastVerified] = watermarks.NextTime(time.Now())
		raised[schemas.JobsDue], raised[schemas.RatesDue] = jobs.last, rates.last
	}
	jobsBehind, ratesBehind := jobs.read < jobs.acknowledged, rates.read < rates.acknowledged
	if jobsBehind {
		raised[schemas.JobsDue] = jobs.last
	}
	if ratesBehind {
		raised[schemas.RatesDue] = rates.last
	}
	// Readers learn that the figures are incomplete before the queues forget that they are.
	if len(raised) > 0 {
		if err := s.Sink.SaveWatermarks(ctx, schemas.Watermarks{Values: raised}); err != nil {
			return errors.Join(schemas.ErrIncomplete, err)
		}
		maps.Copy(watermarks.Values, raised)
	}
	if jobsBehind {
		if err := s.rewindJobs(ctx, jobs); err != nil {
			return err
		}
	}
	if ratesBehind {
		if err := s.rewindRates(ctx); err != nil {
			return err
		}
	}
	if jobs.read > watermarks.Values[schemas.JobsRead] {
		s.noteJobsRead(ctx, watermarks, jobs.read)
	}
	s.filling.Store(watermarks.Filling())
	s.jobsRead.Store(jobs.read)
	return nil
}

// noteJobsRead only shortens later inspections and tells readers that filling is done, so
// a login that cannot write may leave it to a worker.
func (s *session) noteJobsRead(ctx context.Context, watermarks schemas.Watermarks, read uint64) {
	err := s.raise(ctx, schemas.JobsRead, read)
	if err == nil {
		watermarks.Values[schemas.JobsRead] = read
		err = s.Streams.NoteReached(ctx, stream.JobsStream, read)
	}
	if err != nil {
		s.Log.Debug("the progress was not recorded", "error", err)
	}
}

func (s *session) rewindJobs(ctx context.Context, jobs standing) error {
	// A consumer passes over a message that is corrupt, and would do so again.
	if err := s.probe(ctx, stream.JobsStream, jobs.read); err != nil {
		return err
	}
	s.Log.Warn("the database lacks messages that it once stored, and is reading them again",
		"from", jobs.read+1, "through", jobs.acknowledged)
	return s.jobs.Rewind(ctx, jobs.read+1)
}

func (s *session) rewindRates(ctx context.Context) error {
	// A message that is waiting, or that a worker holds, stands for all before it.
	backlog, err := s.rates.Backlog(ctx)
	if err != nil || backlog.Messages > 0 {
		return err
	}
	return s.rates.Rewind(ctx, 0)
}

// fault returns why the database's figures cannot be trusted, or nil, and changes nothing.
func (s *session) fault(ctx context.Context) (fault, err error) {
	watermarks, jobs, rates, err := s.survey(ctx)
	switch {
	case errors.Is(err, schemas.ErrLoss) || s.Sink.IsDamage(err):
		return err, nil
	case err != nil:
		return nil, err
	case watermarks.Lost() != nil:
		return watermarks.Lost(), nil
	}
	watermarks.Values[schemas.JobsRead] = jobs.read
	if watermarks.Filling() || jobs.read < jobs.acknowledged || rates.read < rates.acknowledged {
		return schemas.ErrIncomplete, nil
	}
	return nil, nil
}

// survey reads the queues, then the database, then the streams. Each is thus at least as
// new as the one before, and other workers cannot make it look like a loss.
func (s *session) survey(ctx context.Context) (watermarks schemas.Watermarks, jobs, rates standing, err error) {
	jobsQueue, ratesQueue, err := s.backlogs(ctx)
	if err != nil {
		return watermarks, jobs, rates, err
	}
	if watermarks, err = s.Sink.Watermarks(ctx); err != nil {
		return watermarks, jobs, rates, err
	}
	if _, opened := watermarks.Values[schemas.JobsDue]; !opened {
		if err := s.checkFormerRevision(ctx); err != nil {
			return watermarks, jobs, rates, err
		}
	}
	if jobs, err = s.compare(ctx, stream.JobsStream, watermarks.Values[schemas.JobsRead], jobsQueue); err != nil {
		return watermarks, jobs, rates, err
	}
	rates, err = s.compare(ctx, stream.RatesStream, watermarks.Values[schemas.RatesRead], ratesQueue)
	// The rates' receipts precede the work that they call for, so only the watermark says that it is done.
	rates.read = watermarks.Values[schemas.RatesRead]
	return watermarks, jobs, rates, err
}

// checkFormerRevision compares a database that has no receipts yet, as one of format 1,
// by the last revision of the rates that it followed.
func (s *session) checkFormerRevision(ctx context.Context) error {
	progress, err := s.Sink.Progress(ctx)
	if err != nil {
		return err
	}
	last, err := s.Streams.LastSequence(ctx, stream.RatesStream)
	if err == nil && progress.Published > last {
		return ahead(stream.RatesStream, progress.Published, last)
	}
	return err
}

// compare checks a stream against the database's receipts from its "read" watermark on.
func (s *session) compare(ctx context.Context, name string, read uint64, queue schemas.QueueBacklog) (standing, error) {
	digests, err := s.Sink.Digests(ctx, name, read)
	if err != nil {
		return standing{}, err
	}
	newest := max(newestOf(digests), read)
	inventory, err := s.inventory(ctx, name, newest)
	if err != nil {
		return standing{}, err
	}
	for sequence, ofSequence := range digests {
		if len(ofSequence) > 1 {
			return standing{}, diverged(name, sequence)
		}
	}
	if newest > 0 {
		last := stream.Range{Stream: name, After: newest - 1, Through: newest}
		if err := s.matchReceipts(ctx, last, digests); err != nil {
			return standing{}, err
		}
	}
	if queue.Messages > 0 {
		if err := s.probe(ctx, name, inventory.Gaps.Skip(queue.Done+1)-1); err != nil {
			return standing{}, err
		}
	}
	next := inventory.Gaps.Skip(read + 1)
	for len(digests[next]) > 0 {
		next = inventory.Gaps.Skip(next + 1)
	}
	return standing{read: next - 1, acknowledged: queue.Done, last: inventory.Last}, nil
}

func newestOf(digests map[uint64][]uint64) (newest uint64) {
	for sequence := range digests {
		newest = max(newest, sequence)
	}
	return newest
}

// inventory fails if a stream is known to lack a message, or ends before one that was stored.
func (w *Worker) inventory(ctx context.Context, name string, stored uint64) (stream.Inventory, error) {
	inventory, err := w.Streams.Inventory(ctx, name)
	if err != nil {
		return inventory, err
	}
	if stored > inventory.Last {
		return inventory, ahead(name, stored, inventory.Last)
	}
	return inventory, inventory.Loss()
}

// probe fails if the message after a sequence is lost.
func (w *Worker) probe(ctx context.Context, name string, after uint64) error {
	return w.matchReceipts(ctx, stream.Range{Stream: name, After: after, Through: after + 1}, nil)
}

// matchReceipts reads a range, and fails if a message is lost or is not the one that the database stored.
func (w *Worker) matchReceipts(ctx context.Context, messages stream.Range, digests map[uint64][]uint64) error {
	for record, err := range w.Streams.Records(ctx, messages) {
		if err != nil {
			return err
		}
		if stored := digests[record.Sequence]; len(stored) > 1 || len(stored) == 1 && stored[0] != record.Digest() {
			return diverged(messages.Stream, record.Sequence)
		}
	}
	return nil
}

func ahead(name string, stored, last uint64) error {
	return schemas.Lossf("the database has stored message %d of stream %s, which now ends at %d, "+
		"so the stream was cut short or is an older copy", stored, name, last)
}

func diverged(name string, sequence uint64) error {
	return schemas.Lossf("message %d of stream %s is not the one that the database stored, "+
		"so an older copy of the stream has taken new messages", sequence, name)
}

// noteFault tells other processes of a loss or of damage, and returns its error. Those
// that read only the database could not find a loss in the streams by themselves.
func (w *Worker) noteFault(ctx context.Context, fault error) error {
	loss, lost := errors.AsType[*schemas.LossError](fault)
	if !lost && !w.Sink.IsDamage(fault) {
		return fault
	}
	watermarks, err := w.Sink.Watermarks(ctx)
	if err != nil || watermarks.Lost() != nil {
		return fault // a database whose watermarks cannot be read is refused by every reader
	}
	watermark, cause := schemas.LastSuspected, ""
	if lost {
		watermark, cause = schemas.LastLost, loss.Cause
	}
	now := watermarks.NextTime(time.Now())
	note := schemas.Watermarks{Values: map[schemas.Watermark]uint64{watermark: now}, Loss: cause}
	if err := w.Sink.SaveWatermarks(ctx, note); err != nil {
		return errors.Join(fault, fmt.Errorf("recording that in the database: %w", err))
	}
	return fault
}
