package stream

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-hpc/sluice/schemas"
)

const (
	// ackWait is how soon a dead worker's messages go to another.
	ackWait = 6 * time.Second
	// pollWait is how long one request waits for a first message.
	pollWait = 5 * time.Second
	// lingerWait is how long a delivery waits for a publisher that has more.
	lingerWait = 500 * time.Millisecond
	// The consumers of a database that is gone are removed after this long. If
	// the database comes back, it reads the streams again from the start.
	abandonedAfter = 90 * 24 * time.Hour
)

// Load measures messages against the size of one insert. That is some 150,000 jobs, which keeps ClickHouse's parts
// few. With a long backlog it is up to 400,000, since each insert costs 0.1 s whatever its size. It takes at most a
// third of the backlog, so that the last inserts end together.
type Load struct{ messages, full, bytes, pending int }

// Add counts a message.
func (l *Load) Add(message *Message) {
	l.messages, l.bytes, l.pending = l.messages+1, l.bytes+len(message.Data()), int(message.Pending)
	if message.hasMore() {
		l.full++
	}
}

// Full reports whether the messages are enough for one insert.
func (l *Load) Full() bool {
	return l.messages >= 1000 || l.bytes >= 24<<20 || l.full >= min(max(l.pending/2, 48), 128)
}

// Queue is one database's durable place in a stream, shared by its workers.
type Queue struct {
	streams  *Streams
	consumer jetstream.Consumer
	// exclusive queues have one message out at a time, so that holding it is a lease.
	exclusive bool
}

// Queue opens the named database's queue on a stream.
func (s *Streams) Queue(ctx context.Context, stream, databaseID string) (*Queue, error) {
	config := queueConfig(stream, consumerPrefix+databaseID+consumerSuffix)
	consumer, err := s.js.Consumer(ctx, stream, config.Durable)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		consumer, err = s.js.CreateOrUpdateConsumer(ctx, stream, config)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the consumer of %s: %w", stream, err)
	}
	return &Queue{streams: s, consumer: consumer, exclusive: stream == RatesStream}, nil
}

func queueConfig(stream, name string) jetstream.ConsumerConfig {
	config := jetstream.ConsumerConfig{
		Durable: name, AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait,
		MaxDeliver: -1, MaxAckPending: -1, InactiveThreshold: abandonedAfter,
	}
	if stream == RatesStream {
		// Whoever holds a message catches up on all rates, so earlier ones add nothing.
		config.MaxAckPending, config.DeliverPolicy = 1, jetstream.DeliverLastPolicy
	}
	return config
}

// Rewind has the queue deliver again what it did from a sequence on. The queue of
// the rates delivers its last message again, which stands for all.
func (q *Queue) Rewind(ctx context.Context, from uint64) error {
	info := q.consumer.CachedInfo()
	config := queueConfig(info.Stream, info.Name)
	if !q.exclusive {
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, from
	}
	err := q.streams.js.DeleteConsumer(ctx, info.Stream, info.Name)
	if err == nil || errors.Is(err, jetstream.ErrConsumerNotFound) {
		_, err = q.streams.js.CreateConsumer(ctx, info.Stream, config)
	}
	if err != nil && !errors.Is(err, jetstream.ErrConsumerExists) { // another worker may be quicker
		return fmt.Errorf("rewinding the consumer of %s: %w", info.Stream, err)
	}
	return nil
}

// Delete removes the queue of a database that is no more.
func (q *Queue) Delete(ctx context.Context) error {
	info := q.consumer.CachedInfo()
	return q.streams.js.DeleteConsumer(ctx, info.Stream, info.Name)
}

// Backlog asks the server for the queue's state.
func (q *Queue) Backlog(ctx context.Context) (schemas.QueueBacklog, error) {
	// A handle of its own: Info writes to the one that Serve reads.
	consumer, err := q.streams.js.Consumer(ctx, q.consumer.CachedInfo().Stream, q.consumer.CachedInfo().Name)
	if err != nil {
		return schemas.QueueBacklog{}, fmt.Errorf("reading a consumer's state: %w", err)
	}
	info := consumer.CachedInfo()
	backlog := schemas.QueueBacklog{Messages: info.NumPending + uint64(info.NumAckPending), Done: info.AckFloor.Stream}
	if backlog.Messages > 0 {
		return backlog, nil
	}
	// The floor stays behind messages that were purged, and the consumer learns of
	// new ones a moment after their publisher does, so ask what is really left.
	next, last, err := q.streams.nextAfter(ctx, info.Stream, max(info.Delivered.Stream, backlog.Done))
	if backlog.Done = last; next != 0 {
		backlog.Done, backlog.Messages = next-1, last-min(last, next)+1
	}
	return backlog, err
}

// nextAfter returns a stream's first sequence after another, or 0, and its last.
func (s *Streams) nextAfter(ctx context.Context, name string, after uint64) (next, last uint64, err error) {
	stream, err := s.js.Stream(ctx, name)
	if err != nil {
		return 0, 0, err
	}
	if last = stream.CachedInfo().State.LastSeq; last <= after {
		return 0, last, nil
	}
	message, err := stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject("sluice.>"))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, last, nil
	}
	if err != nil {
		return 0, 0, err
	}
	return message.Sequence, last, nil
}

// Serve hands deliveries to handle, so many at once, until intake ends or
// something fails. A delivery is acknowledged only after handle has stored it;
// otherwise it goes back to the queue.
func (q *Queue) Serve(intake context.Context, handlers int, handle func([]*Message) error) error {
	group, intake := errgroup.WithContext(intake)
	// One handler gathers at a time, so that deliveries are few and large.
	var gathering sync.Mutex
	serveOne := func() error {
		var d delivery
		defer d.keepAlive()()
		gathering.Lock()
		err := q.gather(intake, &d)
		gathering.Unlock()
		if err == nil && len(d.messages) > 0 {
			err = handle(d.messages)
		}
		if err != nil {
			d.giveBack()
			return err
		}
		return d.acknowledge()
	}
	for range handlers {
		group.Go(func() (err error) {
			for err == nil && intake.Err() == nil {
				err = serveOne()
			}
			return err
		})
	}
	return group.Wait()
}

// gather waits for one message, then takes what is ready or about to be.
func (q *Queue) gather(intake context.Context, d *delivery) error {
	var load Load
	for wait := pollWait; !load.Full() && intake.Err() == nil; wait = lingerWait {
		count := 1
		if n := len(d.messages); n > 0 {
			last := d.messages[n-1]
			if q.exclusive || last.Pending == 0 && !last.hasMore() {
				break
			}
			count = int(min(max(last.Pending, 1), 8))
		}
		before := len(d.messages)
		if err := q.fetch(intake, count, wait, d); err != nil || len(d.messages) == before {
			return err
		}
		for _, message := range d.messages[before:] {
			load.Add(message)
		}
	}
	return nil
}

func (q *Queue) fetch(intake context.Context, count int, wait time.Duration, d *delivery) error {
	ctx, cancel := context.WithTimeout(intake, wait)
	defer cancel()
	batch, err := q.consumer.Fetch(count, jetstream.FetchContext(ctx))
	if err == nil {
		for raw := range batch.Messages() {
			message, err := newMessage(raw)
			if err != nil {
				return err
			}
			d.add(message)
		}
		err = batch.Error()
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, nats.ErrTimeout) {
		return fmt.Errorf("fetching messages: %w", err)
	}
	return nil
}
