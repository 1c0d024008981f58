package scrape

import (
	"context"
	"errors"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
)

// counted counts the runs that pass through it.
type counted struct {
	schemas.Receiver
	runs int
	// err is the receiver's own failure, which no shorter window would mend.
	err error
}

func (c *counted) Job(job *schemas.Job) error {
	c.runs++
	c.err = c.Receiver.Job(job)
	return c.err
}

// Fetch reads the runs that touch [from, to) straight from a scheduler, with
// their time of scraping set. A run may come twice if a query had to be retried.
// No scraper watches the open ones, so publish only those that have ended.
func Fetch(ctx context.Context, source Source, from, to time.Time, into schemas.Receiver) error {
	left := span{max(from.Unix(), schemas.EarliestTime), min(to.Unix(), time.Now().Unix()+lead)}
	touches := func(job *schemas.Job) bool {
		return job.Submit < to.Unix() && (job.End == 0 || job.End >= from.Unix())
	}
	if source.Verify != nil {
		if err := source.Verify(ctx); err != nil {
			return err
		}
	}
	if source.Window == nil {
		for at := (schemas.LogPosition{More: true}); at.More; {
			var err error
			if at, err = source.Follow(ctx, at.Cursor, stamped{into, time.Now(), touches}); err != nil {
				return err
			}
		}
		return nil
	}
	for w, keep := (width{seconds: firstWindow}), touches; left.From < left.To; {
		window, began, answer := w.last(left), time.Now(), &counted{Receiver: into}
		from, to := window.times()
		query, cancel := withQueryTimeout(ctx)
		err := source.Window(query, from, to, stamped{answer, began, keep})
		cancel()
		final := w.narrowest() || answer.err != nil || ctx.Err() != nil || errors.Is(err, schemas.ErrWrongCluster)
		if err != nil && final {
			return err
		}
		if w.adapt(window, time.Since(began), answer.runs, err); err == nil {
			left.To, keep = window.From, endedBefore(window.From)
		}
	}
	return nil
}
