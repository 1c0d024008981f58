package stream

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
)

// Reports returns, for each run, the valid reports that its entries in the index point to, in the order of the stream.
func (s *Streams) Reports(ctx context.Context, runs []schemas.IndexedRun) ([][]schemas.Report, error) {
	type place struct {
		sequence uint64
		key      schemas.RunKey
	}
	var sequences []uint64
	runAt := map[place]int{}
	for i, run := range runs {
		for _, entry := range run.Entries {
			sequences, runAt[place{entry.Sequence, run.Key}] = append(sequences, entry.Sequence), i
		}
	}
	slices.Sort(sequences)
	reports := make([][]schemas.Report, len(runs))
	for message, err := range s.JobMessages(ctx, slices.Compact(sequences)) {
		if err != nil {
			return nil, err
		}
		_, err = message.ReadBatch(func(job *schemas.Job, hash uint64) {
			key, later := job.Key(), job.Key()
			later.Submit += int64(job.RepeatedSeconds)
			for _, key := range slices.Compact([]schemas.RunKey{key, later}) {
				if i, wanted := runAt[place{message.Sequence, key}]; wanted && job.Validate() == nil {
					report := schemas.Report{Job: job.Clone(), Hash: hash, Envelope: message.Envelope}
					reports[i] = append(reports[i], report)
				}
			}
		})
		if errors.Is(err, schemas.ErrIncompatible) { // any other fault went to rejects when the message was stored
			return nil, err
		}
	}
	return reports, nil
}
