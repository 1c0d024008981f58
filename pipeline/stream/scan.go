package stream

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// prefetchBytes keeps a reader far below the 64 MB at which the server cuts off
// a slow consumer, and above the largest message.
const prefetchBytes = 9 << 20

// Forever, as a range's end, follows a stream until the context ends.
const Forever = math.MaxUint64

// Range is the messages of a stream in (After, Through].
type Range struct {
	Stream string
	// Cluster is empty for all.
	Cluster        string
	After, Through uint64
}

func (r Range) subject() string {
	switch {
	case r.Cluster == "":
		return "sluice.>"
	case r.Stream == JobsStream:
		return jobsPrefix + r.Cluster
	default:
		return ratesPrefix + r.Cluster
	}
}

// Scan yields a range's messages in order, beside any other reader.
func (s *Streams) Scan(ctx context.Context, r Range) iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) {
		if err := s.scan(ctx, r, func(message *Message) bool { return yield(message, nil) }); err != nil {
			yield(nil, fmt.Errorf("reading stream %s: %w", r.Stream, err))
		}
	}
}

func (s *Streams) scan(ctx context.Context, r Range, visit func(*Message) bool) error {
	if r.After >= r.Through {
		return nil
	}
	stream, err := s.js.Stream(ctx, r.Stream)
	if err != nil {
		return err
	}
	if err := r.trim(ctx, stream); err != nil || r.After >= r.Through {
		return err
	}
	consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
		FilterSubjects: []string{r.subject()},
		DeliverPolicy:  jetstream.DeliverByStartSequencePolicy, OptStartSeq: r.After + 1,
		InactiveThreshold: time.Minute,
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(prefetchBytes), jetstream.PullExpiry(requestTimeout))
	if err != nil {
		return err
	}
	defer func() {
		messages.Stop()
		// If this fails, the consumer goes at its inactive threshold.
		_ = stream.DeleteConsumer(ctx, consumer.CachedInfo().Name)
	}()
	defer context.AfterFunc(ctx, messages.Stop)()
	for r.After < r.Through {
		raw, err := messages.Next(jetstream.NextMaxWait(requestTimeout))
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if errors.Is(err, nats.ErrTimeout) {
			if err := r.trim(ctx, stream); err != nil { // the rest may have been purged
				return err
			}
			continue
		}
		if err != nil {
			return err
		}
		message, err := newMessage(raw)
		if err != nil {
			return err
		}
		if r.After = message.Sequence; r.After <= r.Through && !visit(message) {
			return nil
		}
	}
	return nil
}

// trim ends the range at its subject's last message. The stream's leader is
// asked, since a consumer on a replica that lags would report nothing pending.
func (r *Range) trim(ctx context.Context, stream jetstream.Stream) error {
	if r.Through == Forever {
		return nil
	}
	last, err := stream.GetLastMsgForSubject(ctx, r.subject())
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		r.Through = 0
	case err != nil:
		return err
	default:
		r.Through = min(r.Through, last.Sequence)
	}
	return nil
}

// CountByCluster counts each cluster's messages in the jobs stream after a sequence.
func (s *Streams) CountByCluster(ctx context.Context, after uint64) (map[string]uint64, error) {
	stream, err := s.js.Stream(ctx, JobsStream)
	if err != nil {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(jobsPrefix+"*"))
	if err != nil {
		return nil, err
	}
	counts := map[string]uint64{}
	for subject := range info.State.Subjects {
		consumer, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
			FilterSubject: subject, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
			MemoryStorage: true, Replicas: 1, InactiveThreshold: time.Second,
		})
		if err != nil {
			return nil, err
		}
		counts[strings.TrimPrefix(subject, jobsPrefix)] = consumer.CachedInfo().NumPending
	}
	return counts, nil
}
