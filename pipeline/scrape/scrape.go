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

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

const (
	defaultInterval = time.Minute
	// defaultHistory is how far back the first backfill goes when no start is given.
	defaultHistory = 30 * 24 * time.Hour
	queryTimeout   = 5 * time.Minute
)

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
	// Now defaults to time.Now.
	Now func() time.Time
}

// Scraper scrapes one cluster. Run and Once must not overlap.
type Scraper struct {
	Config
	streams *stream.Streams

	// memory is nil when it has to be read again from the checkpoints.
	memory   *memory
	width    width
	rejected int
	// failing is whether the last scrape of current jobs failed.
	failing bool

	// queued holds the jobs that are newly pending, whose priorities are wanted.
	queued      map[uint64]bool
	queuedMutex sync.Mutex
	// complaints holds the last error of each kind of snapshot, so that a command
	// that is never allowed is logged once.
	complaints map[string]string
}

// New returns a scraper that has done nothing yet.
func New(streams *stream.Streams, config Config) *Scraper {
	config.Interval = cmp.Or(config.Interval, defaultInterval)
	config.Log = cmp.Or(config.Log, slog.Default()).With("cluster", config.Cluster)
	if config.Metrics == nil {
		config.Metrics = NewMetrics(nil)
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	return &Scraper{Config: config, streams: streams, complaints: map[string]string{}}
}

// Run scrapes until the context ends. It outlasts every failure.
func (s *Scraper) Run(ctx context.Context) {
	scraped := make(chan struct{}, 1)
	var observer sync.WaitGroup
	observer.Go(func() {
		for round := 0; ; round++ {
			if _, open := <-scraped; !open {
				return
			}
			s.observe(ctx, round)
		}
	})
	defer observer.Wait()
	defer close(scraped)

	for s.awaitStreams(ctx); ctx.Err() == nil; {
		turn, cancel := context.WithTimeout(ctx, s.Interval)
		more, err := s.scrapeCurrent(ctx)
		select {
		case scraped <- struct{}{}:
		default:
		}
		if err == nil {
			s.fillUntil(ctx, turn)
		}
		if !more {
			<-turn.Done()
		}
		cancel()
	}
}

// awaitStreams gives a worker that starts at the same time a moment to create
// the streams, which saves a whole interval.
func (s *Scraper) awaitStreams(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for s.recollect(ctx) != nil && ctx.Err() == nil {
		time.Sleep(100 * time.Millisecond)
	}
}

// fillUntil works on the past until the turn is over. It takes at least one
// window, so that a cluster whose scrapes outlast the interval gets its past too.
func (s *Scraper) fillUntil(ctx, turn context.Context) {
	for s.memory != nil && s.memory.progress.due() != nil {
		began := time.Now()
		err := s.scrapePast(ctx)
		// Resting as long as the query took leaves the database half of its time.
		rest := time.Since(began)
		if err != nil {
			rest += time.Second
		}
		select {
		case <-turn.Done():
			return
		case <-time.After(rest):
		}
		if s.recollect(ctx) != nil {
			return // the next scrape reports it
		}
	}
}

// Once scrapes the current jobs, takes a snapshot and finishes the backfill.
// A snapshot that fails is logged, and is no error.
func (s *Scraper) Once(ctx context.Context) error {
	for observed := false; ; observed = true {
		more, err := s.scrapeCurrent(ctx)
		if err != nil && !errors.Is(err, stream.ErrCheckpointMoved) {
			return err
		}
		if !observed {
			s.observe(ctx, 0)
		}
		if err == nil && !more && s.memory.progress.due() == nil {
			return nil
		}
		for s.memory != nil && s.memory.progress.due() != nil {
			last := s.width.narrowest()
			if err := s.scrapePast(ctx); err != nil && last && !errors.Is(err, stream.ErrCheckpointMoved) {
				return err
			}
			if err := s.recollect(ctx); err != nil {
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

// forgo drops what a failed step had learned, as the checkpoints did not move.
// It reports whether the failure is worth telling.
func (s *Scraper) forgo(ctx context.Context, err error) bool {
	s.memory = nil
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
