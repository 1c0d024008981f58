package settings

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// Event is one event for the rates stream: Rates of a Cluster, or else one for the whole Site.
type Event struct {
	Cluster string
	Rates   *schemas.RatesEvent
	Site    *schemas.SiteEvent
}

// Change is what one command is about to publish.
type Change struct {
	// Kind is one of the schemas.Kind constants, and Source names the command's files.
	Kind, Source string
	Events       []Event
	undoes       uint64
}

// Undo returns the change that takes back another.
func Undo(book *rates.Book, number uint64) (Change, error) {
	target, found := book.Change(number)
	switch {
	case !found:
		return Change{}, fmt.Errorf("there is no change %d; `sluice history` lists them", number)
	case book.Undone(number):
		return Change{}, fmt.Errorf("change %d %w", number, ErrUndone)
	}
	return undoOf(number, target.OnlyCluster()), nil
}

// ErrUndone is the error for a change that was taken back before.
var ErrUndone = errors.New("is undone already")

// undoOf is one event, so it happens whole or not at all. It goes on the subject of the change's only cluster, if there
// is one, where that cluster's scraper can read it.
func undoOf(number uint64, cluster string) Change {
	event := Event{Site: &schemas.SiteEvent{}}
	if cluster != "" {
		event = Event{Cluster: cluster, Rates: &schemas.RatesEvent{}}
	}
	return Change{Kind: schemas.KindUndo, Source: schemas.UndoSource(number), Events: []Event{event}, undoes: number}
}

// Preview returns the book as it would be after the change, or the first fault in it.
func (c Change) Preview(book *rates.Book) (*rates.Book, error) {
	book = book.Clone()
	draft := c.draft()
	for _, event := range c.Events {
		revision := book.Revision + 1
		if event = draft.label(event); event.Site != nil {
			if err := book.ApplySite(revision, event.Site); err != nil {
				return nil, err
			}
		} else if err := book.Apply(revision, event.Cluster, event.Rates); err != nil {
			return nil, fmt.Errorf("cluster %s: %w", event.Cluster, err)
		}
		draft.Number = cmp.Or(draft.Number, revision)
	}
	return book, nil
}

// Condense turns the change's lists of associations into edits of the book's, which are far smaller to publish.
func (c Change) Condense(book *rates.Book) {
	for _, event := range c.Events {
		for _, snapshot := range event.Rates.GetSnapshots() {
			book.Cluster(event.Cluster).Condense(snapshot)
		}
	}
}

// Publish stores the change and returns its number; 0 if it has no events.
func (c Change) Publish(ctx context.Context, streams *stream.Streams) (uint64, error) {
	draft := c.draft()
	for _, event := range c.Events {
		if err := draft.Publish(ctx, streams, event); err != nil {
			return draft.Number, err
		}
	}
	return draft.Number, nil
}

func (c Change) draft() *Draft {
	draft := NewDraft(c.Kind, c.Source)
	draft.record.Undoes = c.undoes
	return draft
}

// Draft is a change that is published event by event.
type Draft struct {
	// Number is 0 until the first event is stored.
	Number uint64

	record *schemas.Change
	// subjects are the clusters that it has events for; the empty name stands for the site.
	subjects []string
}

// NewDraft returns a change that has no events yet.
func NewDraft(kind, source string) *Draft { return &Draft{record: schemas.NewChange(kind, source)} }

// label returns a copy of an event that names the change.
func (d *Draft) label(event Event) Event {
	record := proto.CloneOf(d.record)
	record.PartOf, record.EventId = d.Number, rand.Uint64()
	if event.Site != nil {
		event.Site = proto.CloneOf(event.Site)
		event.Site.Change = record
	} else {
		event.Rates = proto.CloneOf(event.Rates)
		event.Rates.Change = record
	}
	return event
}

// Publish stores one more event of the change.
func (d *Draft) Publish(ctx context.Context, streams *stream.Streams, event Event) (err error) {
	var sequence uint64
	if event = d.label(event); event.Site != nil {
		sequence, err = streams.PublishSite(ctx, event.Site)
	} else {
		sequence, err = streams.PublishRates(ctx, event.Cluster, event.Rates)
	}
	if err == nil && !slices.Contains(d.subjects, event.Cluster) {
		d.subjects = append(d.subjects, event.Cluster)
	}
	d.Number = cmp.Or(d.Number, sequence)
	return err
}

// Publisher returns a publisher of a cluster's runs as a part of the change. The change is in the rates stream before
// any of them is stored, so whatever a kill leaves behind has a number and can be undone.
func (d *Draft) Publisher(ctx context.Context, streams *stream.Streams, cluster string) (*stream.Publisher, error) {
	if !slices.Contains(d.subjects, cluster) {
		if err := d.Publish(ctx, streams, Event{Cluster: cluster, Rates: &schemas.RatesEvent{}}); err != nil {
			return nil, err
		}
	}
	publisher := streams.Publisher(ctx, cluster)
	publisher.Change = d.Number
	return publisher, nil
}

// PublishRuns stores some of a cluster's runs as a part of the change. replaces is the publisher's.
func (d *Draft) PublishRuns(
	ctx context.Context, streams *stream.Streams, cluster string, jobs []*schemas.Job, replaces bool,
) error {
	if len(jobs) == 0 {
		return nil
	}
	publisher, err := d.Publisher(ctx, streams, cluster)
	if err != nil {
		return err
	}
	publisher.Replaces = replaces
	for _, job := range jobs {
		if err := publisher.Job(job); err != nil {
			return err
		}
	}
	return publisher.Flush()
}

// Undo takes back whatever of the change was published.
func (d *Draft) Undo(ctx context.Context, streams *stream.Streams) error {
	var only string
	switch len(d.subjects) {
	case 0:
		return nil
	case 1:
		only = d.subjects[0]
	}
	_, err := undoOf(d.Number, only).Publish(ctx, streams)
	return err
}
