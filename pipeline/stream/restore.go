package stream

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-hpc/sluice/schemas"
)

// restoringKey marks a stream whose restore has not finished. It has no id yet,
// so nothing reads it, and another restore may replace it.
const restoringKey = "sluice.restoring"

// Contents is all that a site's streams hold.
type Contents struct {
	// Records yields a stream's messages in order. A sequence that it leaves out is a gap.
	// It may be called again.
	Records func(stream string) iter.Seq2[schemas.Record, error]
	// Last is each stream's last sequence, which may be a gap.
	Last map[string]uint64
	// Checkpoints are as Streams.Checkpoints returns them.
	Checkpoints map[string][]byte
}

// CheckEmpty fails if Replace would destroy events, other than those of an interrupted restore.
func (s *Streams) CheckEmpty(ctx context.Context) error {
	var refusal error
	for _, name := range Names {
		stream, err := s.js.Stream(ctx, name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			continue
		}
		if err != nil {
			return fmt.Errorf("opening stream %s: %w", name, err)
		}
		info := stream.CachedInfo()
		if info.Config.Metadata[restoringKey] != "" {
			return nil
		}
		if info.State.Msgs > 0 {
			refusal = fmt.Errorf("stream %s is not empty; restore into a new data folder, "+
				"or a NATS without sluice's streams", name)
		}
	}
	return refusal
}

// Replace deletes the streams and makes them anew with the given contents. Each message keeps
// its sequence, its headers and the time at which it was first stored. The streams get new ids,
// because a database that was filled from the old ones may be ahead of them.
func (s *Streams) Replace(ctx context.Context, contents Contents) error {
	const attempts = 3
	_, err := backoff.Retry(ctx, func() (done struct{}, err error) {
		err = s.whileConnected(ctx, func(ctx context.Context) error { return s.replace(ctx, contents) })
		// A write can fail before the client has noticed the cut.
		if _, broken := errors.AsType[*net.OpError](err); !broken && !errors.Is(err, errConnectionLost) {
			return done, backoff.Permanent(err)
		}
		return done, err
	}, backoff.WithMaxTries(attempts), backoff.WithMaxElapsedTime(0))
	return err
}

var errConnectionLost = errors.New("the connection to NATS was lost")

// whileConnected ends work as soon as the connection is cut, since no reply would come.
func (s *Streams) whileConnected(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	cut := s.conn.StatusChanged(nats.RECONNECTING)
	defer s.conn.RemoveStatusListener(cut)
	go func() {
		select {
		case <-cut:
			cancel(errConnectionLost)
		case <-ctx.Done():
		}
	}()
	err := work(ctx)
	switch {
	case errors.Is(err, nats.ErrDisconnected):
		return errConnectionLost
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return err
}

func (s *Streams) replace(ctx context.Context, contents Contents) error {
	configs := map[string]jetstream.StreamConfig{}
	for _, name := range Names {
		configs[name] = s.newConfig(name)
		unfinished := configs[name]
		unfinished.Metadata = map[string]string{restoringKey: "1"}
		err := s.deleteStream(ctx, name)
		if err == nil {
			_, err = s.js.CreateStream(ctx, unfinished)
		}
		if err != nil {
			return fmt.Errorf("replacing stream %s: %w", name, err)
		}
	}
	if err := s.replaceCheckpoints(ctx, contents.Checkpoints); err != nil {
		return fmt.Errorf("restoring the checkpoints: %w", err)
	}
	for _, name := range Names {
		if err := s.refill(ctx, name, contents); err != nil {
			return fmt.Errorf("restoring stream %s: %w", name, err)
		}
	}
	for name, config := range configs {
		if _, err := s.js.UpdateStream(ctx, config); err != nil {
			return fmt.Errorf("naming stream %s: %w", name, err)
		}
	}
	return nil
}

func (s *Streams) deleteStream(ctx context.Context, name string) error {
	if err := s.js.DeleteStream(ctx, name); !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	return nil
}

func (s *Streams) replaceCheckpoints(ctx context.Context, checkpoints map[string][]byte) error {
	if err := s.deleteStream(ctx, checkpointStream); err != nil {
		return err
	}
	if err := s.ensureCheckpoints(ctx); err != nil {
		return err
	}
	for key, value := range checkpoints {
		if _, err := s.writeCheckpoint(ctx, key, value, 0); err != nil {
			return err
		}
	}
	return nil
}

// refill publishes a stream's records to the new stream of its name.
func (s *Streams) refill(ctx context.Context, name string, contents Contents) error {
	// No cluster's name starts with an underscore.
	w := &sequenceWriter{js: s.js, filler: jobsPrefix + "_gap"}
	if name == RatesStream {
		w.filler = ratesPrefix + "_gap"
	}
	// An event that format 1 stored whole may be too large for this server. Its parts go after all else.
	var parts []*nats.Msg
	addPart := func(part *nats.Msg) (uint64, error) {
		parts = append(parts, part)
		return contents.Last[name] + uint64(len(parts)), nil
	}
	for record, err := range contents.Records(name) {
		if err != nil {
			return err
		}
		message := restoredMessage(record)
		if name == RatesStream && !isPart(record) && len(record.Header[partsHeader]) == 0 {
			message, _ = s.split(message, addPart) // addPart cannot fail
		}
		if err := w.write(ctx, record.Sequence, message); err != nil {
			return fmt.Errorf("message %d, of %d bytes: %w", record.Sequence, len(record.Data), err)
		}
	}
	if err := w.fillThrough(ctx, contents.Last[name]); err != nil {
		return err
	}
	for _, part := range parts {
		if err := w.publish(ctx, part); err != nil {
			return err
		}
	}
	if err := w.awaitAcks(ctx, 0); err != nil {
		return err
	}
	if err := s.widenExtent(ctx, name, extent{Gaps: w.gaps, Reached: w.published}); err != nil || len(w.gaps) == 0 {
		return err
	}
	stream, err := s.js.Stream(ctx, name)
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(w.filler))
}

