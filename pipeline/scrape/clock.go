package scrape

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
)

// A scraper asks for windows and dates snapshots by its own clock, so a wrong clock is refused where another clock
// can expose it: that of NATS, or the scheduler's. A fast clock that NATS shares shows only while a job is running.
// What it did before that is mended once it has been put back.

// clockTolerance is how many seconds a saved time may be ahead of the present: another scraper may be skewed the other
// way.
const clockTolerance = int64(2 * schemas.MaxClockSkew / time.Second)

// checkSkew returns an error if the clocks of this machine and of NATS disagree.
func (s *Scraper) checkSkew(ctx context.Context) error {
	if !s.compareClocks {
		return nil
	}
	theirs, err := s.streams.Now(ctx)
	if ours := s.Now(); err == nil && ours.Sub(theirs).Abs() > schemas.MaxClockSkew {
		return &schemas.ClockError{Ours: ours, Theirs: theirs, Other: "NATS"}
	}
	return err
}

// newestJob proves that the time of its submission has come. Ids rise whatever the clocks do, so if the scheduler's
// own clock is put back, the next job takes its place.
type newestJob struct {
	ID     uint64
	Submit int64
}

func (n *newestJob) update(job *schemas.Job, now int64) {
	if job.JobId > n.ID {
		*n = newestJob{job.JobId, min(job.Submit, now)}
	}
}

// checkClock returns an error if the present is before the job's submission, as after a boot with no clock.
func (n *newestJob) checkClock(now int64) error {
	if n.Submit <= now+clockTolerance {
		return nil
	}
	stamp := func(unix int64) string { return time.Unix(unix, 0).UTC().Format(time.RFC3339) }
	return fmt.Errorf("this machine's clock says %s, but job %d was submitted at %s; scraping waits until it is set",
		stamp(now), n.ID, stamp(n.Submit))
}

// restart begins again after the clock has been put back. Nothing tells since when it was fast, and all that time
// the windows lay in the future, so none of the history counts as fetched.
func (p *progress) restart(now int64) {
	if p.Start+defaultHistory > now {
		// The first scrape may have been by the fast clock too, and the default start counts from there.
		p.Start -= p.Through - now
	}
	p.Start, p.Through, p.Sweep = max(p.Start, schemas.EarliestTime), 0, span{}
}
