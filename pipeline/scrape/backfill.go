package scrape

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
)

const (
	firstWindow     = day
	narrowestWindow = 10 * 60
	widestWindow    = 8 * day
	// A window narrows when its answer is slower or larger than this, and widens
	// when it is under a third of both.
	slowAnswer  = 20 * time.Second
	largeAnswer = 200_000 // runs
	// patience is how many windows must succeed before a refused width is tried again.
	patience = 30
)

// width is the length of the next window over the past.
type width struct {
	seconds int64
	// hold counts the windows that must succeed before the width may grow.
	hold int
}

func (w *width) narrowest() bool { return w.seconds <= narrowestWindow }

// last returns the next window, at the end of a span.
func (w *width) last(s span) span { return span{max(s.From, s.To-w.seconds), s.To} }

// adapt sets the width by how the last window went.
func (w *width) adapt(window span, took time.Duration, runs int, err error) {
	switch length := window.To - window.From; {
	case err != nil || took > slowAnswer || runs > largeAnswer:
		w.seconds, w.hold = max(length/2, narrowestWindow), patience
	case w.hold > 0:
		w.hold--
	case length == w.seconds && took < slowAnswer/3 && runs < largeAnswer/3:
		w.seconds = min(2*w.seconds, widestWindow)
	}
}

// endedBefore keeps a run to the one window in which it ended.
func endedBefore(to int64) func(*schemas.Job) bool {
	return func(job *schemas.Job) bool { return job.End != 0 && job.End < to }
}

// scrapePast publishes one window of the backfill or of a sweep.
func (s *Scraper) scrapePast(ctx context.Context) error {
	p, progress := s.newPass(ctx), &s.state.progress
	window, kind := s.width.last(*progress.due()), "backfill"
	if progress.due() == &progress.Sweep {
		kind = "sweep"
	}
	from, to := window.times()
	began := time.Now()
	err := s.ask(ctx, kind, func(ctx context.Context) error {
		return s.Source.Window(ctx, from, to, stamped{p, p.at, endedBefore(window.To)})
	})
	took := time.Since(began)
	if err == nil {
		err = cmp.Or(s.completeWithSteps(ctx, p), p.publisher.Flush())
	}
	if err == nil {
		s.count(p)
		progress.done(window)
		progress.Width = s.width.seconds
		// The stream has acknowledged the window, so the checkpoints may move.
		err = s.state.commit(ctx)
	}
	log := s.Log.With("from", from.UTC(), "to", to.UTC())
	if err != nil && !s.discardState(ctx, err) {
		return err
	}
	s.width.adapt(window, took, p.read, err)
	switch {
	case err != nil:
		log.Warn(kind+" failed; trying a shorter window", "error", err)
	case kind == "backfill":
		log.Info(kind, "runs", p.published, "days_left", fmt.Sprintf("%.1f", float64(progress.backfillLeft())/day))
	case p.published > 0:
		log.Info("a sweep found late or corrected records", "runs", p.published)
	}
	return err
}
