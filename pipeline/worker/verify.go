package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// verifyEvery is how often a running worker verifies both stores.
const verifyEvery = 24 * time.Hour

// Verify reads every byte of both stores. It fills a damaged database again, and fails with
// schemas.ErrLoss if the streams have lost anything. It returns what it had no right to read.
func (w *Worker) Verify(ctx context.Context) (unchecked []string, err error) {
	s, err := w.open(ctx)
	if err != nil {
		return nil, err
	}
	if unchecked, err = s.verify(ctx); w.Sink.IsDamage(err) {
		return nil, w.Rebuild(ctx, err)
	}
	if err != nil {
		return nil, w.noteFault(ctx, err)
	}
	return unchecked, s.fill(ctx)
}

func (s *session) verifyIfInDoubt(ctx context.Context, watermarks schemas.Watermarks) (err error) {
	inDoubt := watermarks.InDoubt()
	if verified, ever := watermarks.Values[schemas.LastVerified]; ever && !inDoubt && s.VerifyAfterRestart {
		uptime, err := s.Sink.Uptime(ctx)
		if err != nil {
			return err
		}
		inDoubt = time.Now().Add(-uptime).Unix() > int64(verified)
	}
	if inDoubt {
		_, err = s.verify(ctx)
	}
	return err
}

func (s *session) verifyIfDue(ctx context.Context) error {
	watermarks, err := s.Sink.Watermarks(ctx)
	if err == nil && time.Since(time.Unix(int64(watermarks.Values[schemas.LastVerified]), 0)) > verifyEvery {
		_, err = s.verify(ctx)
	}
	return err
}

func (s *session) verify(ctx context.Context) (unchecked []string, err error) {
	// A fault that another process notes from here on stays in force.
	watermarks, err := s.Sink.Watermarks(ctx)
	if err != nil {
		return nil, err
	}
	began := watermarks.NextTime(time.Now())
	if err := s.verifyStreams(ctx); err != nil {
		return nil, err
	}
	if unchecked, err = s.Sink.CheckParts(ctx); err != nil {
		return nil, err
	}
	if err := s.raise(ctx, schemas.LastVerified, began); err != nil {
		s.Log.Debug("the verification was not recorded", "error", err) // a reader's login may not write
	}
	return unchecked, nil
}

// verifyStreams reads every message, and compares it with its receipt if that can be read.
func (w *Worker) verifyStreams(ctx context.Context) error {
	for _, name := range stream.Names {
		digests, err := w.Sink.Digests(ctx, name, 0)
		if err != nil && !w.Sink.IsDamage(err) {
			return err
		}
		inventory, err := w.inventory(ctx, name, newestOf(digests))
		if err != nil {
			return err
		}
		if err := w.matchReceipts(ctx, stream.Range{Stream: name, Through: inventory.Last}, digests); err != nil {
			return err
		}
	}
	return nil
}

// Rebuild empties a database that is damaged for the given cause, and fills it again.
func (w *Worker) Rebuild(ctx context.Context, cause error) error {
	if err := w.rebuild(ctx, cause); err != nil {
		return w.noteFault(ctx, err)
	}
	return w.Prepare(ctx)
}

// rebuild empties a damaged database, once it is certain that the streams have all that it
// held. It then has a new identity, so every worker fills it from the start.
func (w *Worker) rebuild(ctx context.Context, cause error) error {
	failed := func(err error) error {
		if IsFinal(err) {
			return err
		}
		return fmt.Errorf("%w (%w), and could not be emptied: %w", schemas.ErrDamaged, cause, err)
	}
	s, err := w.attach(ctx)
	if err != nil {
		return failed(err)
	}
	if err := w.verifyStreams(ctx); err != nil {
		return failed(err)
	}
	err = w.Streams.Exclusively(ctx, "rebuild", func() error {
		identity, err := w.Sink.Identity(ctx)
		if err != nil || identity != s.identity {
			return err // if there is no error, another process was quicker
		}
		w.Log.Warn("the database is damaged, and is being filled again from the streams", "cause", cause)
		if err := w.Sink.Reset(ctx); err != nil {
			return err
		}
		// Deleting the queues stops the other workers at once. They would also expire.
		_, _ = s.jobs.Delete(ctx), s.rates.Delete(ctx)
		return nil
	})
	if err != nil {
		return failed(err)
	}
	return nil
}