func restoredMessage(record schemas.Record) *nats.Msg {
	message := nats.NewMsg(record.Subject)
	message.Data = record.Data
	maps.Copy(message.Header, record.Header)
	// NATS's own headers are orders to the server, which must not be given again.
	maps.DeleteFunc(message.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Nats-") })
	if message.Header.Get(ReceivedHeader) == "" {
		message.Header.Set(ReceivedHeader, strconv.FormatInt(record.Received.UnixNano(), 10))
	}
	return message
}

const (
	// These bound what a restore has sent and the server has yet to acknowledge.
	unackedMessages = 512
	unackedBytes    = 8 << 20
	// restoreAckWait outlasts a slow disk that syncs each of those messages.
	restoreAckWait = 2 * time.Minute
)

// sequenceWriter publishes messages at given sequences of a new stream. A stream numbers its
// messages itself, so each sequence of a gap is taken by a filler, to be purged afterwards.
type sequenceWriter struct {
	js     jetstream.JetStream
	filler string

	gaps      Sequences
	published uint64
	unacked   []jetstream.PubAckFuture
	bytes     int
}

func (w *sequenceWriter) write(ctx context.Context, sequence uint64, message *nats.Msg) error {
	if err := w.fillThrough(ctx, sequence-1); err != nil {
		return err
	}
	return w.publish(ctx, message)
}

func (w *sequenceWriter) fillThrough(ctx context.Context, last uint64) error {
	if w.published < last {
		w.gaps = append(w.gaps, Span{w.published + 1, last})
	}
	for w.published < last {
		if err := w.publish(ctx, &nats.Msg{Subject: w.filler}); err != nil {
			return err
		}
	}
	return nil
}

func (w *sequenceWriter) publish(ctx context.Context, message *nats.Msg) error {
	future, err := w.js.PublishMsgAsync(message)
	if err != nil {
		return err
	}
	w.published, w.unacked, w.bytes = w.published+1, append(w.unacked, future), w.bytes+len(message.Data)
	return w.awaitAcks(ctx, unackedMessages)
}

// awaitAcks waits until at most so many messages, and unackedBytes, are unacknowledged.
func (w *sequenceWriter) awaitAcks(ctx context.Context, most int) error {
	for ; len(w.unacked) > most || w.bytes > unackedBytes; w.unacked = w.unacked[1:] {
		oldest, wanted := w.unacked[0], w.published-uint64(len(w.unacked))+1
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(restoreAckWait):
			return nats.ErrTimeout
		case err := <-oldest.Err():
			return err
		case ack := <-oldest.Ok():
			if ack.Sequence != wanted {
				return errors.New("something else published to the stream; stop the scrapers, and restore again")
			}
		}
		w.bytes -= len(oldest.Msg().Data)
	}
	return nil
}
