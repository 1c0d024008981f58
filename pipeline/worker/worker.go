// Package worker fills a database from the streams: it consumes, converts,
// writes and then acknowledges. Workers keep no state, so any number may run
// and any may be killed.
package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// Sink is the database. Every write is on disk when it returns, and may be repeated.
type Sink interface {
	Receipts
	ReportIndex
	Rollups

	Bind(ctx context.Context, streams string, revision uint64) (schemas.Identity, error)
	Identity(ctx context.Context) (schemas.Identity, error)
	Write(ctx context.Context, fill func(schemas.RowWriter) error) error
	Forget(ctx context.Context, cluster string, before uint64) error
	Progress(ctx context.Context) (schemas.Repricing, error)
	SaveProgress(ctx context.Context, progress schemas.Repricing, lookups []schemas.Lookup) error
	PricedEdition(ctx context.Context) (uint64, error)
	SaveEdition(ctx context.Context, lookups []schemas.Lookup) error
}

// Worker moves events from the streams to a sink.
type Worker struct {
	Streams *stream.Streams
	Sink    Sink
	Log     *slog.Logger
	Counts  Counts
	// VerifyAfterRestart has the stores verified whenever the database's server has started anew. It then reads its
	// parts' indexes and row counts without their checksums. An embedded server's files are watched more cheaply.
	VerifyAfterRestart bool
	// InspectEvery is how soon a running worker finds that either store has lost something; zero for 10 s.
	InspectEvery time.Duration
}

func (w *Worker) inspectEvery() time.Duration { return cmp.Or(w.InspectEvery, 10*time.Second) }

// Counts are what a worker has done since it started.
type Counts struct {
	Messages, Runs, Rejects, SetAside, Failures atomic.Uint64
}

const (
	// shutdownGrace is how long an insert in flight outlives the order to stop.
	shutdownGrace = 20 * time.Second

	firstRetryDelay = 200 * time.Millisecond
	maxRetryDelay   = 10 * time.Second
	// catchUpAttempts take some 20 s, which is enough for an embedded server to restart.
	catchUpAttempts = 8
)

// Run works until ctx ends, then finishes the inserts in flight. It outlasts an
// outage of any length. It fails only on data that it must not touch, and on a loss
// that it cannot mend.
func (w *Worker) Run(ctx context.Context) error {
	return w.retry(ctx, nil, 0, func(s *session) error {
		var rollingUp sync.WaitGroup
		defer rollingUp.Wait()
		serving, stop := context.WithCancel(ctx)
		defer stop()
		rollingUp.Go(func() { s.keepRollingUp(serving) })
		return s.serve(ctx, s.watch)
	})
}

// CatchUp works until published is closed and the database reflects all that was
// stored by then.
func (w *Worker) CatchUp(ctx context.Context, published <-chan struct{}) error {
	// A server that is out of reach from the start is a wrong setting, not an outage.
	first, err := w.open(ctx)
	if err != nil {
		return err
	}
	return first.catchUp(ctx, published)
}

// Begin starts to catch up as CatchUp does, and returns once both stores are known to be
// fit for more events. finish returns when the database has all that was stored before its call.
func (w *Worker) Begin(ctx context.Context) (finish func() error, err error) {
	first, err := w.open(ctx)
	if err != nil {
		return nil, err
	}
	published, done := make(chan struct{}), make(chan error, 1)
	go func() { done <- first.catchUp(ctx, published) }()
	return func() error {
		close(published)
		return <-done
	}, nil
}

