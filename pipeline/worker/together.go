package worker

import (
	"context"
	"slices"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

// ReportIndex is the part of the sink that knows where each run's reports are, and can take rows out again.
type ReportIndex interface {
	DuplicateFinder
	LooseFinder
	IrregularRuns(ctx context.Context, extents schemas.Extents, sequences []uint64) ([]schemas.IndexedRun, error)
	RivalMessages(ctx context.Context, change uint64, sequences []uint64) ([]uint64, error)
	DeleteChange(ctx context.Context, change uint64) error
	DeleteGuesses(ctx context.Context, cluster string, keys []schemas.RunKey) error
}

// runsAtOnce bounds the runs whose reports are held in memory together.
const runsAtOnce = 25_000

// putTogether mends, once an insert is on disk, the runs that no single report gives rightly. Every worker writes
// before it looks, so of two that store reports of one run at once, at least one sees both.
func (in *insertion) putTogether(ctx context.Context) error {
	for _, step := range []func(context.Context) error{in.reconcile, in.assemble, in.dropDuplicates} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// rewrite reads from the stream the reports that count of each of some runs, and has write make rows of them.
func (in *insertion) rewrite(
	ctx context.Context, runs []schemas.IndexedRun, write func(schemas.RowWriter, [][]schemas.Report),
) error {
	for i := range runs {
		runs[i].Entries = countingEntries(in.converter.Book, runs[i])
	}
	reports, err := in.Streams.Reports(ctx, runs)
	if err != nil {
		return err
	}
	return in.Sink.Write(ctx, func(rows schemas.RowWriter) error {
		write(rows, reports)
		return nil
	})
}

// countingEntries returns a run's entries without those that were undone or forgotten.
func countingEntries(book *rates.Book, run schemas.IndexedRun) []schemas.IndexEntry {
	return slices.DeleteFunc(run.Entries, func(entry schemas.IndexEntry) bool {
		return book.Undone(entry.Change) || isForgotten(book, run.Cluster, entry.Sequence)
	})
}
