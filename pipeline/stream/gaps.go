package stream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-hpc/sluice/schemas"
)

// ownKeys stands in a cluster's place in the keys of the checkpoints that describe
// the streams themselves. No cluster's name starts with an underscore.
const ownKeys = "_streams"

// extent is what a stream should hold. It is kept outside the stream, so that a loss
// shows even when there is no database to compare with.
type extent struct {
	// Gaps are the sequences that were removed on purpose.
	Gaps Sequences `json:"gaps"`
	// Reached is a sequence that the stream is known to have given out.
	Reached uint64 `json:"reached"`
}

func (s *Streams) extent(ctx context.Context, name string) (e extent, revision uint64, err error) {
	encoded, revision, err := s.Checkpoint(ctx, ownKeys, name)
	if err == nil && revision != 0 {
		err = json.Unmarshal(encoded, &e)
	}
	return e, revision, err
}

// widenExtent merges more into a stream's extent, beside others that do the same.
func (s *Streams) widenExtent(ctx context.Context, name string, more extent) error {
	return retryWhileMoved(ctx, func() error {
		e, revision, err := s.extent(ctx, name)
		if err != nil || more.Reached <= e.Reached && len(more.Gaps.Without(e.Gaps)) == 0 {
			return err
		}
		encoded, err := json.Marshal(extent{Gaps: e.Gaps.Union(more.Gaps...), Reached: max(e.Reached, more.Reached)})
		if err == nil {
			_, err = s.SaveCheckpoint(ctx, ownKeys, name, encoded, revision)
		}
		return err
	})
}

func retryWhileMoved(ctx context.Context, update func() error) error {
	_, err := backoff.Retry(ctx, func() (done struct{}, err error) {
		if err = update(); !errors.Is(err, ErrCheckpointMoved) {
			return done, backoff.Permanent(err)
		}
		return done, err
	}, backoff.WithBackOff(Backoff(10*time.Millisecond, time.Second)))
	return err
}

// NoteReached records that a stream has given out a sequence, so that the loss of
// its newest messages shows.
func (s *Streams) NoteReached(ctx context.Context, name string, sequence uint64) error {
	return s.widenExtent(ctx, name, extent{Reached: sequence})
}

// purge removes a subject's messages below a sequence; 0 removes all. Those of the
// two event streams are first recorded as gaps, so that they never pass for a loss.
func (s *Streams) purge(ctx context.Context, name, subject string, below uint64) error {
	if below == 1 {
		return nil // there is none, and the server would read it as "all"
	}
	if name != checkpointStream {
		var spans []Span
		for record, err := range s.Records(ctx, Range{Stream: name, Through: min(below-1, Forever-1)}) {
			if err != nil {
				return err
			}
			if record.Subject == subject {
				spans = append(spans, Span{record.Sequence, record.Sequence})
			}
		}
		if err := s.widenExtent(ctx, name, extent{Gaps: Sequences{}.Union(spans...)}); err != nil {
			return err
		}
	}
	stream, err := s.js.Stream(ctx, name)
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(below))
}

// Inventory is what a stream's server knows without reading any message.
type Inventory struct {
	Stream string
	// Last is the greatest sequence that the stream has now.
	Last uint64
	// Gaps were removed on purpose. Missing are the others that it should have and lacks.
	Gaps, Missing Sequences
}

// Loss returns an error if messages are missing.
func (i Inventory) Loss() error {
	if len(i.Missing) == 0 {
		return nil
	}
	return schemas.Lossf("stream %s has lost %s", i.Stream, i.Missing)
}

// Inventory compares a stream with its extent. If all is well it costs two requests.
// A message whose bytes are corrupt shows only when it is read.
func (s *Streams) Inventory(ctx context.Context, name string) (Inventory, error) {
	inventory, err := s.inventory(ctx, name)
	if err != nil {
		return inventory, fmt.Errorf("taking the inventory of stream %s: %w", name, err)
	}
	return inventory, nil
}

func (s *Streams) inventory(ctx context.Context, name string) (Inventory, error) {
	// The extent is read before the stream, which has therefore reached what it names.
	before, _, err := s.extent(ctx, name)
	if err != nil {
		return Inventory{}, err
	}
	stream, err := s.js.Stream(ctx, name)
	if err != nil {
		return Inventory{}, err
	}
	state, reached := stream.CachedInfo().State, max(before.Reached, before.Gaps.Last())
	if state.LastSeq >= reached && state.LastSeq-state.Msgs == before.Gaps.Count() {
		return Inventory{Stream: name, Last: state.LastSeq, Gaps: before.Gaps}, nil
	}
	absent, last, err := absentFrom(ctx, stream)
	if err != nil {
		return Inventory{}, err
	}
	// It is read again after the stream, so that it names every purge that the stream shows.
	after, _, err := s.extent(ctx, name)
	missing := absent.Without(after.Gaps).Union(Span{last + 1, reached})
	return Inventory{Stream: name, Last: last, Gaps: after.Gaps, Missing: missing}, err
}

// absentFrom returns a stream's last sequence, and those up to it that have no message.
func absentFrom(ctx context.Context, stream jetstream.Stream) (absent Sequences, last uint64, err error) {
	info, err := stream.Info(ctx, jetstream.WithDeletedDetails(true))
	if err != nil {
		return nil, 0, err
	}
	spans := []Span{{1, max(info.State.FirstSeq, 1) - 1}}
	if info.State.Msgs == 0 {
		spans[0][1] = info.State.LastSeq
	}
	for _, sequence := range info.State.Deleted {
		spans = append(spans, Span{sequence, sequence})
	}
	return absent.Union(spans...), info.State.LastSeq, nil
}
