package stream

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-hpc/sluice/schemas"
)

// Headers that say where a message of the jobs stream came from.
const (
	changeHeader   = "Sluice-Change"
	replacesHeader = "Sluice-Replaces"
)

// ReceivedHeader holds, in Unix nanoseconds, when a restored message was first stored.
const ReceivedHeader = "Sluice-Received"

// Message is one message of either stream, not yet decoded.
type Message struct {
	schemas.Envelope
	// Pending counts the messages that the reader has yet to get.
	Pending uint64

	record schemas.Record
	// stored is when the message was first stored, which a restore does not change.
	stored time.Time
	// raw is set only for a message of a queue, which can be acknowledged.
	raw jetstream.Msg
}

func newMessage(raw jetstream.Msg) (*Message, error) {
	record, pending, err := recordOf(raw)
	if err != nil {
		return nil, err
	}
	message := messageOf(record)
	message.Pending, message.raw = pending, raw
	return message, nil
}

func messageOf(record schemas.Record) *Message {
	m := &Message{record: record, stored: record.Received}
	if first := m.number(ReceivedHeader); first > 0 {
		m.stored = time.Unix(0, first)
	}
	m.Envelope = schemas.Envelope{
		Sequence: record.Sequence, Received: m.stored.Unix(), FormatVersion: int(m.number(formatHeader)),
		Change: uint64(m.number(changeHeader)), Replaces: m.header(replacesHeader) != "",
	}
	if record.Subject != siteSubject {
		m.Cluster = record.Subject[strings.LastIndexByte(record.Subject, '.')+1:]
	}
	return m
}

// Record returns the message as its stream stores it.
func (m *Message) Record() schemas.Record { return m.record }

func (m *Message) header(name string) string { return nats.Header(m.record.Header).Get(name) }

// number returns the value of a header; 0 if it is absent, or no whole number.
func (m *Message) number(header string) int64 {
	value, _ := strconv.ParseInt(m.header(header), 10, 64)
	return max(value, 0)
}

// Data returns the payload as it is stored.
func (m *Message) Data() []byte { return m.record.Data }

// StartsBefore reports, without decoding, that all its runs start before t.
func (m *Message) StartsBefore(t int64) bool {
	return m.header(latestHeader) != "" && m.number(latestHeader) < t
}

func (m *Message) hasMore() bool { return m.header(moreHeader) != "" }

// JobMessages yields the messages of the jobs stream that have these sequences. It passes over those of a forgotten
// cluster, and fails with schemas.ErrLoss at any other that is missing or corrupt.
func (s *Streams) JobMessages(ctx context.Context, sequences []uint64) iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) {
		if len(sequences) == 0 {
			return
		}
		jobs, err := s.newCursor(ctx, JobsStream)
		if err != nil {
			yield(nil, fmt.Errorf("opening stream %s: %w", JobsStream, err))
			return
		}
		for _, sequence := range sequences {
			switch record, err := jobs.part(ctx, sequence); {
			case errors.Is(err, errForgotten):
			case err != nil:
				yield(nil, fmt.Errorf("reading message %d of stream %s: %w", sequence, JobsStream, err))
				return
			case !yield(messageOf(record), nil):
				return
			}
		}
	}
}
