// Package scrape keeps the stream up to date with one cluster's scheduler,
// whichever it is: what to ask and when, what has changed, and what to remember.
//
// All that a scraper remembers is in checkpoints, which are saved by expected
// revision. So it may be killed at any moment, and a second one does no harm.
package scrape

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

const (
	defaultInterval = time.Minute
	queryTimeout    = 5 * time.Minute
)

// Source is one cluster's scheduler.
type Source = schemas.Source

// Config describes one cluster's scraper.
type Config struct {
	Cluster string
	Source  Source
	// Start is where the backfill begins; zero for 30 days before the first scrape.
	Start time.Time
	// Interval is the time between scrapes; zero for a minute.
	Interval time.Duration
	// Accounts are those that the source was told to confine itself to.
	Accounts []string
	Log      *slog.Logger
	Metrics  *Metrics
	// Now, if it is set, stands for the clocks of both this machine and NATS.
	Now func() time.Time
}

// Scraper scrapes one cluster. Run and Once must not overlap.
type Scraper struct {
	Config
	streams *stream.Streams
	rates   *settings.Follower
	// compareClocks is whether Now is compared with the clock of NATS.
	compareClocks bool

	// state is nil when it has to be read again from the checkpoints.
	state    *state
	width    width
	rejected int
	// failing is whether the last scrape of current jobs failed.
	failing bool
	// mostStepless is how many runs' steps the next pass may ask for, and stepsFailing whether the last failed to.
	mostStepless int
	stepsFailing bool
	// verified is whether the source has passed Verify, and cleared whether the last scrape passed all of preflight.
	verified, cleared bool

	// queued holds the jobs that are newly pending, whose priorities are wanted.
	queued      map[uint64]bool
	queuedMutex sync.Mutex
	// lastWarnings holds the last warning about each kind of snapshot, so that a command that is never allowed is
	// logged once.
	lastWarnings map[string]string
}

// New returns a scraper that has done nothing yet.
func New(streams *stream.Streams, config Config) *Scraper {
	config.Interval = cmp.Or(config.Interval, defaultInterval)
	config.Log = cmp.Or(config.Log, slog.Default()).With("cluster", config.Cluster)
	if config.Metrics == nil {
		config.Metrics = NewMetrics(nil)
	}
	s := &Scraper{
		Config: config, streams: streams, rates: settings.FollowCluster(streams, config.Cluster),
		lastWarnings: map[string]string{}, mostStepless: mostWithSteps,
	}
	if s.Now == nil {
		s.Now, s.compareClocks = time.Now, true
	}
	return s
}

// Run scrapes until the context ends. It outlasts every failure.
func (s *Scraper) Run(ctx context.Context) {
	scraped := make(chan struct{}, 1)
	var snapshots sync.WaitGroup
	snapshots.Go(func() {
		round := 0
		for range scraped {
			s.scrapeBesideJobs(ctx, round)
			round++
		}
	})
	defer snapshots.Wait()
	defer close(scraped)

	for s.awaitStreams(ctx); ctx.Err() == nil; {
		interval, cancel := context.WithTimeout(ctx, s.Interval)
		more, err := s.scrapeCurrent(ctx)
		if s.cleared {
			select {
			case scraped <- struct{}{}:
			default:
			}
		}
		if err == nil {
			s.backfillUntil(ctx, interval)
		}
		if !more {
			<-interval.Done()
		}
		cancel()
	}
}

// awaitStreams gives a worker that starts at the same time a moment to create the streams, which saves a whole
// interval. The first scrape reports any failure that lasts.
func (s *Scraper) awaitStreams(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 50*time.Millisecond, time.Second
	load := func() (struct{}, error) { return struct{}{}, s.loadState(ctx) }
	_, _ = backoff.Retry(ctx, load, backoff.WithBackOff(pauses))
}

// backfillUntil works on the past until the interval is over. It takes at least one window, so that a cluster whose
// scrapes outlast the interval gets its past too.
func (s *Scraper) backfillUntil(ctx, interval context.Context) {
	pauses := backoff.NewExponentialBackOff()
	for s.state != nil && s.state.progress.due() != nil {
		began := time.Now()
		err := s.scrapePast(ctx)
		// Resting as long as the query took leaves the database half of its time.
		rest := time.Since(began)
		if err != nil {
			rest += pauses.NextBackOff()
		} else {
			pauses.Reset()
		}
		select {
		case <-interval.Done():
			return
		case <-time.After(rest):
		}
		if s.loadState(ctx) != nil {
			return // The next scrape reports it.
		}
	}
}

// Once scrapes the current jobs, takes a snapshot and finishes the backfill.
// A snapshot that fails is logged, and is no error.
func (s *Scraper) Once(ctx context.Context) error {
	for snapshotTaken := false; ; {
		more, err := s.scrapeCurrent(ctx)
		if err != nil && !errors.Is(err, stream.ErrCheckpointMoved) {
			return err
		}
		if !snapshotTaken && s.cleared {
			s.scrapeBesideJobs(ctx, 0)
			snapshotTaken = true
		}
		if err == nil && !more && s.state.progress.due() == nil {
			return nil
		}
		for s.state != nil && s.state.progress.due() != nil {
			final := s.width.narrowest()
			err := s.scrapePast(ctx)
			final = final || errors.Is(err, schemas.ErrWrongCluster) // No shorter window can help.
			if err != nil && final && !errors.Is(err, stream.ErrCheckpointMoved) {
				return err
			}
			if err := s.loadState(ctx); err != nil {
				return err
			}
		}
	}
}

// Rejected counts the records that could not be read, and that Once or Run has published as rejects.
func (s *Scraper) Rejected() int { return s.rejected }

// count takes note of a pass that the stream has acknowledged.
func (s *Scraper) count(p *pass) {
	s.Metrics.pass(s.Cluster, p)
	if s.rejected += p.rejected; p.rejected > 0 {
		s.Log.Warn("some records could not be read; the view `rejects` has them", "records", p.rejected)
	}
}

func withQueryTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, queryTimeout, fmt.Errorf("no answer in %s", queryTimeout))
}

// ask runs one query of the scheduler, within a time limit, and counts it.
func (s *Scraper) ask(ctx context.Context, kind string, query func(context.Context) error) error {
	ctx, cancel := withQueryTimeout(ctx)
	defer cancel()
	began := time.Now()
	err := query(ctx)
	s.Metrics.query(s.Cluster, kind, time.Since(began), err)
	return err
}

// discardState drops what a failed step had learned, as the checkpoints did not move.
// It reports whether the failure should be logged and marked.
func (s *Scraper) discardState(ctx context.Context, err error) bool {
	s.state = nil
	if errors.Is(err, stream.ErrCheckpointMoved) {
		s.Log.Info("the checkpoint moved: another scraper is at work, or the cluster was forgotten")
		return false
	}
	return ctx.Err() == nil
}

// stamped marks what a source reads with the time of the query.
type stamped struct {
	schemas.Receiver
	at   time.Time
	keep func(*schemas.Job) bool
}

func (s stamped) Job(job *schemas.Job) error {
	if s.keep != nil && !s.keep(job) {
		return nil
	}
	job.ScrapedMs = s.at.UnixMilli()
	return s.Receiver.Job(job)
}
