package notify

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"
)

// Store keeps a record for each recipient, which only the process that read its latest revision can replace.
type Store interface {
	SentNotices(ctx context.Context, recipient string) (record []byte, revision uint64, err error)
	SaveSentNotices(ctx context.Context, recipient string, record []byte, revision uint64) (saved bool, err error)
}

// entry says that a notice was handed to a server. Times are Unix seconds.
type entry struct {
	// State is Sending, Sent or Unconfirmed.
	State      State `json:"state"`
	At         int64 `json:"at"`
	QuietUntil int64 `json:"quiet_until"`
}

// entries are one recipient's, by the key of the notice. Each is dropped when its quiet time is over, so a record stays
// small however long the site has been sending.
type entries map[string]entry

// longestSend is the age from which an entry that says Sending was left by a process that died.
const longestSend = 10 * time.Minute

// journal is what one recipient was sent.
type journal struct {
	store     Store
	recipient string
	now       time.Time
}

// key is safe in a NATS subject, and does not give away the recipient.
func (j journal) key() string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(j.recipient))) }

func (j journal) read(ctx context.Context) (entries, uint64, error) {
	current := entries{}
	record, revision, err := j.store.SentNotices(ctx, j.key())
	if err == nil && revision != 0 {
		err = json.Unmarshal(record, &current)
	}
	maps.DeleteFunc(current, func(_ string, e entry) bool { return e.QuietUntil <= j.now.Unix() })
	for key, e := range current {
		if e.State == Sending && j.now.Sub(time.Unix(e.At, 0)) > longestSend {
			e.State = Unconfirmed
			current[key] = e
		}
	}
	return current, revision, err
}

// update edits the latest entries, starting over whenever another process has saved in between.
func (j journal) update(ctx context.Context, edit func(entries) error) error {
	for {
		current, revision, err := j.read(ctx)
		if err != nil {
			return err
		}
		if err := edit(current); err != nil {
			return err
		}
		record, err := json.Marshal(current)
		if err != nil {
			return err
		}
		if saved, err := j.store.SaveSentNotices(ctx, j.key(), record, revision); saved || err != nil {
			return err
		}
	}
}

// errTaken means that another process has sent a notice, or is sending it.
var errTaken = errors.New("another process has taken the notice")

// replace puts new entries in the place of those that the caller saw, for some keys. A key that either lacks has no
// entry there. It fails with errTaken if the entries are no longer those that were seen.
func (j journal) replace(ctx context.Context, keys []string, seen, next entries) error {
	return j.update(ctx, func(current entries) error {
		for _, key := range keys {
			if current[key] != seen[key] {
				return errTaken
			}
			if current[key] = next[key]; next[key] == (entry{}) {
				delete(current, key)
			}
		}
		return nil
	})
}
