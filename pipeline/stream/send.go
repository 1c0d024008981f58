package stream

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/klauspost/compress/zstd"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-hpc/sluice/schemas"
)

// Headers of a message.
const (
	formatHeader = "Sluice-Format"
	// latestHeader is a time that no run in the message starts after.
	latestHeader = "Sluice-Latest"
	// moreHeader marks a full batch whose publisher has more to come.
	moreHeader = "Sluice-More"
)

// maxPayloadBytes bounds a payload once it is decompressed.
const maxPayloadBytes = 64 << 20

// sendPatience is how long a publish outlasts a server that is restarting or
// electing a leader.
const sendPatience = 30 * time.Second

// The codecs' options are constants, so their constructors cannot fail.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest),
			zstd.WithWindowSize(1<<20), zstd.WithNoEntropyCompression(true), zstd.WithEncoderConcurrency(2))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxPayloadBytes))
		return decoder
	})
)

func (s *Streams) sendFor(
	ctx context.Context, prefix, cluster string, header nats.Header, payload []byte,
) (uint64, error) {
	if err := schemas.CheckClusterName(cluster); err != nil {
		return 0, err
	}
	return s.send(ctx, prefix+cluster, header, payload)
}

// send returns a payload's sequence once the stream has it on disk. A payload for the
// rates stream may be of any size up to maxPayloadBytes; a batch of jobs must fit one message.
func (s *Streams) send(ctx context.Context, subject string, header nats.Header, payload []byte) (uint64, error) {
	if len(payload) > maxPayloadBytes {
		return 0, fmt.Errorf("an event for %s has more than %d MiB", subject, maxPayloadBytes>>20)
	}
	header.Set(formatHeader, strconv.Itoa(schemas.FormatVersion))
	message := &nats.Msg{Subject: subject, Header: header, Data: Compress(payload)}
	publish := func(message *nats.Msg) (uint64, error) { return s.publish(ctx, message) }
	if !strings.HasPrefix(subject, jobsPrefix) {
		var err error
		if message, err = s.split(message, publish); err != nil {
			return 0, err
		}
	}
	return publish(message)
}

// Compress returns a payload as a message's data.
func Compress(payload []byte) []byte {
	return compressor().EncodeAll(payload, make([]byte, 0, len(payload)/4))
}

// publish outlasts a short outage. Messages have no ids, so a retry may store one twice.
func (s *Streams) publish(ctx context.Context, message *nats.Msg) (uint64, error) {
	earlier := s.conn.LastError()
	ack, err := backoff.Retry(ctx, func() (*jetstream.PubAck, error) {
		ack, err := s.js.PublishMsg(ctx, message)
		if err == nil {
			return ack, nil
		}
		if denial := s.denialSince(earlier); denial != nil {
			return nil, backoff.Permanent(denial)
		}
		_, refused := errors.AsType[*jetstream.APIError](err)
		if refused || errors.Is(err, nats.ErrMaxPayload) || s.conn.IsClosed() {
			return nil, backoff.Permanent(err)
		}
		return nil, err
	}, backoff.WithBackOff(Backoff(100*time.Millisecond, time.Second)), backoff.WithMaxElapsedTime(sendPatience))
	if err != nil {
		return 0, fmt.Errorf("publishing to %s: %w", message.Subject, err)
	}
	return ack.Sequence, nil
}

// Backoff returns delays that double from first to longest, each with jitter.
func Backoff(first, longest time.Duration) backoff.BackOff {
	return &backoff.ExponentialBackOff{
		InitialInterval: first, MaxInterval: longest, Multiplier: 2,
		RandomizationFactor: backoff.DefaultRandomizationFactor,
	}
}
