package stream

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// StoredAt returns when a message was first stored.
func (s *Streams) StoredAt(ctx context.Context, name string, sequence uint64) (time.Time, error) {
	c, err := s.newCursor(ctx, name)
	if err != nil {
		return time.Time{}, err
	}
	record, err := c.part(ctx, sequence)
	if err != nil {
		return time.Time{}, fmt.Errorf("reading message %d of stream %s: %w", sequence, name, err)
	}
	return messageOf(record).stored, nil
}

// LastStoredBy returns the sequence of the last message that a stream had at an instant; 0 if it had none.
func (s *Streams) LastStoredBy(ctx context.Context, name string, t time.Time) (found uint64, err error) {
	c, err := s.newCursor(ctx, name)
	if err != nil {
		return 0, err
	}
	for low, high := uint64(1), c.last; low <= high; {
		middle := low + (high-low)/2
		sequence := c.gaps.Skip(middle)
		if sequence > high {
			high = middle - 1
			continue
		}
		switch record, err := c.part(ctx, sequence); {
		case errors.Is(err, errForgotten): // The cursor now knows of the gap.
		case err != nil:
			return 0, fmt.Errorf("reading message %d of stream %s: %w", sequence, name, err)
		case messageOf(record).stored.After(t):
			high = middle - 1
		default:
			found, low = sequence, sequence+1
		}
	}
	return found, nil
}
