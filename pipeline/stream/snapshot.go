package stream

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Backups of format 1 hold JetStream's snapshots. The client library cannot restore
// those, so this file speaks the server's API.

const (
	chunkBytes = 128 << 10
	// chunkWait outlasts a server that syncs a whole stream at the end.
	chunkWait = 10 * time.Minute
)

// LoadSnapshot creates a stream with one replica from a snapshot, and from the description
// that the server gave of it.
func (s *Streams) LoadSnapshot(ctx context.Context, description json.RawMessage, snapshot io.Reader) error {
	var image struct {
		Config jetstream.StreamConfig `json:"config"`
		State  jetstream.StreamState  `json:"state"`
	}
	if err := json.Unmarshal(description, &image); err != nil {
		return err
	}
	image.Config.Replicas, image.Config.Placement = 1, nil
	request, err := json.Marshal(image)
	if err != nil {
		return err
	}
	subject, err := s.call(ctx, "$JS.API.STREAM.RESTORE."+image.Config.Name, request, sendPatience)
	if err != nil {
		return err
	}
	for chunk := make([]byte, chunkBytes); ; {
		n, err := io.ReadFull(snapshot, chunk)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		// An empty chunk is the end, and its reply is the outcome.
		if _, err := s.call(ctx, subject, chunk[:n], chunkWait); err != nil || n == 0 {
			return err
		}
	}
}

// call makes a request of the API, and returns the subject that its reply names for the chunks, if any.
func (s *Streams) call(ctx context.Context, subject string, request []byte, wait time.Duration) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	message, err := s.conn.RequestWithContext(ctx, subject, request)
	if err != nil || len(message.Data) == 0 {
		return "", err
	}
	var reply struct {
		DeliverSubject string              `json:"deliver_subject"`
		Error          *jetstream.APIError `json:"error"`
	}
	if err := json.Unmarshal(message.Data, &reply); err != nil {
		return "", err
	}
	if reply.Error != nil {
		return "", reply.Error
	}
	return reply.DeliverSubject, nil
}
