package backup

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

const (
	// addedBytes is the size of an added batch before compression. It fits any server's messages.
	addedBytes = 800 << 10
	// pendingBytes bounds what is held uncompressed for all the rebuilt messages together.
	pendingBytes = 32 << 20
)

// batchBuilder puts the database's rows back into messages of the jobs stream. Joined
// encodings of batches are one batch, and joined Zstandard frames are one payload.
type batchBuilder struct {
	jobs *Remains
	// bySequence is for the lost messages, and byCluster for rows that name no message.
	bySequence map[uint64][]byte
	byCluster  map[string][]byte
	pending    int
}

// rebuildJobs gives each lost message the runs that stand by it. A report that another had
// replaced is in no row, and cannot be given back.
func (s *Salvage) rebuildJobs(ctx context.Context, ledger Ledger) error {
	b := &batchBuilder{jobs: s.Jobs, bySequence: map[uint64][]byte{}, byCluster: map[string][]byte{}}
	var lost [][2]uint64
	for _, span := range s.Jobs.Rebuilt.Union(s.Jobs.Gone...) {
		lost = append(lost, span)
	}
	err := ledger.EachBatch(ctx, lost, func(cluster string, sequence uint64, batch *schemas.Batch) error {
		_, rebuilt := s.Jobs.records[sequence]
		if !rebuilt && sequence != 0 && !s.Jobs.Gone.Contains(sequence) {
			return nil // the stream still has its message
		}
		s.Runs += uint64(len(batch.Jobs))
		encoded, err := batch.MarshalVT()
		// Where the stream gave out a sequence twice, its rows may be of two clusters.
		if rebuilt && s.Jobs.records[sequence].Subject == stream.JobsSubject(cluster) {
			b.addToMessage(sequence, encoded)
		} else {
			b.addToCluster(cluster, encoded)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("reading the database: %w", err)
	}
	b.finish()
	return nil
}

func (b *batchBuilder) addToMessage(sequence uint64, encoded []byte) {
	b.bySequence[sequence] = append(b.bySequence[sequence], encoded...)
	if b.pending += len(encoded); b.pending > pendingBytes {
		b.compressPending()
	}
}

func (b *batchBuilder) compressPending() {
	for sequence, payload := range b.bySequence {
		record := b.jobs.records[sequence]
		record.Data = append(record.Data, stream.Compress(payload)...)
	}
	clear(b.bySequence)
	b.pending = 0
}

func (b *batchBuilder) addToCluster(cluster string, encoded []byte) {
	if len(b.byCluster[cluster])+len(encoded) > addedBytes {
		b.addMessage(cluster)
	}
	b.byCluster[cluster] = append(b.byCluster[cluster], encoded...)
}

func (b *batchBuilder) addMessage(cluster string) {
	b.jobs.added = append(b.jobs.added, stream.NewBatchRecord(cluster, b.byCluster[cluster]))
	delete(b.byCluster, cluster)
}

func (b *batchBuilder) finish() {
	b.compressPending()
	for _, cluster := range slices.Sorted(maps.Keys(b.byCluster)) {
		b.addMessage(cluster)
	}
	for sequence, record := range b.jobs.records {
		if len(record.Data) == 0 {
			delete(b.jobs.records, sequence)
		} else {
			*record = stream.AsRebuilt(*record)
		}
	}
}
