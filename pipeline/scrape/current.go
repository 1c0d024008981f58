package scrape

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
)

// scrapeCurrent publishes what has changed lately, and then the mark that says
// how that went. It reports whether a log has more to read at once.
func (s *Scraper) scrapeCurrent(ctx context.Context) (more bool, err error) {
	mark := &schemas.Scrape{AtMs: s.Now().UnixMilli(), Accounts: s.Accounts, IntervalSeconds: uint32(max(1, s.Interval.Seconds()))}
	if err = s.recollect(ctx); err == nil {
		mark.BackfillLeft = s.memory.progress.backfillLeft()
		more, err = s.publishCurrent(ctx, mark)
	}
	if err != nil {
		if !s.forgo(ctx, err) {
			return false, err
		}
		mark.Error = strings.ToValidUTF8(err.Error(), "?")
		s.Log.Error("scrape failed", "error", err)
	} else if s.failing {
		s.Log.Info("scraping again")
	}
	s.failing = err != nil
	if more {
		return true, nil // runs further on in the log may have stopped, so there is no mark yet
	}
	if len(mark.Accounts) == 0 && s.Source.Scope != nil {
		mark.Accounts = s.Source.Scope(ctx)
	}
	if unsent := s.streams.Publisher(ctx, s.Cluster).Scrape(mark); unsent != nil && err == nil {
		if s.forgo(ctx, unsent) {
			s.Log.Error("scrape failed", "error", unsent)
		}
		return false, unsent
	}
	s.Metrics.mark(s.Cluster, mark)
	return false, err
}

func (s *Scraper) publishCurrent(ctx context.Context, mark *schemas.Scrape) (more bool, err error) {
	p, progress := s.newPass(ctx), &s.memory.progress
	p.seen = map[schemas.RunKey]sighting{}
	now := p.at.Unix()
	err = s.ask(ctx, "current", func(ctx context.Context) (err error) {
		into := stamped{Receiver: p, at: p.at}
		if !p.windowed {
			progress.Cursor, more, err = s.Source.Follow(ctx, progress.Cursor, into)
			return err
		}
		var start int64
		if !s.Start.IsZero() {
			start = max(s.Start.Unix(), schemas.EarliestTime)
		}
		from, to := progress.plan(now, start, s.Accounts).times()
		return s.Source.Window(ctx, from, to, into)
	})
	if err != nil {
		return false, err
	}
	var vanished []*schemas.Job
	if !more {
		if vanished, err = s.findVanished(ctx, p); err != nil {
			return false, err
		}
	}
	published, err := p.settle(vanished)
	if err != nil {
		return false, err
	}
	s.count(p)
	s.wantPriorities(published)
	if !more {
		progress.Through = now
	}
	if s.failing {
		// What ran during an outage reaches the database only after it is back.
		progress.NextSweeps[0] = min(progress.NextSweeps[0], now+settling)
	}
	// The stream has acknowledged the pass, so the checkpoints may move.
	if err := s.memory.commit(ctx); err != nil {
		return false, err
	}
	mark.AtMs, mark.BackfillLeft = p.at.UnixMilli(), progress.backfillLeft()
	s.Log.Debug("scraped", "read", p.read, "published", p.published, "vanished", len(vanished))
	return more, nil
}

// findVanished asks again about the open runs that the pass has not seen, and
// returns those that the scheduler no longer knows.
func (s *Scraper) findVanished(ctx context.Context, p *pass) ([]*schemas.Job, error) {
	missing, err := p.missing()
	if err != nil || len(missing) == 0 || s.Source.Recall == nil {
		return missing, err
	}
	ids := make([]uint64, len(missing))
	for i, job := range missing {
		ids[i] = job.JobId
	}
	slices.Sort(ids)
	// An id also brings an array's other tasks, and older jobs of any account.
	wanted := func(job *schemas.Job) bool { return p.memory.open.byKey[job.Key()] != nil }
	if err := s.ask(ctx, "recall", func(ctx context.Context) error {
		return s.Source.Recall(ctx, slices.Compact(ids), stamped{p, p.at, wanted})
	}); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(missing, func(job *schemas.Job) bool { return !p.isMissing(job.Key()) }), nil
}
