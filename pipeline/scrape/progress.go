package scrape

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
)

// Times here are Unix seconds.
const (
	hour = 3600
	day  = 24 * hour
	// overlap is how far a window reaches into the one before, for records that
	// come late and for clocks that differ.
	overlap = 15 * 60
	// lead is how far a current window reaches into the future, for the same clocks.
	lead = 5 * 60
	// longestCurrent bounds a current window. Older time goes to the backfill.
	longestCurrent = hour
	// catchUpTime is how long a scheduler's database gets to catch up after an outage.
	catchUpTime = 10 * 60
	// horizon is how far back sweeps go, and so how long ended runs are remembered.
	horizon = 7 * day
	// defaultHistory is how far back the first backfill goes when no start is given.
	defaultHistory = 30 * day
)

// sweeps look again at the recent past, for late and corrected records.
var sweeps = [...]struct{ every, back int64 }{{hour, 6 * hour}, {day, horizon}}

// span is the time in [From, To).
type span struct{ From, To int64 }

func (s span) times() (from, to time.Time) { return time.Unix(s.From, 0), time.Unix(s.To, 0) }

// progress is a cluster's main checkpoint.
type progress struct {
	// Generation is new whenever this checkpoint is. The other checkpoints hold a copy, so that one saved during a
	// `forget` is ignored, and does not list as published the runs that are gone.
	Generation uint64
	// Through is when the last successful scrape began. All time in
	// [Start, Through) has been published, or is in Backfill.
	Start, Through int64
	Accounts       []string
	// Backfill is in order of time, and is worked from its end.
	Backfill []span
	// Sweep is what remains of the sweep under way.
	Sweep      span
	NextSweeps [len(sweeps)]int64
	// Width is that of the next window over the past, so that a restart need not find it again.
	Width int64
	// Cursor belongs to a source that follows a log.
	Cursor []byte
	// Newest is the job with the highest id so far.
	Newest newestJob
}

// plan returns the window of current jobs. It adds to the backfill any other time since start (0 for the default)
// that has not been published, and starts the sweeps that are due.
func (p *progress) plan(now, start int64, accounts []string) span {
	if p.Through == 0 || !slices.Equal(p.Accounts, accounts) {
		if p.Through == 0 {
			p.Start = min(cmp.Or(p.Start, schemas.LatestTime), now-defaultHistory)
			for i, sweep := range sweeps {
				p.NextSweeps[i] = now + sweep.every
			}
		}
		if start != 0 {
			p.Start = min(start, now)
		}
		p.Accounts, p.Backfill = accounts, nil
		return p.currentFrom(p.Start, now)
	}
	if start != 0 && start < p.Start {
		p.Backfill = slices.Insert(p.Backfill, 0, span{start, p.Start})
		p.Start = start
	}
	if start > p.Start {
		p.Start = min(start, now)
		p.Backfill = slices.DeleteFunc(p.Backfill, func(s span) bool { return s.To <= p.Start })
		for i := range p.Backfill {
			p.Backfill[i].From = max(p.Backfill[i].From, p.Start)
		}
	}
	for i, sweep := range sweeps {
		if now >= p.NextSweeps[i] {
			p.NextSweeps[i] = now + sweep.every
			from := max(p.Start, now-sweep.back)
			if p.Sweep.From < p.Sweep.To {
				from = min(from, p.Sweep.From)
			}
			p.Sweep = span{from, now - overlap}
		}
	}
	return p.currentFrom(max(p.Start, min(p.Through, now)-overlap), now)
}

func (p *progress) currentFrom(from, now int64) span {
	if recent := now - longestCurrent; from < recent {
		p.Backfill = append(p.Backfill, span{from, recent})
		from = recent
	}
	return span{from, now + lead}
}

// due returns the part of the past to work on, or nil if there is none.
func (p *progress) due() *span {
	switch {
	case p.Sweep.From < p.Sweep.To:
		return &p.Sweep
	case len(p.Backfill) > 0:
		return &p.Backfill[len(p.Backfill)-1]
	default:
		return nil
	}
}

// done removes a published window from the end of the span that was due.
func (p *progress) done(window span) {
	p.due().To = window.From
	p.Backfill = slices.DeleteFunc(p.Backfill, func(s span) bool { return s.From >= s.To })
}

// coveredFrom is the start of the finished backfill: every run that ended from then to Through has been published.
func (p *progress) coveredFrom() int64 {
	if len(p.Backfill) == 0 {
		return p.Start
	}
	return p.Backfill[len(p.Backfill)-1].To
}

// backfillLeft is in seconds.
func (p *progress) backfillLeft() (left int64) {
	for _, s := range p.Backfill {
		left += s.To - s.From
	}
	return left
}
