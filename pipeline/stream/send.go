package stream

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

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

func (s *Streams) sendFor(ctx context.Context, prefix, cluster string, header nats.Header, payload []byte) (uint64, error) {
	if err := schemas.CheckClusterName(cluster); err != nil {
		return 0, err
	}
	return s.send(ctx, prefix+cluster, header, payload)
}

// send returns a payload's sequence once the stream has it on disk. Messages
// have no ids, so a retry may store one twice; rows are idempotent.
func (s *Streams) send(ctx context.Context, subject string, header nats.Header, payload []byte) (uint64, error) {
	if len(payload) > maxPayloadBytes {
		return 0, fmt.Errorf("an event for %s has more than %d MiB", subject, maxPayloadBytes>>20)
	}
	header.Set(formatHeader, strconv.Itoa(schemas.FormatVersion))
	message := &nats.Msg{Subject: subject, Header: header, Data: compressor().EncodeAll(payload, make([]byte, 0, len(payload)/4))}
	for deadline := time.Now().Add(sendPatience); ; {
		ack, err := s.js.PublishMsg(ctx, message)
		if err == nil {
			return ack.Sequence, nil
		}
		_, refused := errors.AsType[*jetstream.APIError](err)
		if denial := s.conn.LastError(); errors.Is(denial, nats.ErrPermissionViolation) {
			refused, err = true, denial
		}
		if refused || errors.Is(err, nats.ErrMaxPayload) || s.conn.IsClosed() || time.Now().After(deadline) {
			return 0, fmt.Errorf("publishing to %s: %w", subject, err)
		}
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
}
