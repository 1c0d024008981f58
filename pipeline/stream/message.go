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

	stored time.Time
	header nats.Header
	data   []byte
	// raw is nil for a message that was asked for by its sequence, which cannot be acknowledged.
	raw jetstream.Msg
}

func newMessage(raw jetstream.Msg) (*Message, error) {
	metadata, err := raw.Metadata()
	if err != nil {
		return nil, err
	}
	message := messageOf(&jetstream.RawStreamMsg{
		Subject: raw.Subject(), Sequence: metadata.Sequence.Stream, Time: metadata.Timestamp,
		Header: raw.Headers(), Data: raw.Data(),
	})
	message.Pending, message.raw = metadata.NumPending, raw
	return message, nil
}

func messageOf(raw *jetstream.RawStreamMsg) *Message {
	m := &Message{stored: raw.Time, header: raw.Header, data: raw.Data}
	if first := m.number(ReceivedHeader); first > 0 {
		m.stored = time.Unix(0, first)
	}
	m.Envelope = schemas.Envelope{
		Sequence: raw.Sequence, Received: m.stored.Unix(), FormatVersion: int(m.number(formatHeader)),
		Change: uint64(m.number(changeHeader)), Replaces: m.header.Get(replacesHeader) != "",
	}
	if raw.Subject != siteSubject {
		m.Cluster = raw.Subject[strings.LastIndexByte(raw.Subject, '.')+1:]
	}
	return m
}

// number returns the value of a header; 0 if it is absent, or no whole number.
func (m *Message) number(header string) int64 {
	value, _ := strconv.ParseInt(m.header.Get(header), 10, 64)
	return max(value, 0)
}

// Data returns the payload as it is stored.
func (m *Message) Data() []byte { return m.data }

// StartsBefore reports, without decoding, that all its runs start before t.
func (m *Message) StartsBefore(t int64) bool {
	return m.header.Get(latestHeader) != "" && m.number(latestHeader) < t
}

func (m *Message) hasMore() bool { return m.header.Get(moreHeader) != "" }

// JobMessages yields the messages of the jobs stream that have these sequences. It passes over those that the stream
// no longer has: forgetting a cluster removes them on purpose, and any other loss is found when the stores are opened.
func (s *Streams) JobMessages(ctx context.Context, sequences []uint64) iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) {
		if len(sequences) == 0 {
			return
		}
		stream, err := s.js.Stream(ctx, JobsStream)
		if err != nil {
			yield(nil, fmt.Errorf("opening stream %s: %w", JobsStream, err))
			return
		}
		for _, sequence := range sequences {
			switch raw, err := stream.GetMsg(ctx, sequence); {
			case errors.Is(err, jetstream.ErrMsgNotFound):
			case err != nil:
				yield(nil, fmt.Errorf("reading message %d of stream %s: %w", sequence, JobsStream, err))
				return
			case !yield(messageOf(raw), nil):
				return
			}
		}
	}
}
