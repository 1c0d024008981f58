package stream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// This file speaks JetStream's snapshot API, which the client library lacks. A
// snapshot keeps each message's sequence and time, which a copy would not.

const (
	chunkBytes = 128 << 10
	// chunkWait outlasts a server that syncs, or replicates, a whole stream at the end.
	chunkWait = 10 * time.Minute
)

// streamImage is what the server says of a snapshot, and wants back to restore it.
type streamImage struct {
	Config jetstream.StreamConfig `json:"config"`
	State  jetstream.StreamState  `json:"state"`
}

// apiReply has the fields of all the replies that this file reads.
type apiReply struct {
	streamImage
	DeliverSubject string              `json:"deliver_subject"`
	Error          *jetstream.APIError `json:"error"`
}

func (s *Streams) call(ctx context.Context, subject string, request []byte, wait time.Duration) (reply apiReply, err error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	message, err := s.conn.RequestWithContext(ctx, subject, request)
	if err != nil || len(message.Data) == 0 {
		return reply, err
	}
	if err := json.Unmarshal(message.Data, &reply); err != nil {
		return reply, err
	}
	if reply.Error != nil {
		return reply, reply.Error
	}
	return reply, nil
}

// download writes a snapshot of a stream as it is now, without its consumers.
func (s *Streams) download(ctx context.Context, name string, w io.Writer) (streamImage, error) {
	chunks, err := s.conn.SubscribeSync(s.conn.NewInbox())
	if err != nil {
		return streamImage{}, err
	}
	defer func() { _ = chunks.Unsubscribe() }()
	request := fmt.Appendf(nil, `{"deliver_subject":%q,"no_consumers":true,"chunk_size":%d}`, chunks.Subject, chunkBytes)
	reply, err := s.call(ctx, "$JS.API.STREAM.SNAPSHOT."+name, request, requestTimeout)
	if err == nil {
		// Nothing sends a lost chunk again, so the snapshot's own checksums are verified.
		_, err = io.Copy(io.Discard, s2.NewReader(io.TeeReader(&chunkReader{ctx: ctx, chunks: chunks}, w)))
	}
	return reply.streamImage, err
}

type chunkReader struct {
	ctx    context.Context
	chunks *nats.Subscription
	rest   []byte
	ended  bool
}

func (r *chunkReader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		if r.ended {
			return 0, io.EOF
		}
		if err := r.next(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

func (r *chunkReader) next() error {
	ctx, cancel := context.WithTimeout(r.ctx, sendPatience)
	defer cancel()
	chunk, err := r.chunks.NextMsgWithContext(ctx)
	if err != nil {
		return err
	}
	if status := chunk.Header.Get("Status"); status != "" && status != "204" {
		return fmt.Errorf("the server gave up: %s %s", status, chunk.Header.Get("Description"))
	}
	if r.rest, r.ended = chunk.Data, len(chunk.Data) == 0; chunk.Reply != "" {
		return chunk.Respond(nil) // lets the server send another
	}
	return nil
}

// upload creates a stream from a snapshot.
func (s *Streams) upload(ctx context.Context, image streamImage, snapshot io.Reader) error {
	request, err := json.Marshal(image)
	if err != nil {
		return err
	}
	reply, err := s.call(ctx, "$JS.API.STREAM.RESTORE."+image.Config.Name, request, sendPatience)
	if err != nil {
		return err
	}
	for chunk := make([]byte, chunkBytes); ; {
		n, err := io.ReadFull(snapshot, chunk)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		// An empty chunk is the end, and its reply is the outcome.
		if _, err := s.call(ctx, reply.DeliverSubject, chunk[:n], chunkWait); err != nil || n == 0 {
			return err
		}
	}
}
