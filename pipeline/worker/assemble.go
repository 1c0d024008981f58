package worker

import (
	"context"
	"slices"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/schemas"
)

// LooseFinder is the part of the sink with which the jobs whose reports have to be put together are found.
type LooseFinder interface {
	LooseIDs(
		ctx context.Context, filter schemas.RunFilter, stored schemas.Extents, sequences []uint64,
	) ([]uint64, error)
	IndexedRuns(ctx context.Context, filter schemas.RunFilter) ([]schemas.IndexedRun, error)
}

// longestJob is how long after its submission, in seconds, a change of state is still matched with a job.
const longestJob = 366 * 24 * 3600

// assemble writes the rows of each stored job that has a loose report.
func (in *insertion) assemble(ctx context.Context) error {
	for cluster, extent := range in.continued.extents {
		filter := schemas.RunFilter{Cluster: cluster, From: extent[0] - longestJob, To: extent[1] + longestJob}
		ids, err := in.Sink.LooseIDs(ctx, filter, schemas.Extents{cluster: extent}, in.continued.sequences)
		if err != nil {
			return err
		}
		for filter.IDs = range slices.Chunk(ids, runsAtOnce) {
			if err := in.assembleJobs(ctx, filter); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *insertion) assembleJobs(ctx context.Context, filter schemas.RunFilter) error {
	runs, err := in.Sink.IndexedRuns(ctx, filter)
	if err != nil {
		return err
	}
	return in.rewrite(ctx, runs, func(rows schemas.RowWriter, reports [][]schemas.Report) {
		for key, reports := range convert.ByJob(slices.Concat(reports...)) {
			for _, report := range reports {
				if report.Job.IsStateChange() { // so that undoing its import restores the job's other reports
					indexAsLoose(rows, in.provenance(report.Envelope), key)
				}
			}
			in.converter.AssembledRows(reports, func(envelope schemas.Envelope, row *schemas.Run) {
				rows.Run(in.provenance(envelope), row)
			})
		}
	})
}

// indexAsLoose notes in the index that a message has a loose report of the job that a key belongs to.
func indexAsLoose(rows schemas.RowWriter, from *schemas.Provenance, key schemas.RunKey) {
	key.Attempt = schemas.LooseAttempt
	rows.Index(from, key, schemas.IndexEntry{Sequence: from.Sequence, Change: from.Change})
}
