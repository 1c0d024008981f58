package stream

import (
	"context"
	"errors"
	"strings"
)

// noticeKeys stands in a cluster's place in the keys that hold what each reader of notices was sent. They are in
// backups, and only `notify` reads them.
const noticeKeys = "_notices"

// IsSentNotices reports whether a key of Checkpoints is such a record, and no scraper's.
func IsSentNotices(key string) bool { return strings.HasPrefix(key, noticeKeys+".") }

// SentNotices returns the record of what a reader was sent and its revision, or nil and 0 if there is none.
func (s *Streams) SentNotices(ctx context.Context, reader string) (record []byte, revision uint64, err error) {
	return s.Checkpoint(ctx, noticeKeys, reader)
}

// SaveSentNotices replaces the record that was read at a revision. It saves nothing if another process was quicker.
func (s *Streams) SaveSentNotices(ctx context.Context, reader string, record []byte, revision uint64) (bool, error) {
	_, err := s.SaveCheckpoint(ctx, noticeKeys, reader, record, revision)
	if errors.Is(err, ErrCheckpointMoved) {
		return false, nil
	}
	return err == nil, err
}
