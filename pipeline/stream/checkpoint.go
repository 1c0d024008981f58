package stream

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrCheckpointMoved means that a checkpoint changed after it was read: another
// scraper saved it, or the cluster was forgotten.
var ErrCheckpointMoved = errors.New("the checkpoint has moved")

// Checkpoint returns a cluster's named checkpoint and its revision, or nil and
// 0 if there is none.
func (s *Streams) Checkpoint(ctx context.Context, cluster, name string) (value []byte, revision uint64, err error) {
	bucket, err := s.js.KeyValue(ctx, CheckpointBucket)
	if err != nil {
		return nil, 0, fmt.Errorf("opening the checkpoints: %w", err)
	}
	entry, err := bucket.Get(ctx, cluster+"."+name)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, 0, nil
	}
	if err == nil {
		value, err = decompressor().DecodeAll(entry.Value(), nil)
	}
	if err != nil {
		return nil, 0, fmt.Errorf("reading checkpoint %s of %s: %w", name, cluster, err)
	}
	return value, entry.Revision(), nil
}

// SaveCheckpoint replaces the checkpoint that was read at a revision, and
// returns the new revision. Compressed, the value must fit one message.
func (s *Streams) SaveCheckpoint(ctx context.Context, cluster, name string, value []byte, revision uint64) (uint64, error) {
	bucket, err := s.js.KeyValue(ctx, CheckpointBucket)
	if err == nil {
		revision, err = bucket.Update(ctx, cluster+"."+name, compressor().EncodeAll(value, nil), revision)
	}
	if errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
		err = ErrCheckpointMoved
	}
	if err != nil {
		return 0, fmt.Errorf("saving checkpoint %s of %s: %w", name, cluster, err)
	}
	return revision, nil
}
