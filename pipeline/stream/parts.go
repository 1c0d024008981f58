package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"

	"github.com/sluice-hpc/sluice/schemas"
)

// An event of the rates stream that is too large for one message is stored as parts,
// and then a message with the rest of its data that lists them. Readers pass over
// parts until a message lists them, so the parts of several publishers may
// interleave, and those of a publisher that died count for nothing.
const (
	// partHeader marks a part.
	partHeader = "Sluice-Part"
	// partsHeader has the sequence of each part, in the order of their data.
	partsHeader = "Sluice-Parts"
)

// defaultMaxPayload is the largest message that NATS takes unless it is told otherwise.
const defaultMaxPayload = 1 << 20

// partBytes is the most data that goes into one message. A more generous server gets
// no more than a default one, so that its backups fit any. A sixteenth is left for headers.
func (s *Streams) partBytes() int {
	limit := int(s.conn.MaxPayload())
	if limit == 0 || limit > defaultMaxPayload { // it is not known while reconnecting
		limit = defaultMaxPayload
	}
	return limit / 16 * 15
}

// split stores all but the end of a large message as parts, and returns the message
// that completes them. store returns the sequence that a part gets.
func (s *Streams) split(whole *nats.Msg, store func(part *nats.Msg) (uint64, error)) (*nats.Msg, error) {
	size := s.partBytes()
	last := &nats.Msg{Subject: whole.Subject, Header: maps.Clone(whole.Header), Data: whole.Data}
	for ; len(last.Data) > size; last.Data = last.Data[size:] {
		header := nats.Header{partHeader: {"1"}, formatHeader: {strconv.Itoa(schemas.FormatVersion)}}
		sequence, err := store(&nats.Msg{Subject: whole.Subject, Header: header, Data: last.Data[:size]})
		if err != nil {
			return nil, err
		}
		last.Header.Add(partsHeader, strconv.FormatUint(sequence, 10))
	}
	return last, nil
}

// errForgotten means that a part of an event was purged with its cluster.
var errForgotten = errors.New("the event was forgotten")

// join returns a record with the data of all the parts that it lists.
func join(ctx context.Context, record schemas.Record, from recordSource) (schemas.Record, error) {
	listed := record.Header[partsHeader]
	if len(listed) == 0 {
		return record, nil
	}
	var data []byte
	for _, number := range listed {
		// The publisher chose the header. One that names anything but its own parts
		// leaves an event that cannot be decoded, like any other that is malformed.
		sequence, _ := strconv.ParseUint(number, 10, 64) // 0 if it is no number
		if sequence == 0 || sequence == math.MaxUint64 || len(data) > maxPayloadBytes {
			break
		}
		part, err := from.part(ctx, sequence)
		if err != nil {
			return record, fmt.Errorf("a part of message %d: %w", record.Sequence, err)
		}
		if part.Subject == record.Subject && isPart(part) {
			data = append(data, part.Data...)
		}
	}
	record.Data, record.Header = slices.Concat(data, record.Data), maps.Clone(record.Header)
	delete(record.Header, partsHeader)
	return record, nil
}

func isPart(record schemas.Record) bool { return len(record.Header[partHeader]) > 0 }
