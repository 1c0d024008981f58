package backup_test

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/pipeline/backup"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// filled returns streams with so many rejects of a size, which do not compress.
func filled(tb testing.TB, rejects, size int) *stream.Streams {
	streams := testbed.Streams(tb, testbed.NATSFromConfig(tb, "jetstream {}").ClientURL())
	_, err := streams.Ensure(tb.Context())
	require.NoError(tb, err)
	publisher := streams.Publisher(tb.Context(), "lab")
	for range rejects {
		record := make([]byte, size)
		_, _ = rand.Read(record)
		require.NoError(tb, publisher.Reject(&schemas.Reject{Record: record}))
	}
	require.NoError(tb, publisher.Flush())
	return streams
}

func take(tb testing.TB, streams *stream.Streams) []byte {
	var file bytes.Buffer
	_, err := backup.Take(tb.Context(), streams, &file)
	require.NoError(tb, err)
	return file.Bytes()
}

// event is what a restore must keep of a message.
type event struct {
	schemas.Envelope
	digest uint64
}

func eventsOf(t *testing.T, streams *stream.Streams, name string) (events []event) {
	for message, err := range streams.Scan(t.Context(), stream.Range{Stream: name, Through: stream.Forever - 1}) {
		require.NoError(t, err)
		events = append(events, event{message.Envelope, message.Record().Digest()})
	}
	require.NotEmpty(t, events)
	return events
}

// hookedReader calls hook before each read from the middle of a file.
type hookedReader struct {
	io.ReaderAt
	size int64
	hook func()
}

func (r *hookedReader) ReadAt(p []byte, offset int64) (int, error) {
	if offset > r.size/3 && offset < r.size*2/3 {
		r.hook()
	}
	return r.ReaderAt.ReadAt(p, offset)
}

func TestALargeRestoreOutlastsACutConnection(t *testing.T) {
	source := filled(t, 400, 60_000) // three times what a restore has in flight
	content := take(t, source)
	file := &hookedReader{bytes.NewReader(content), int64(len(content)), func() {}}
	archive, err := backup.Open(file, file.size)
	require.NoError(t, err)

	server := testbed.NATSFromConfig(t, "jetstream {}")
	target, cuts := testbed.Streams(t, server.ClientURL()), 0
	file.hook = sync.OnceFunc(func() {
		clients, err := server.Connz(nil)
		require.NoError(t, err)
		require.NoError(t, server.DisconnectClientByID(clients.Conns[0].Cid))
		cuts++
	})
	require.NoError(t, target.Replace(t.Context(), archive.Contents()))
	require.Equal(t, 1, cuts)
	assert.Equal(t, eventsOf(t, source, stream.JobsStream), eventsOf(t, target, stream.JobsStream))
}

func TestLargeSnapshotsAndCheckpointsPassTheDefaultPayload(t *testing.T) {
	noise := make([]byte, 2<<20)
	_, _ = rand.Read(noise)
	source, large := filled(t, 1, 10), base64.StdEncoding.EncodeToString(noise)
	event := &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{{Source: large}}}
	_, err := source.PublishRates(t.Context(), "lab", event)
	require.NoError(t, err)
	_, err = source.SaveCheckpoint(t.Context(), "lab", "open", []byte(large), 0)
	require.NoError(t, err)

	content, target := take(t, source), filled(t, 0, 0)
	archive, err := backup.Open(bytes.NewReader(content), int64(len(content)))
	require.NoError(t, err)
	require.Greater(t, archive.Messages(stream.RatesStream), uint64(1), "the snapshot is stored in parts")
	require.NoError(t, target.Replace(t.Context(), archive.Contents()))
	require.Len(t, eventsOf(t, target, stream.RatesStream), 1)
	for message, err := range target.Scan(t.Context(), stream.Range{Stream: stream.RatesStream, Through: 99}) {
		require.NoError(t, err)
		rates, err := message.ReadRates()
		require.NoError(t, err)
		assert.Zero(t, strings.Compare(large, rates.Snapshots[0].Source))
	}
	checkpoint, _, err := target.Checkpoint(t.Context(), "lab", "open")
	require.NoError(t, err)
	assert.Zero(t, strings.Compare(large, string(checkpoint)))
}

// contentsOf returns all that a restore would take from a file, or false if the file is refused.
func contentsOf(file []byte) (records []schemas.Record, checkpoints map[string][]byte, opened bool) {
	archive, err := backup.Open(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, nil, false
	}
	for _, name := range stream.Names {
		for record := range archive.Contents().Records(name) {
			records = append(records, record)
		}
	}
	return records, archive.Contents().Checkpoints, true
}

func TestAChangedByteInABackupIsRefusedOrHarmless(t *testing.T) {
	streams := filled(t, 2, 40)
	_, err := streams.SaveCheckpoint(t.Context(), "lab", "open", []byte("kept"), 0)
	require.NoError(t, err)
	file := take(t, streams)
	wantRecords, wantCheckpoints, opened := contentsOf(file)
	require.True(t, opened)
	for at := range file {
		file[at] ^= 1
		if records, checkpoints, opened := contentsOf(file); opened {
			require.Equal(t, wantRecords, records, "byte %d", at)
			require.Equal(t, wantCheckpoints, checkpoints, "byte %d", at)
		}
		file[at] ^= 1
		_, _, opened := contentsOf(file[:at])
		require.False(t, opened, "cut at byte %d", at)
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(take(f, filled(f, 1, 10)))
	f.Fuzz(func(t *testing.T, file []byte) {
		records, _, _ := contentsOf(file)
		assert.LessOrEqual(t, len(records), len(file))
	})
}
