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

// assemble writes the rows of each job that some messages report on, and that has a loose report. As in reconcile,
// of two workers that store reports of one job at once, at least one sees both.
func (s *session) assemble(
	ctx context.Context, converter *convert.Converter, extents schemas.Extents, sequences []uint64,
) error {
	for cluster, extent := range extents {
		filter := schemas.RunFilter{Cluster: cluster, From: extent[0] - longestJob, To: extent[1] + longestJob}
		ids, err := s.Sink.LooseIDs(ctx, filter, schemas.Extents{cluster: extent}, sequences)
		if err != nil {
			return err
		}
		for filter.IDs = range slices.Chunk(ids, runsAtOnce) {
			if err := s.assembleJobs(ctx, converter, filter); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *session) assembleJobs(ctx context.Context, converter *convert.Converter, filter schemas.RunFilter) error {
	runs, err := s.Sink.IndexedRuns(ctx, filter)
	if err != nil {
		return err
	}
	book := converter.Book
	for i := range runs {
		runs[i].Entries = countingEntries(book, runs[i])
	}
	reports, err := s.Streams.Reports(ctx, runs)
	if err != nil {
		return err
	}
	return s.Sink.Write(ctx, func(rows schemas.RowWriter) error {
		for key, reports := range convert.ByJob(slices.Concat(reports...)) {
			for _, report := range reports {
				if report.Job.IsStateChange() { // so that undoing its import restores the job's other reports
					indexAsLoose(rows, &schemas.Stamp{Envelope: report.Envelope, Revision: book.Revision}, key)
				}
			}
			converter.AssembledRows(reports, func(envelope schemas.Envelope, row *schemas.Run) {
				rows.Run(&schemas.Stamp{Envelope: envelope, Revision: book.Revision}, row)
			})
		}
		return nil
	})
}

// indexAsLoose notes in the index that a message has a loose report of the job that a key belongs to.
func indexAsLoose(rows schemas.RowWriter, stamp *schemas.Stamp, key schemas.RunKey) {
	key.Attempt = schemas.LooseAttempt
	rows.Index(stamp, key, schemas.IndexEntry{Sequence: stamp.Sequence, Change: stamp.Change})
}
