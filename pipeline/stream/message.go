package stream

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sluice-hpc/sluice/schemas"
)

// Message is one message of either stream, not yet decoded.
type Message struct {
	// Cluster comes from the subject, which NATS's permissions vouch for. It is
	// empty for a site-wide event.
	Cluster  string
	Sequence uint64
	// Received is when the stream stored the message, in Unix seconds.
	Received int64
	// Pending counts the messages that the reader has yet to get.
	Pending uint64

	raw jetstream.Msg
}

func newMessage(raw jetstream.Msg) (*Message, error) {
	metadata, err := raw.Metadata()
	if err != nil {
		return nil, err
	}
	message := &Message{Sequence: metadata.Sequence.Stream, Received: metadata.Timestamp.Unix(), Pending: metadata.NumPending, raw: raw}
	if subject := raw.Subject(); subject != siteSubject {
		message.Cluster = subject[strings.LastIndexByte(subject, '.')+1:]
	}
	return message, nil
}

// Data returns the payload as it is stored.
func (m *Message) Data() []byte { return m.raw.Data() }

// StartsBefore reports, without decoding, that all its runs start before t.
func (m *Message) StartsBefore(t int64) bool {
	latest, err := strconv.ParseInt(m.raw.Headers().Get(latestHeader), 10, 64)
	return err == nil && latest < t
}

func (m *Message) hasMore() bool { return m.raw.Headers().Get(moreHeader) != "" }

func (m *Message) payload() ([]byte, error) {
	if err := checkFormat("the message", m.raw.Headers().Get(formatHeader)); err != nil {
		return nil, err
	}
	payload, err := decompressor().DecodeAll(m.raw.Data(), nil)
	if err != nil {
		return nil, fmt.Errorf("decompressing the message: %w", err)
	}
	return payload, nil
}

// ReadBatch decodes a message of the jobs stream. It calls visit with each job
// and a hash of its content, and returns the rest of the batch. The job is
// reused, though its strings stay valid.
func (m *Message) ReadBatch(visit func(job *schemas.Job, hash uint64)) (*schemas.Batch, error) {
	payload, err := m.payload()
	if err != nil {
		return nil, err
	}
	return readBatch(payload, visit)
}

func readBatch(payload []byte, visit func(job *schemas.Job, hash uint64)) (*schemas.Batch, error) {
	var rest schemas.Batch
	var job schemas.Job
	for len(payload) > 0 {
		number, kind, size := protowire.ConsumeField(payload)
		err := protowire.ParseError(size)
		switch {
		case err != nil:
		case number == jobsField && kind == protowire.BytesType:
			_, _, tagSize := protowire.ConsumeTag(payload)
			encoded, _ := protowire.ConsumeBytes(payload[tagSize:])
			job = schemas.Job{}
			if err = job.UnmarshalVTUnsafe(encoded); err == nil {
				visit(&job, xxh3.Hash(encoded))
			}
		default:
			err = rest.UnmarshalVTUnsafe(payload[:size])
		}
		if err != nil {
			return nil, fmt.Errorf("decoding the message: %w", err)
		}
		payload = payload[size:]
	}
	return &rest, nil
}

// ReadRates decodes a message of the rates stream that names a cluster.
func (m *Message) ReadRates() (*schemas.RatesEvent, error) {
	event := new(schemas.RatesEvent)
	return event, m.decode(event.UnmarshalVTUnsafe)
}

// ReadSite decodes a message of the rates stream that names no cluster.
func (m *Message) ReadSite() (*schemas.SiteEvent, error) {
	event := new(schemas.SiteEvent)
	return event, m.decode(event.UnmarshalVTUnsafe)
}

func (m *Message) decode(unmarshal func([]byte) error) error {
	payload, err := m.payload()
	if err != nil {
		return err
	}
	return unmarshal(payload)
}
