package stream

import (
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sluice-hpc/sluice/schemas"
)

// errUnknownField means that a later release wrote the event. To go on without the field could give a wrong figure.
var errUnknownField = fmt.Errorf("%w: the message has a field that this sluice does not know; upgrade sluice",
	schemas.ErrIncompatible)

func (m *Message) payload() ([]byte, error) {
	if m.FormatVersion == 0 {
		return nil, errors.New("the message names no format version")
	}
	if err := schemas.CheckFormat("the message", m.FormatVersion); err != nil {
		return nil, err
	}
	payload, err := decompressor().DecodeAll(m.Data(), nil)
	if err != nil {
		return nil, fmt.Errorf("decompressing the message: %w", err)
	}
	return payload, nil
}

// ReadBatch decodes a message of the jobs stream. It calls visit with each job and a hash of its content, and returns
// the rest of the batch. The job is reused, though its strings stay valid.
//
// Nothing was observed after it was stored, so a later time comes from a clock that is fast, and is put back.
func (m *Message) ReadBatch(visit func(job *schemas.Job, hash uint64)) (*schemas.Batch, error) {
	payload, err := m.payload()
	if err != nil {
		return nil, err
	}
	storedMs := m.stored.UnixMilli() + 1
	rest, err := readBatch(payload, func(job *schemas.Job, hash uint64) {
		if m.FormatVersion > 1 { // reports of format 1 keep the order that their own stamps give them
			job.ScrapedMs = min(job.ScrapedMs, storedMs)
		}
		visit(job, hash)
	})
	if err != nil {
		return nil, err
	}
	if rest.Scrape != nil {
		rest.Scrape.AtMs = min(rest.Scrape.AtMs, storedMs)
	}
	for _, measurement := range rest.Measurements {
		measurement.FetchedMs = min(measurement.FetchedMs, storedMs)
	}
	return rest, nil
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
			if err = job.UnmarshalVTUnsafe(encoded); err != nil {
				break
			}
			if job.HasUnknownFields() {
				return nil, errUnknownField
			}
			visit(&job, xxh3.Hash(encoded))
		default:
			err = rest.UnmarshalVTUnsafe(payload[:size])
		}
		if err != nil {
			return nil, fmt.Errorf("decoding the message: %w", err)
		}
		payload = payload[size:]
	}
	if hasUnknownFields(rest.ProtoReflect()) {
		return nil, errUnknownField
	}
	return &rest, nil
}

// ReadRates decodes a message of the rates stream that names a cluster.
func (m *Message) ReadRates() (*schemas.RatesEvent, error) {
	event := new(schemas.RatesEvent)
	err := m.decode(event, event.UnmarshalVTUnsafe)
	for _, snapshot := range event.Snapshots {
		if snapshot.Origin == schemas.Origin_ORIGIN_SCRAPE {
			snapshot.Since = min(snapshot.Since, m.Received) // as in ReadBatch
		}
	}
	return event, err
}

// ReadSite decodes a message of the rates stream that names no cluster.
func (m *Message) ReadSite() (*schemas.SiteEvent, error) {
	event := new(schemas.SiteEvent)
	return event, m.decode(event, event.UnmarshalVTUnsafe)
}

func (m *Message) decode(event proto.Message, unmarshal func([]byte) error) error {
	payload, err := m.payload()
	if err == nil {
		err = unmarshal(payload)
	}
	if err == nil && hasUnknownFields(event.ProtoReflect()) {
		return errUnknownField
	}
	return err
}

// hasUnknownFields looks through a message and all those within it.
func hasUnknownFields(message protoreflect.Message) bool {
	if len(message.GetUnknown()) > 0 {
		return true
	}
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if field.Message() == nil || !message.Has(field) {
			continue
		}
		if !field.IsList() {
			if hasUnknownFields(message.Get(field).Message()) {
				return true
			}
			continue
		}
		list := message.Get(field).List()
		for j := range list.Len() {
			if hasUnknownFields(list.Get(j).Message()) {
				return true
			}
		}
	}
	return false
}
