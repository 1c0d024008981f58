package worker

import (
	"cmp"
	"context"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
)

// Rollups is the part of a database that keeps sums of its runs. Readers use only those that are current, so building
// them late or not at all costs time and changes no figure.
type Rollups interface {
	// BuildRollups sums what has changed, if that is at least fewestRows. Days and months are the zone's.
	BuildRollups(ctx context.Context, zone *time.Location, fewestRows uint64) error
	// Compact merges the runs of each month that has at least fewestRows, which speeds up what rollups cannot answer.
	Compact(ctx context.Context, fewestRows uint64) error
}

const (
	// rollUpEvery is how soon a running worker sums what has changed.
	rollUpEvery = 15 * time.Second
	// fewestRowsToRollUp are read in some 10 ms, which rollups could hardly better.
	fewestRowsToRollUp  = 100_000
	fewestRowsToCompact = 20_000
)

// rollUp brings the rollups up to date. A failure is only logged, since every figure is right without them.
func (s *session) rollUp(ctx context.Context) {
	if err := s.buildRollups(ctx); err != nil && ctx.Err() == nil {
		s.Log.Warn("reports will be slower until the rollups are built", "error", err)
	}
}

// buildRollups sums the days and months of the site's zone, which most questions are in.
func (s *session) buildRollups(ctx context.Context) error {
	book, err := s.follower.Current(ctx)
	if err != nil {
		return err
	}
	zone, err := schemas.LoadZone(cmp.Or(book.Timezone, "UTC"))
	if err != nil {
		return err
	}
	if err := s.Sink.BuildRollups(ctx, zone, fewestRowsToRollUp); err != nil {
		return err
	}
	return s.Sink.Compact(ctx, fewestRowsToCompact)
}

// KeepRollingUp builds rollups until ctx ends, and takes no events. Run does so too. A command that ends by itself
// builds none, because that would add a third to an import whose rows can already be queried.
func (w *Worker) KeepRollingUp(ctx context.Context) error {
	return w.retry(ctx, nil, 0, func(s *session) error {
		s.keepRollingUp(ctx)
		return nil
	})
}

// keepRollingUp rolls up until ctx ends. It waits while events do, since those would outdate its work.
func (s *session) keepRollingUp(ctx context.Context) {
	for {
		if jobs, rates, err := s.backlogs(ctx); err == nil && rates.Messages == 0 && jobs.Messages <= fewMessages {
			s.rollUp(ctx)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(rollUpEvery):
		}
	}
}

// fewMessages is a backlog that scrapes alone can cause.
const fewMessages = 2
