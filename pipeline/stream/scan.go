package stream

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"

	"github.com/sluice-hpc/sluice/schemas"
)

// Forever, as a range's end, follows a stream until the context ends.
const Forever = math.MaxUint64

// Range is the messages of a stream in (After, Through].
type Range struct {
	Stream string
	// Cluster is empty for all.
	Cluster        string
	After, Through uint64
}

// holds reports whether a subject is that of the range's cluster.
func (r Range) holds(subject string) bool {
	return r.Cluster == "" || subject == jobsPrefix+r.Cluster || subject == ratesPrefix+r.Cluster
}

// recordSource reads one stream.
type recordSource interface {
	// next returns the first record after a sequence, if there is one up to through.
	next(ctx context.Context, after, through uint64) (record schemas.Record, found bool, err error)
	// part returns the record that a message lists as a part, or errForgotten.
	part(ctx context.Context, sequence uint64) (schemas.Record, error)
	close(ctx context.Context)
}

// Scan yields a range's events in order, beside any other reader. An event that was
// stored in parts comes whole. A message that is missing or corrupt, whatever its
// cluster, ends the scan with schemas.ErrLoss.
//
// A scraper's confined login can scan only its own cluster's rates, and only while a
// worker runs. Otherwise it gets ErrNoRelay.
func (s *Streams) Scan(ctx context.Context, r Range) iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) {
		err := s.scan(ctx, r, func(record schemas.Record, from recordSource) (more bool, err error) {
			if r.Stream == RatesStream {
				if isPart(record) {
					return true, nil
				}
				if record, err = join(ctx, record, from); errors.Is(err, errForgotten) {
					return true, nil
				} else if err != nil {
					return false, err
				}
			}
			return yield(messageOf(record), nil), nil
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

// Records is Scan for the messages as they are stored, with parts left apart.
func (s *Streams) Records(ctx context.Context, r Range) iter.Seq2[schemas.Record, error] {
	return func(yield func(schemas.Record, error) bool) {
		err := s.scan(ctx, r, func(record schemas.Record, _ recordSource) (bool, error) {
			return yield(record, nil), nil
		})
		if err != nil {
			yield(schemas.Record{}, err)
		}
	}
}

// recordVisitor gets each record of a scan, and reports whether it wants more.
type recordVisitor func(schemas.Record, recordSource) (more bool, err error)

func (s *Streams) scan(ctx context.Context, r Range, visit recordVisitor) error {
	if r.After >= r.Through {
		return nil
	}
	source, err := s.sourceOf(ctx, r)
	if err == nil {
		defer source.close(ctx)
		err = visitAll(ctx, source, r, visit)
	}
	if err != nil && !errors.Is(err, schemas.ErrLoss) {
		return fmt.Errorf("reading stream %s: %w", r.Stream, err)
	}
	return err
}

func (s *Streams) sourceOf(ctx context.Context, r Range) (recordSource, error) {
	if r.Stream == RatesStream && r.Cluster != "" && s.Confined() {
		return relayedRates{s, r.Cluster}, nil
	}
	return s.newCursor(ctx, r.Stream)
}

func visitAll(ctx context.Context, source recordSource, r Range, visit recordVisitor) error {
	for {
		record, found, err := source.next(ctx, r.After, r.Through)
		if err != nil || !found {
			return err
		}
		r.After = record.Sequence
		if !r.holds(record.Subject) {
			continue
		}
		if more, err := visit(record, source); err != nil || !more {
			return err
		}
	}
}
