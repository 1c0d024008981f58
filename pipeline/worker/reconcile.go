package worker

import (
	"context"
	"slices"

	"github.com/sluice-hpc/sluice/pipeline/convert"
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

// reconcile writes a row for each run of some messages that versions alone may get wrong. Every worker writes to the
// index before it looks there, so of two that store reports of one run at once, at least one sees both.
func (s *session) reconcile(
	ctx context.Context, converter *convert.Converter, extents schemas.Extents, sequences []uint64,
) error {
	if len(sequences) == 0 {
		return nil
	}
	irregular, err := s.Sink.IrregularRuns(ctx, extents, sequences)
	if err != nil {
		return err
	}
	var runs []schemas.IndexedRun
	for _, run := range irregular {
		if run.Entries = countingEntries(converter.Book, run); convert.NeedsReconciling(run.Entries) {
			runs = append(runs, run)
		}
	}
	for some := range slices.Chunk(runs, runsAtOnce) {
		if err := s.reconcileRuns(ctx, converter, some); err != nil {
			return err
		}
	}
	return nil
}

// countingEntries returns a run's entries without those that were undone or forgotten.
func countingEntries(book *rates.Book, run schemas.IndexedRun) []schemas.IndexEntry {
	return slices.DeleteFunc(run.Entries, func(entry schemas.IndexEntry) bool {
		return book.Undone(entry.Change) || isForgotten(book, run.Cluster, entry.Sequence)
	})
}

func (s *session) reconcileRuns(ctx context.Context, converter *convert.Converter, runs []schemas.IndexedRun) error {
	reports, err := s.Streams.Reports(ctx, runs)
	if err != nil {
		return err
	}
	// guessed are, by cluster, the runs that some report put in the wrong pass of the repeated hour.
	guessed := map[string][]schemas.RunKey{}
	err = s.Sink.Write(ctx, func(rows schemas.RowWriter) error {
		for i, run := range runs {
			hasKey := func(report schemas.Report) bool { return report.Job.Submit == run.Key.Submit }
			if !slices.ContainsFunc(reports[i], hasKey) {
				continue // this key is only the second reading of some guesses
			}
			standing, row := converter.ReconciledRow(run.Key, reports[i])
			rows.Run(&schemas.Stamp{Envelope: standing.Envelope, Revision: converter.Book.Revision}, &row)
			if slices.ContainsFunc(reports[i], func(report schemas.Report) bool { return !hasKey(report) }) {
				guessed[run.Cluster] = append(guessed[run.Cluster], run.Key)
			}
		}
		return nil
	})
	for cluster, keys := range guessed {
		if err == nil {
			err = s.Sink.DeleteGuesses(ctx, cluster, keys)
		}
	}
	return err
}
