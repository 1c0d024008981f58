package stream

import (
	"context"
	"time"
)

// leaseTime is how long a lease outlives a holder that was killed.
const leaseTime = time.Minute

// Exclusively runs a short piece of work once no other process runs one of that name.
func (s *Streams) Exclusively(ctx context.Context, name string, work func() error) error {
	var held uint64
	err := retryWhileMoved(ctx, func() error {
		encoded, revision, err := s.Checkpoint(ctx, ownKeys, name)
		if err != nil {
			return err
		}
		// A lease that was given back holds no time.
		if taken, err := time.Parse(time.RFC3339, string(encoded)); err == nil && time.Since(taken).Abs() < leaseTime {
			return ErrCheckpointMoved
		}
		held, err = s.SaveCheckpoint(ctx, ownKeys, name, []byte(time.Now().Format(time.RFC3339)), revision)
		return err
	})
	if err != nil {
		return err
	}
	defer func() {
		// If this fails, the lease expires.
		_, _ = s.SaveCheckpoint(context.WithoutCancel(ctx), ownKeys, name, []byte("free"), held)
	}()
	return work()
}
