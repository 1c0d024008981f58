package stream

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// The stream behind the bucket of checkpoints, and what precedes a key in its subjects.
const (
	checkpointStream = "KV_" + CheckpointBucket
	checkpointPrefix = "$KV." + CheckpointBucket + "."
)

// ensureCheckpoints creates the bucket by hand. The library's would allow rollups,
// by which a scraper that may write only its own keys can purge all.
func (s *Streams) ensureCheckpoints(ctx context.Context) error {
	_, err := s.js.Stream(ctx, checkpointStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		_, err = s.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: checkpointStream, Subjects: []string{checkpointPrefix + ">"},
			Replicas: s.replicas, Storage: jetstream.FileStorage,
			MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew, DenyDelete: true, AllowDirect: true,
		})
	}
	return err
}

func (s *Streams) bucket(ctx context.Context) (jetstream.KeyValue, error) {
	bucket, err := s.js.KeyValue(ctx, CheckpointBucket)
	if err != nil {
		return nil, fmt.Errorf("opening the checkpoints: %w", err)
	}
	return bucket, nil
}
