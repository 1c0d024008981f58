package worker

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// Point is where the streams stood at some time.
type Point struct {
	schemas.Position
	At time.Time
}

// PastIndex is the part of a database that knows which messages bear on an earlier ledger.
type PastIndex interface {
	LastMessageOf(ctx context.Context, change uint64) (uint64, error)
	PlanPast(ctx context.Context, question schemas.PastQuestion) (schemas.PastPlan, error)
	ScraperMessages(ctx context.Context, subject string, through uint64) ([]uint64, error)
}

// Past looks back from a database that has caught up with its streams.
type Past struct {
	Streams *stream.Streams
	Index   PastIndex
	// Book is the rates as they are now.
	Book *rates.Book
}

// AtTime returns the point at the end of a second.
func (p Past) AtTime(ctx context.Context, t time.Time) (Point, error) {
	point, err := p.at(ctx, t.Truncate(time.Second).Add(time.Second-1))
	if err == nil && point.Position == (schemas.Position{}) {
		err = fmt.Errorf("the ledger had nothing at %s: what counts is when a record was loaded, not when its job ran",
			t.Format(time.RFC3339))
	}
	return point, err
}

// AfterChange returns the point at which all of a change had been stored.
func (p Past) AfterChange(ctx context.Context, number uint64) (Point, error) {
	lastEvent := p.Book.LastEventOf(number)
	if lastEvent == 0 {
		return Point{}, fmt.Errorf("there is no change %d; `sluice history` lists them", number)
	}
	end, err := p.Streams.StoredAt(ctx, stream.RatesStream, lastEvent)
	lastMessage, indexErr := p.Index.LastMessageOf(ctx, number)
	if err = cmp.Or(err, indexErr); err != nil {
		return Point{}, err
	}
	if lastMessage != 0 {
		stored, err := p.Streams.StoredAt(ctx, stream.JobsStream, lastMessage)
		if err != nil {
			return Point{}, err
		}
		if stored.After(end) {
			end = stored
		}
	}
	point, err := p.at(ctx, end)
	// The clocks of the two streams' servers may differ, or have been put back.
	point.Jobs, point.Rates = max(point.Jobs, lastMessage), max(point.Rates, lastEvent)
	return point, err
}

// BookAt returns the rates as they stood at a point.
func (p Past) BookAt(ctx context.Context, point Point) (*rates.Book, error) {
	return settings.FollowThrough(p.Streams, point.Rates).Current(ctx)
}

func (p Past) at(ctx context.Context, t time.Time) (point Point, err error) {
	point.At = t.Truncate(time.Second)
	if point.Jobs, err = p.Streams.LastStoredBy(ctx, stream.JobsStream, t); err == nil {
		point.Rates, err = p.Streams.LastStoredBy(ctx, stream.RatesStream, t)
	}
	return point, err
}
