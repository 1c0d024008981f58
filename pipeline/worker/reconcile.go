package worker

import (
	"context"
	"slices"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/schemas"
)

// reconcile writes a row for each stored run that versions alone may get wrong.
func (in *insertion) reconcile(ctx context.Context) error {
	if len(in.stored.sequences) == 0 {
		return nil
	}
	irregular, err := in.Sink.IrregularRuns(ctx, in.stored.extents, in.stored.sequences)
	if err != nil {
		return err
	}
	var runs []schemas.IndexedRun
	for _, run := range irregular {
		if run.Entries = countingEntries(in.converter.Book, run); convert.NeedsReconciling(run.Entries) {
			runs = append(runs, run)
		}
	}
	for some := range slices.Chunk(runs, runsAtOnce) {
		if err := in.reconcileRuns(ctx, some); err != nil {
			return err
		}
	}
	return nil
}

func (in *insertion) reconcileRuns(ctx context.Context, runs []schemas.IndexedRun) error {
	// guessed are, by cluster, the runs that some report put in the wrong pass of the repeated hour.
	guessed := map[string][]schemas.RunKey{}
	err := in.rewrite(ctx, runs, func(rows schemas.RowWriter, reports [][]schemas.Report) {
		for i, run := range runs {
			hasKey := func(report schemas.Report) bool { return report.Job.Submit == run.Key.Submit }
			if !slices.ContainsFunc(reports[i], hasKey) {
				continue // this key is only the second reading of some guesses
			}
			standing, row := in.converter.ReconciledRow(run.Key, reports[i])
			rows.Run(in.provenance(standing.Envelope), &row)
			if slices.ContainsFunc(reports[i], func(report schemas.Report) bool { return !hasKey(report) }) {
				guessed[run.Cluster] = append(guessed[run.Cluster], run.Key)
			}
		}
	})
	for cluster, keys := range guessed {
		if err == nil {
			err = in.Sink.DeleteGuesses(ctx, cluster, keys)
		}
	}
	return err
}