func (s *session) catchUp(ctx context.Context, published <-chan struct{}) error {
	err := s.retry(ctx, s, catchUpAttempts, func(s *session) error {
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

// Inspect makes sure that the streams and the database exist, belong together and have lost nothing.
func (w *Worker) Inspect(ctx context.Context) error {
	_, err := w.open(ctx)
	return err
}

// Prepare is Inspect, and if the database is being filled, it takes part until that is done.
func (w *Worker) Prepare(ctx context.Context) error {
	s, err := w.open(ctx)
	if err != nil {
		return err
	}
	return s.fill(ctx)
}

// fill returns once the database has read as far as is due.
func (s *session) fill(ctx context.Context) error {
	if !s.filling.Load() {
		return nil
	}
	// A login that cannot write would only take messages from those that can.
	if err := s.raise(ctx, schemas.JobsDue, 0); err != nil {
		return errors.Join(schemas.ErrIncomplete, err)
	}
	published := make(chan struct{})
	close(published)
	return s.catchUp(ctx, published)
}

// retry runs sessions, starting with s unless it is nil, until one ends well or
// so many in a row have failed; 0 means no limit. Once ctx has ended it returns nil,
// because what failed was cut short and goes back to the queue.
func (w *Worker) retry(ctx context.Context, s *session, attempts int, work func(*session) error) error {
	delays, failures := stream.Backoff(firstRetryDelay, maxRetryDelay), 0
	attempt := func() (done struct{}, err error) {
		before := w.Counts.Messages.Load()
		if s == nil {
			s, err = w.open(ctx)
		}
		if err == nil {
			err = w.noteFault(ctx, work(s))
		}
		if s = nil; w.Counts.Messages.Load() > before {
			failures = 0
			delays.Reset()
		}
		if failures++; failures == attempts || IsFinal(err) {
			return done, backoff.Permanent(err)
		}
		return done, err
	}
	_, err := backoff.Retry(ctx, attempt, backoff.WithBackOff(delays), backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, delay time.Duration) {
			w.Counts.Failures.Add(1)
			w.Log.Warn("the worker will try again", "in", delay.Round(time.Millisecond), "error", err)
		}))
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}

// IsFinal reports whether an error will last until an operator acts.
func IsFinal(err error) bool {
	return errors.Is(err, schemas.ErrIncompatible) || errors.Is(err, schemas.ErrLoss)
}

// session is a worker's tie to one database and one pair of streams.
type session struct {
	*Worker
	identity    schemas.Identity
	follower    *settings.Follower
	jobs, rates *stream.Queue
	// filling is what the last inspection found: that the database has not read as far as is due.
	filling atomic.Bool
	// jobsRead is how far that inspection found the jobs to have their receipts.
	jobsRead atomic.Uint64
}

// open returns a session on stores that have lost nothing, after mending what can be mended.
func (w *Worker) open(ctx context.Context) (*session, error) {
	try := func() (*session, error) {
		s, err := w.attach(ctx)
		if err == nil {
			err = s.inspect(ctx)
		}
		if err == nil {
			err = s.prepareRates(ctx)
		}
		return s, err
	}
	s, err := try()
	if w.Sink.IsDamage(err) {
		if err = w.rebuild(ctx, err); err == nil {
			s, err = try()
		}
	}
	if err != nil {
		return nil, w.noteFault(ctx, err)
	}
	return s, nil
}

// attach creates or migrates both stores, binds them, and opens the database's queues.
func (w *Worker) attach(ctx context.Context) (*session, error) {
	streams, err := w.Streams.Ensure(ctx)
	if err != nil {
		return nil, err
	}
	revision, err := w.Streams.LastSequence(ctx, stream.RatesStream)
	if err != nil {
		return nil, err
	}
	s := &session{Worker: w, follower: settings.Follow(w.Streams)}
	if s.identity, err = w.Sink.Bind(ctx, streams, revision); err != nil {
		return nil, err
	}
	if s.jobs, err = w.Streams.Queue(ctx, stream.JobsStream, s.identity.Database); err != nil {
		return nil, err
	}
	if s.rates, err = w.Streams.Queue(ctx, stream.RatesStream, s.identity.Database); err != nil {
		return nil, err
	}
	return s, nil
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
		var followed uint64
		return s.rates.Serve(intake, 1, func(held []*stream.Message) (err error) {
			// One pass covers a whole backlog. Its last message still gets a pass, since a rewind delivers that one.
			if held[0].Sequence >= followed {
				followed, err = s.takeRates(intake)
			}
			return err
		})
	})
	group.Go(func() error {
		return s.jobs.Serve(intake, inserters, func(batch []*stream.Message) error { return s.takeJobs(writes, batch) })
	})
	return group.Wait()
}

// watch fails once either store has been replaced, upgraded by a newer build, or has
// lost something. It never changes the database's tables or views.
func (s *session) watch(ctx context.Context) error {
	for {
		// While the database is being filled, readers wait for the mark that says it is done.
		wait := s.inspectEvery()
		if s.filling.Load() {
			wait /= 20
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		}
		if err := s.checkIdentity(ctx); err != nil {
			return err
		}
		if err := s.inspect(ctx); err != nil {
			return err
		}
		if err := s.Sink.NoteParts(ctx); err != nil {
			return err
		}
		if err := s.verifyIfDue(ctx); err != nil {
			return err
		}
	}
}

func (s *session) checkIdentity(ctx context.Context) error {
	streams, err := s.Streams.Ensure(ctx)
	if err != nil {
		return err
	}
	identity, err := s.Sink.Identity(ctx)
	if err == nil && (identity != s.identity || streams != identity.Streams) {
		return errors.New("the database or the streams were replaced")
	}
	return err
}
