package settings

import (
	"context"
	"slices"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// Journal keeps closings and credits in the streams.
type Journal struct {
	*stream.Streams
	// Book returns one with every event that was stored before the call.
	Book func(context.Context) (*rates.Book, error)
}

// Current returns the book.
func (j Journal) Current(ctx context.Context) (*rates.Book, error) { return j.Book(ctx) }

// Enter publishes a closing or a credit, and returns the number of its change. That is 0 if another came first, in
// which case this one counts for nothing.
func (j Journal) Enter(ctx context.Context, kind, source string, event *schemas.SiteEvent) (uint64, error) {
	event = NewDraft(kind, source).label(Event{Site: event}).Site
	if _, err := j.PublishSite(ctx, event); err != nil {
		return 0, err
	}
	book, err := j.Book(ctx)
	if err != nil {
		return 0, err
	}
	// After a retry, the copy that counts is not the one whose sequence came back.
	history := book.History()
	if i := slices.IndexFunc(history, func(c rates.Change) bool { return c.EventID == event.Change.EventId }); i >= 0 {
		return history[i].Number, nil
	}
	return 0, nil
}
