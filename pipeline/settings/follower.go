// Package settings publishes the site's facts to the rates stream as numbered changes, and follows that stream.
package settings

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// Follower keeps a book up to date with the rates stream. It is safe for concurrent use.
type Follower struct {
	streams *stream.Streams
	// cluster is empty if the follower reads the whole stream.
	cluster string
	// through is the last sequence that it reads.
	through uint64

	mu   sync.Mutex
	book *rates.Book
	// read is the sequence up to which the stream has been read.
	read uint64
}

// Follow returns a follower that has read nothing yet.
func Follow(streams *stream.Streams) *Follower { return FollowCluster(streams, "") }

// FollowCluster returns a follower of one cluster's own events, which is all that a scraper's login may read.
func FollowCluster(streams *stream.Streams, cluster string) *Follower {
	return &Follower{streams: streams, cluster: cluster, through: stream.Forever, book: rates.NewBook()}
}

// FollowThrough returns a follower for which the stream ends at a sequence.
func FollowThrough(streams *stream.Streams, sequence uint64) *Follower {
	follower := Follow(streams)
	follower.through = sequence
	return follower
}

// Current returns a book with every event that was stored before the call.
func (f *Follower) Current(ctx context.Context) (*rates.Book, error) {
	last, err := f.streams.LastSequence(ctx, stream.RatesStream)
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if last = min(last, f.through); last <= f.read {
		return f.book, nil
	}
	book := f.book.Clone()
	unread := stream.Range{Stream: stream.RatesStream, Cluster: f.cluster, After: f.read, Through: last}
	for message, err := range f.streams.Scan(ctx, unread) {
		if err != nil {
			return nil, err
		}
		switch err := applyMessage(book, message); {
		case errors.Is(err, schemas.ErrIncompatible):
			return nil, fmt.Errorf("event %d of stream %s: %w", message.Sequence, stream.RatesStream, err)
		case err != nil: // one cluster's faulty event must not stop the accounting of the others
			book.Revision = message.Sequence
			book.SetAside = append(book.SetAside, rates.SetAside{
				Revision: message.Sequence, Cluster: message.Cluster, Received: message.Received, Reason: err.Error(),
			})
		}
	}
	f.book, f.read = book, last
	return book, nil
}

func applyMessage(book *rates.Book, message *stream.Message) (err error) {
	event := rates.Event{Envelope: message.Envelope}
	if message.Cluster != "" {
		if event.Rates, err = message.ReadRates(); err != nil {
			return err
		}
		if event.Rates, err = condensed(book.Cluster(message.Cluster), event.Rates); err != nil {
			return err
		}
		return book.ApplyEvent(event)
	}
	decoded, err := message.ReadSite()
	if err != nil {
		return err
	}
	// The book keeps the event, and with it only the compressed message. Decoding it again gives the same result.
	defer func() { decoded = nil }()
	event.Site = func() *schemas.SiteEvent {
		if decoded != nil {
			return decoded
		}
		again, _ := message.ReadSite()
		return again
	}
	return book.ApplyEvent(event)
}

// condensed returns an event with edits in place of whole lists of associations, which format 1 stored. Such an event
// is encoded anew, because its strings would keep all of its payload in memory.
func condensed(cluster *rates.Cluster, event *schemas.RatesEvent) (*schemas.RatesEvent, error) {
	if !slices.ContainsFunc(event.Snapshots, func(s *schemas.Snapshot) bool { return s.Associations != nil }) {
		return event, nil
	}
	for _, snapshot := range event.Snapshots {
		cluster.Condense(snapshot)
	}
	encoded, err := event.MarshalVT()
	event = new(schemas.RatesEvent)
	return event, cmp.Or(err, event.UnmarshalVTUnsafe(encoded))
}
