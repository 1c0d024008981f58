package scrape

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
)

// scrapeCurrent publishes what has changed lately, and then the mark that says
// how that went. It reports whether a log has more to read at once.
func (s *Scraper) scrapeCurrent(ctx context.Context) (more bool, err error) {
	mark := &schemas.Scrape{
		AtMs: s.Now().UnixMilli(), Accounts: s.Accounts, IntervalSeconds: uint32(max(1, s.Interval.Seconds())),
	}
	err = s.preflight(ctx)
	if s.cleared = err == nil; s.cleared {
		err = s.loadState(ctx)
	}
	if err == nil {
		mark.BackfillLeft = s.state.progress.backfillLeft()
		more, err = s.publishCurrent(ctx, mark)
	}
	if _, wrongClock := errors.AsType[*schemas.ClockError](err); wrongClock {
		s.cleared = false // A snapshot would be dated by that clock.
	}
	if err != nil {
		if !s.discardState(ctx, err) {
			return false, err
		}
		mark.Error = strings.ToValidUTF8(err.Error(), "?")
		s.Log.Error("scrape failed", "error", err)
	} else if s.failing {
		s.Log.Info("scraping again")
	}
	s.failing = err != nil
	if more {
		return true, nil // Runs further on in the log may have stopped, so there is no mark yet.
	}
	if errors.Is(err, schemas.ErrWrongCluster) && !s.hasScraped(ctx) {
		return false, err // A mark would put the mistaken name in the ledger.
	}
	if len(mark.Accounts) == 0 && s.Source.Scope != nil {
		mark.Accounts = s.Source.Scope(ctx)
	}
	if unsent := s.streams.Publisher(ctx, s.Cluster).Scrape(mark); unsent != nil && err == nil {
		if s.discardState(ctx, unsent) {
			s.Log.Error("scrape failed", "error", unsent)
		}
		return false, unsent
	}
	s.Metrics.mark(s.Cluster, mark)
	return false, err
}

// preflight returns an error if nothing that the source says may be published.
func (s *Scraper) preflight(ctx context.Context) error {
	if !s.verified && s.Source.Verify != nil {
		if err := s.Source.Verify(ctx); err != nil {
			return err
		}
	}
	s.verified = true
	return s.checkSkew(ctx)
}

// savedProgress reads the main checkpoint without touching the scraper's state, so any goroutine may call it.
func (s *Scraper) savedProgress(ctx context.Context) (progress, error) {
	return newCheckpoint[progress](s.streams, s.Cluster, progressName).load(ctx)
}

func (s *Scraper) hasScraped(ctx context.Context) bool {
	saved, err := s.savedProgress(ctx)
	return err == nil && saved.Through != 0
}

// publishCurrent publishes the current jobs, and on success fills in the mark.
func (s *Scraper) publishCurrent(ctx context.Context, mark *schemas.Scrape) (more bool, err error) {
	p, progress := s.newPass(ctx), &s.state.progress
	p.seen, p.arrays = map[schemas.RunKey]report{}, arrays{}
	now := p.at.Unix()
	wentBack := progress.Through > now+clockTolerance
	if wentBack {
		progress.restart(now)
		// The stream's reports of open runs are stamped in the future, and would outrank any ordinary report.
		s.state.open.forgetDigests()
		p.publisher.Replaces = true
	}
	var coveredFrom int64
	err = s.ask(ctx, "current", func(ctx context.Context) error {
		into := stamped{Receiver: p, at: p.at}
		if !p.windowed {
			next, err := s.Source.Follow(ctx, progress.Cursor, into)
			progress.Cursor, more, coveredFrom = next.Cursor, next.More, next.CoveredFrom
			mark.UncoveredSeconds = next.UncoveredSeconds
			return err
		}
		var start int64
		if !s.Start.IsZero() {
			start = max(s.Start.Unix(), schemas.EarliestTime)
		}
		from, to := progress.plan(now, start, s.Accounts).times()
		coveredFrom = progress.coveredFrom()
		return s.Source.Window(ctx, from, to, into)
	})
	if err == nil && p.windowed {
		// This comes after the query, whose jobs may show that the scheduler's clock was put back as well.
		err = progress.Newest.checkClock(now)
	}
	if err != nil {
		return false, err
	}
	if wentBack && p.windowed {
		s.Log.Warn("the clock has been put back; fetching the history again, as windows in the future missed jobs")
	}
	var vanished []*schemas.Job
	if !more {
		if vanished, err = s.recallUnseen(ctx, p); err != nil {
			return false, err
		}
	}
	if err := s.completeWithSteps(ctx, p); err != nil {
		return false, err
	}
	published, err := p.publishOpen(vanished)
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
		progress.NextSweeps[0] = min(progress.NextSweeps[0], now+catchUpTime)
	}
	// The stream has acknowledged the pass, so the checkpoints may move.
	if err := s.state.commit(ctx); err != nil {
		return false, err
	}
	mark.AtMs, mark.BackfillLeft, mark.CoveredFrom = p.at.UnixMilli(), progress.backfillLeft(), min(coveredFrom, now)
	s.Log.Debug("scraped", "read", p.read, "published", p.published, "vanished", len(vanished))
	return more, nil
}

// recallUnseen asks by id about the open runs that the pass has not seen, and about the arrays that may have tasks
// in no window. It returns the open runs that the scheduler no longer knows.
func (s *Scraper) recallUnseen(ctx context.Context, p *pass) ([]*schemas.Job, error) {
	missing, err := p.missing()
	ids := p.arrays.withUnseenTasks()
	if err != nil || len(missing)+len(ids) == 0 || s.Source.Recall == nil {
		return missing, err
	}
	for _, job := range missing {
		ids = append(ids, job.JobId)
	}
	slices.Sort(ids)
	// An id also brings an array's other tasks, and older jobs of any account.
	wanted := func(job *schemas.Job) bool { return p.state.open.byKey[job.Key()] != nil || p.arrays.hasWaiting(job) }
	if err := s.ask(ctx, "recall", func(ctx context.Context) error {
		return s.Source.Recall(ctx, slices.Compact(ids), stamped{p, p.at, wanted})
	}); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(missing, func(job *schemas.Job) bool { return !p.isMissing(job.Key()) }), nil
}
