package backup_test

import (
	"bytes"
	"crypto/rand"
	"hash/crc32"
	"io"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// trippedReader calls trip before each read from the middle of a file.
type trippedReader struct {
	io.ReaderAt
	size int64
	trip func()
}

func (r *trippedReader) ReadAt(p []byte, offset int64) (int, error) {
	if offset > r.size/3 && offset < r.size*2/3 {
		r.trip()
	}
	return r.ReaderAt.ReadAt(p, offset)
}

func TestLargeRestoreOutlastsACutConnection(t *testing.T) {
	source := ensured(t, stream.Config{URL: testbed.NATSFromConfig(t, "jetstream {}").ClientURL()})
	publisher := source.Publisher(t.Context(), "lab")
	for range 400 { // 24 MB, which is three times the server's window
		record := make([]byte, 60_000)
		_, _ = rand.Read(record)
		require.NoError(t, publisher.Reject(&schemas.Reject{Record: record}))
	}
	require.NoError(t, publisher.Flush())
	var backup bytes.Buffer
	manifest, err := source.Backup(t.Context(), &backup)
	require.NoError(t, err)
	file := &trippedReader{bytes.NewReader(backup.Bytes()), int64(backup.Len()), func() {}}
	archive, err := stream.OpenArchive(file, file.size)
	require.NoError(t, err)

	server := testbed.NATSFromConfig(t, "jetstream {}")
	target := ensured(t, stream.Config{URL: server.ClientURL()})
	cuts := 0
	file.trip = sync.OnceFunc(func() {
		clients, err := server.Connz(nil)
		require.NoError(t, err)
		require.NoError(t, server.DisconnectClientByID(clients.Conns[0].Cid))
		cuts++
	})
	require.NoError(t, target.Restore(t.Context(), archive))
	require.Equal(t, 1, cuts)

	digest := func(streams *stream.Streams) (sum uint32) {
		for message, err := range streams.Scan(t.Context(), stream.Range{Stream: stream.JobsStream, Through: manifest.Messages(stream.JobsStream)}) {
			require.NoError(t, err)
			sum = crc32.Update(sum+uint32(message.Sequence)+uint32(message.Received), crc32.IEEETable, message.Data())
		}
		return sum
	}
	assert.NotZero(t, digest(source))
	assert.Equal(t, digest(source), digest(target))
}
