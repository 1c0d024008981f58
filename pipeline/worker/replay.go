package worker

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-hpc/sluice/pipeline/dimensions"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// Replay says what to write again.
type Replay struct {
	// Cluster is empty for all.
	Cluster string
	// From and To select the runs that touch [From, To), in Unix seconds. If
	// they leave out no time, rejects and measurements are written too.
	From, To int64
	// Progress is told how many of the stream's sequences are behind.
	Progress func(done, total uint64)
}

// Replay converts stored events again, beside any live ingestion, and returns
// once the database has them.
func (w *Worker) Replay(ctx context.Context, replay Replay) error {
	s, err := w.open(ctx)
	if err != nil {
		return err
	}
	return w.noteFault(ctx, s.replayOnRequest(ctx, replay))
}

func (s *session) replayOnRequest(ctx context.Context, replay Replay) error {
	through, err := s.Streams.LastSequence(ctx, stream.JobsStream)
	if err != nil {
		return err
	}
	var selected selection
	if replay.From != 0 || replay.To < schemas.LatestTime {
		selected.run = func(_ string, run *schemas.Run) bool {
			return run.Reach >= replay.From && run.Key.Submit < replay.To
		}
	}
	if err := s.rewriteLookups(ctx); err != nil {
		return err
	}
	report := func(position uint64) error {
		replay.Progress(position, through)
		return nil
	}
	backlog, err := s.jobs.Backlog(ctx)
	if err != nil {
		return err
	}
	// What the database has yet to consume is left to its queue, or an empty one
	// would be filled twice.
	messages := stream.Range{Stream: stream.JobsStream, Cluster: replay.Cluster, Through: min(through, backlog.Done)}
	if err := s.replay(ctx, messages, selected, report); err != nil {
		return err
	}
	if selected.run != nil || replay.Cluster != "" {
		messages.After, messages.Through = messages.Through, through
		if err := s.replay(ctx, messages, selected, report); err != nil || !s.filling.Load() {
			return err
		}
	}
	return s.serve(ctx, func(ctx context.Context) error {
		return s.await(ctx, func(done uint64) { replay.Progress(min(done, through), through) })
	})
}

// rewriteLookups writes every lookup again, as this build derives it.
func (s *session) rewriteLookups(ctx context.Context) error {
	book, err := s.follower.Current(ctx)
	if err != nil {
		return err
	}
	lookups, err := dimensions.Since(book, 0)
	if err != nil {
		return err
	}
	return s.Sink.SaveProgress(ctx, schemas.Repricing{}, lookups) // step 0 replaces no progress
}

// selection narrows a replay. A nil function accepts everything.
type selection struct {
	message func(*stream.Message) bool
	run     runFilter
}

// replay stores a range of the jobs stream. It calls stored, in order, with each
// sequence up to which all is on disk.
func (s *session) replay(
	ctx context.Context, messages stream.Range, selected selection, stored func(position uint64) error,
) error {
	return s.replayRanges(ctx, []stream.Range{messages}, selected, stored)
}

// replayRanges is replay for several ranges, which are in order.
func (s *session) replayRanges(
	ctx context.Context, ranges []stream.Range, selected selection, stored func(position uint64) error,
) error {
	type insert struct {
		through uint64
		done    chan error
	}
	group, ctx := errgroup.WithContext(ctx)
	// With the one that is awaited, this many inserts are in flight.
	inFlight := make(chan insert, inserters-1)
	group.Go(func() error {
		defer close(inFlight)
		var batch []*stream.Message
		var load stream.Load
		flush := func() {
			next, full := insert{batch[len(batch)-1].Sequence, make(chan error, 1)}, batch
			batch, load = nil, stream.Load{}
			select {
			case <-ctx.Done():
			case inFlight <- next:
				group.Go(func() error {
					next.done <- s.store(ctx, full, selected.run)
					return nil
				})
			}
		}
		for _, messages := range ranges {
			for message, err := range s.Streams.Scan(ctx, messages) {
				if err != nil {
					return err
				}
				if selected.message == nil || selected.message(message) {
					batch = append(batch, message)
					if load.Add(message); load.Full() {
						flush()
					}
				}
			}
		}
		if len(batch) > 0 {
			flush()
		}
		return ctx.Err()
	})
	group.Go(func() error {
		for next := range inFlight {
			if err := <-next.done; err != nil {
				return err
			}
			if err := stored(next.through); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}
