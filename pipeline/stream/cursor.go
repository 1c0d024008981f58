package stream

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-hpc/sluice/schemas"
)

const (
	// prefetchBytes keeps a reader far below the 64 MB at which the server cuts off
	// a slow consumer, and above the largest message.
	prefetchBytes = 9 << 20
	// fewMessages is how many cost less to ask for one by one than to make a consumer for.
	fewMessages = 4
	// stallWait is how long a consumer may be silent before its next message is asked for
	// directly. A server does not tell a consumer that it is stuck at a corrupt message.
	stallWait = time.Second
)

// cursor reads every sequence of a stream that is not a gap. A consumer passes over
// missing messages in silence, so the stream's leader is asked for any that it skips.
type cursor struct {
	streams *Streams
	stream  jetstream.Stream
	name    string
	gaps    Sequences
	// last is the stream's last sequence, as far as the cursor has heard.
	last uint64

	consumer jetstream.Consumer
	messages jetstream.MessagesContext
	// ahead is the latest record that the consumer delivered.
	ahead schemas.Record
}

// unreadableError is the loss of one message.
type unreadableError struct {
	error
	sequence uint64
}

func (e unreadableError) Unwrap() error { return e.error }

// LostSequence returns the sequence at which a scan failed, if it was lost.
func LostSequence(err error) (sequence uint64, lost bool) {
	unreadable, lost := errors.AsType[unreadableError](err)
	return unreadable.sequence, lost
}

func (s *Streams) newCursor(ctx context.Context, name string) (*cursor, error) {
	stream, err := s.js.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	state := stream.CachedInfo().State
	c := &cursor{streams: s, stream: stream, name: name, last: state.LastSeq}
	if state.Msgs == state.LastSeq {
		return c, nil
	}
	e, _, err := s.extent(ctx, name)
	c.gaps = e.Gaps
	return c, err
}

func (c *cursor) next(ctx context.Context, after, through uint64) (record schemas.Record, found bool, err error) {
	if through != Forever {
		through = min(through, c.last)
	}
	for wanted := c.gaps.Skip(after + 1); wanted <= through; wanted = c.gaps.Skip(wanted) {
		if err := ctx.Err(); err != nil {
			return record, false, err
		}
		if c.messages != nil || through-wanted >= fewMessages {
			if err := c.consume(ctx, wanted); err != nil {
				return record, false, err
			}
		}
		if c.ahead.Sequence == wanted {
			return c.ahead, true, nil
		}
		if wanted > c.last { // the stream is being followed, and may have nothing new
			if c.last, err = c.streams.LastSequence(ctx, c.name); err != nil {
				return record, false, err
			}
			continue
		}
		if record, err = c.part(ctx, wanted); !errors.Is(err, errForgotten) {
			return record, err == nil, err
		}
	}
	return schemas.Record{}, false, nil
}

// part asks the stream's leader for one message.
func (c *cursor) part(ctx context.Context, sequence uint64) (schemas.Record, error) {
	raw, err := c.stream.GetMsg(ctx, sequence)
	if err == nil {
		return recordOfStored(raw), nil
	}
	if !errors.Is(err, jetstream.ErrMsgNotFound) { // which is also the answer for a corrupt message
		return schemas.Record{}, err
	}
	if sequence > c.last {
		return schemas.Record{}, errForgotten // no such part was ever stored
	}
	if c.gaps, err = c.streams.gapsWith(ctx, c.name, sequence); err != nil {
		return schemas.Record{}, err
	}
	return schemas.Record{}, errForgotten
}

// gapsWith returns a stream's gaps if they explain why it lacks a sequence. Otherwise that is a loss.
func (s *Streams) gapsWith(ctx context.Context, name string, sequence uint64) (Sequences, error) {
	e, _, err := s.extent(ctx, name)
	if err == nil && !e.Gaps.Contains(sequence) {
		cause := schemas.Lossf("message %d of stream %s is missing or corrupt", sequence, name)
		return e.Gaps, unreadableError{cause, sequence}
	}
	return e.Gaps, err
}

// consume reads until the consumer has reached a sequence, or stalls.
func (c *cursor) consume(ctx context.Context, wanted uint64) (err error) {
	if c.messages == nil {
		c.consumer, err = c.stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
			DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: wanted, InactiveThreshold: time.Minute,
		})
		if err != nil {
			return err
		}
		c.messages, err = c.consumer.Messages(
			jetstream.PullMaxBytes(prefetchBytes), jetstream.PullExpiry(requestTimeout))
		if err != nil {
			return err
		}
	}
	for c.ahead.Sequence < wanted {
		raw, err := c.messages.Next(jetstream.NextMaxWait(stallWait))
		if errors.Is(err, nats.ErrTimeout) {
			return nil
		}
		if err != nil {
			return err
		}
		if c.ahead, _, err = recordOf(raw); err != nil {
			return err
		}
		c.last = max(c.last, c.ahead.Sequence)
	}
	return nil
}

func (c *cursor) close(ctx context.Context) {
	if c.messages != nil {
		c.messages.Stop()
		// If this fails, the consumer goes at its inactive threshold.
		_ = c.stream.DeleteConsumer(ctx, c.consumer.CachedInfo().Name)
	}
}
