// Package settings publishes the site's facts to the rates stream, and follows them.
package settings

import (
	"context"
	"sync"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/stream"
)

// Follower keeps a book up to date with the rates stream. It is safe for
// concurrent use.
type Follower struct {
	streams *stream.Streams

	mu   sync.Mutex
	book *rates.Book
}

// Follow returns a follower that has read nothing yet.
func Follow(streams *stream.Streams) *Follower {
	return &Follower{streams: streams, book: rates.NewBook()}
}

// Current returns a book with every event that was stored before the call.
func (f *Follower) Current(ctx context.Context) (*rates.Book, error) {
	last, err := f.streams.LastSequence(ctx, stream.RatesStream)
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if last <= f.book.Revision {
		return f.book, nil
	}
	book := f.book.Clone()
	for message, err := range f.streams.Scan(ctx, stream.Range{Stream: stream.RatesStream, After: book.Revision, Through: last}) {
		if err != nil {
			return nil, err
		}
		// One cluster's faulty event must not stop the accounting of the others.
		if err := applyMessage(book, message); err != nil {
			book.Revision = message.Sequence
			book.SetAside = append(book.SetAside, rates.SetAside{Revision: message.Sequence, Cluster: message.Cluster, Received: message.Received, Reason: err.Error()})
		}
	}
	f.book = book
	return book, nil
}

func applyMessage(b *rates.Book, message *stream.Message) error {
	if message.Cluster == "" {
		event, err := message.ReadSite()
		if err != nil {
			return err
		}
		return b.ApplySite(message.Sequence, event)
	}
	event, err := message.ReadRates()
	if err != nil {
		return err
	}
	return b.Apply(message.Sequence, message.Cluster, event)
}
