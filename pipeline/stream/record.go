package stream

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-hpc/sluice/schemas"
)

// recordOf returns a delivered message, and how many its consumer has yet to deliver.
func recordOf(raw jetstream.Msg) (record schemas.Record, pending uint64, err error) {
	metadata, err := raw.Metadata()
	if err != nil {
		return record, 0, err
	}
	return schemas.Record{
		Sequence: metadata.Sequence.Stream, Received: metadata.Timestamp,
		Subject: raw.Subject(), Header: raw.Headers(), Data: raw.Data(),
	}, metadata.NumPending, nil
}

func recordOfStored(raw *jetstream.RawStreamMsg) schemas.Record {
	return schemas.Record{
		Sequence: raw.Sequence, Received: raw.Time, Subject: raw.Subject, Header: raw.Header, Data: raw.Data,
	}
}

// recordHead is the line that precedes a record's data.
type recordHead struct {
	schemas.Record
	Size uint64 `json:"size"`
}

// WriteRecord writes a line of JSON with all of a record but its data, and then the data.
func WriteRecord(w io.Writer, record schemas.Record) error {
	if err := json.NewEncoder(w).Encode(recordHead{record, uint64(len(record.Data))}); err != nil {
		return err
	}
	_, err := w.Write(record.Data)
	return err
}

// ReadRecord reads what WriteRecord wrote. It returns io.EOF only between records.
func ReadRecord(r *bufio.Reader) (schemas.Record, error) {
	line, err := r.ReadBytes('\n')
	if err != nil && (len(line) == 0 || !errors.Is(err, io.EOF)) {
		return schemas.Record{}, err
	}
	var head recordHead
	if err := json.Unmarshal(line, &head); err != nil {
		return schemas.Record{}, fmt.Errorf("a message's description: %w", err)
	}
	if head.Size > maxPayloadBytes {
		return schemas.Record{}, fmt.Errorf("message %d has %d bytes, more than any may", head.Sequence, head.Size)
	}
	head.Data = make([]byte, head.Size)
	if _, err = io.ReadFull(r, head.Data); errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return head.Record, err
}

// CutOff reports whether a record of the rates stream is the one that `forget` leaves,
// and returns the last sequence of the jobs stream that it forgets.
func CutOff(record schemas.Record) (through uint64, isCutOff bool) {
	message := messageOf(record)
	if message.Cluster == "" {
		return 0, false
	}
	event, err := message.ReadRates()
	return event.GetForgetThrough(), err == nil && event.ForgetThrough != nil
}

// JobsSubject returns the subject of a cluster's messages in the jobs stream.
func JobsSubject(cluster string) string { return jobsPrefix + cluster }

// NewBatchRecord returns an encoded schemas.Batch as a record that has no sequence yet.
func NewBatchRecord(cluster string, payload []byte) schemas.Record {
	return AsRebuilt(schemas.Record{Subject: JobsSubject(cluster), Received: time.Now(), Data: Compress(payload)})
}

// AsRebuilt returns a record with the headers that fit data which this build has encoded.
func AsRebuilt(record schemas.Record) schemas.Record {
	record = withHeader(record, formatHeader, schemas.FormatVersion)
	delete(record.Header, latestHeader)
	return record
}

// ChangeOf returns the number of the change that a record of the jobs stream is part of, or 0.
func ChangeOf(record schemas.Record) uint64 { return messageOf(record).Change }

// WithChange returns a record of the jobs stream as part of another change.
func WithChange(record schemas.Record, change uint64) schemas.Record {
	return withHeader(record, changeHeader, change)
}

func withHeader(record schemas.Record, name string, value uint64) schemas.Record {
	header := map[string][]string{}
	maps.Copy(header, record.Header)
	header[name] = []string{strconv.FormatUint(value, 10)}
	record.Header = header
	return record
}
