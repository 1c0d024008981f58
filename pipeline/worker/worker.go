// Package worker fills a database from the streams: it consumes, converts,
// writes and then acknowledges. Workers keep no state, so any number may run
// and any may be killed.
package worker

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// Sink is the database. Every write is on disk when it returns, and may be repeated.
type Sink interface {
	Bind(ctx context.Context, streams string, revision uint64) (schemas.Identity, error)
	Identity(ctx context.Context) (schemas.Identity, error)
	Write(ctx context.Context, restates bool, fill func(schemas.RowWriter) error) error
	Forget(ctx context.Context, cluster string, before uint64) error
	Progress(ctx context.Context) (schemas.Repricing, error)
	SaveProgress(ctx context.Context, progress schemas.Repricing, lookups []schemas.Lookup) error
	PricedEdition(ctx context.Context) (uint64, error)
	SaveEdition(ctx context.Context, lookups []schemas.Lookup) error
	ReportIndex
}

// Worker moves events from the streams to a sink.
type Worker struct {
	Streams *stream.Streams
	Sink    Sink
	Log     *slog.Logger
	Counts  Counts
}

// Counts are what a worker has done since it started.
type Counts struct {
	Messages, Runs, Rejects, SetAside, Failures atomic.Uint64
}

const (
	// identityCheckEvery is how soon an idle worker finds that its database is gone.
	identityCheckEvery = 10 * time.Second
	// shutdownGrace is how long an insert in flight outlives the order to stop.
	shutdownGrace = 20 * time.Second
	maxRetryDelay = 10 * time.Second
)

// Run works until ctx ends, then finishes the inserts in flight. It outlasts an
// outage of any length, and fails only on data that it must not touch.
func (w *Worker) Run(ctx context.Context) error {
	return w.retry(ctx, nil, 0, func(s *session) error { return s.serve(ctx, s.watchIdentity) })
}

// CatchUp works until published is closed and the database reflects all that was
// stored by then.
func (w *Worker) CatchUp(ctx context.Context, published <-chan struct{}) error {
	// A server that is out of reach from the start is a wrong setting, not an outage.
	first, err := w.open(ctx)
	if err != nil {
		return err
	}
	const attempts = 8 // some 20 s: enough for an embedded server to restart
	err = w.retry(ctx, first, attempts, func(s *session) error {
		select {
		case <-published:
			if done, err := s.idle(ctx); done || err != nil {
				return err
			}
		default:
		}
		return s.serve(ctx, func(ctx context.Context) error {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-published:
				return s.await(ctx, func(uint64) {})
			}
		})
	})
	return errors.Join(err, ctx.Err())
}

// Prepare makes sure that the streams and the database exist and belong together.
func (w *Worker) Prepare(ctx context.Context) error {
	_, err := w.open(ctx)
	return err
}

// retry runs sessions, starting with s unless it is nil, until one ends well or
// so many in a row have failed; 0 means no limit.
func (w *Worker) retry(ctx context.Context, s *session, attempts int, work func(*session) error) error {
	for failures := 0; ; s = nil {
		before := w.Counts.Messages.Load()
		var err error
		if s == nil {
			s, err = w.open(ctx)
		}
		if err == nil {
			err = work(s)
		}
		select {
		case <-ctx.Done():
			return nil // what failed was cut short, and goes back to the queue
		default:
		}
		if w.Counts.Messages.Load() > before {
			failures = 0
		}
		if failures++; err == nil || errors.Is(err, schemas.ErrIncompatible) || failures == attempts {
			return err
		}
		w.Counts.Failures.Add(1)
		delay := min(100*time.Millisecond<<min(failures, 10), maxRetryDelay)
		w.Log.Warn("the worker will try again", "in", delay, "error", err)
		select {
		case <-ctx.Done():
		case <-time.After(delay):
		}
	}
}

// session is a worker's tie to one database and one pair of streams.
type session struct {
	*Worker
	identity    schemas.Identity
	follower    *settings.Follower
	jobs, rates *stream.Queue
}

func (w *Worker) open(ctx context.Context) (*session, error) {
	s := &session{Worker: w, follower: settings.Follow(w.Streams)}
	var err error
	if s.identity, err = w.bind(ctx); err != nil {
		return nil, err
	}
	if s.jobs, err = w.Streams.Queue(ctx, stream.JobsStream, s.identity.Database); err != nil {
		return nil, err
	}
	if s.rates, err = w.Streams.Queue(ctx, stream.RatesStream, s.identity.Database); err != nil {
		return nil, err
	}
	return s, s.prepareRates(ctx)
}

func (w *Worker) bind(ctx context.Context) (schemas.Identity, error) {
	streams, err := w.Streams.Ensure(ctx)
	if err != nil {
		return schemas.Identity{}, err
	}
	revision, err := w.Streams.LastSequence(ctx, stream.RatesStream)
	if err != nil {
		return schemas.Identity{}, err
	}
	return w.Sink.Bind(ctx, streams, revision)
}

// serve consumes both queues until watch returns.
func (s *session) serve(ctx context.Context, watch func(context.Context) error) error {
	group, intake := errgroup.WithContext(ctx)
	intake, stop := context.WithCancel(intake)
	defer stop()
	writes, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	defer context.AfterFunc(intake, func() { time.AfterFunc(shutdownGrace, abort) })()

	group.Go(func() error {
		defer stop()
		return watch(intake)
	})
	group.Go(func() error { return s.Streams.RelayRates(intake) })
	group.Go(func() error {
		return s.rates.Serve(intake, 1, func([]*stream.Message) error { return s.followRates(intake) })
	})
	group.Go(func() error {
		return s.jobs.Serve(intake, inserters, func(messages []*stream.Message) error { return s.store(writes, messages, nil) })
	})
	return group.Wait()
}

// watchIdentity fails once the database is not the one that the session began with.
func (s *session) watchIdentity(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(identityCheckEvery):
		}
		streams, err := s.Streams.Ensure(ctx)
		if err != nil {
			return err
		}
		identity, err := s.Sink.Identity(ctx)
		if err != nil {
			return err
		}
		if identity != s.identity || streams != identity.Streams {
			return errors.New("the database or the streams were replaced")
		}
	}
}
