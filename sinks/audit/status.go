package audit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
)

type clusterStatus struct {
	scrapes                    report.Scrapes
	runs, rejects, unknownRuns uint64
	unknownGPUHours            float64
}

// Status lists, for each cluster, how current and how complete the ledger is.
func Status(
	ctx context.Context, reader *report.Reader, book *rates.Book, backlog schemas.Backlog,
) (*table.Table, error) {
	clusters, err := gatherStatus(ctx, reader)
	if err != nil {
		return nil, err
	}
	names := slices.Concat(slices.Collect(maps.Keys(clusters)), slices.Collect(maps.Keys(backlog.JobsByCluster)))
	names = append(names, book.ConfiguredClusters()...)
	slices.Sort(names)
	var rows [][]table.Cell
	for _, name := range slices.Compact(names) {
		c := clusters[name]
		var last, failure, backfill table.Cell
		if c.scrapes.SucceededMs > 0 {
			last = table.Time(c.scrapes.Succeeded().Truncate(time.Second))
			backfill = table.Count(uint64(max(c.scrapes.BackfillLeft, 0)+daySeconds-1) / daySeconds)
		}
		if c.scrapes.Failing {
			failure = table.Text(c.scrapes.Error)
		}
		rows = append(rows, []table.Cell{
			table.Text(name), last, backfill, table.Count(backlog.JobsByCluster[name]),
			table.Count(c.runs), table.Count(c.rejects), table.Count(c.unknownRuns), table.Number(c.unknownGPUHours),
			table.Text(repricing(book, backlog, name)), failure,
		})
	}
	return table.Of([]string{
		"cluster", "last_scrape", "backfill_days", "backlog", "runs", "rejects", "unknown_runs", "unknown_gpu_hours",
		"repricing", "scrape_error",
	}, rows), nil
}

func gatherStatus(ctx context.Context, reader *report.Reader) (map[string]clusterStatus, error) {
	var scrapes []report.Scrapes
	var rejects []rejectCount
	var tallies []Tally
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { scrapes, err = reader.Scrapes(ctx); return err })
	group.Go(func() (err error) { rejects, err = readRejectCounts(ctx, reader); return err })
	group.Go(func() (err error) { tallies, err = readNotedRuns(ctx, reader); return err })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	clusters := map[string]clusterStatus{}
	for _, s := range scrapes {
		clusters[s.Cluster] = clusterStatus{scrapes: s}
	}
	for _, r := range rejects {
		c := clusters[r.Cluster]
		c.rejects = r.Records
		clusters[r.Cluster] = c
	}
	const noRGU = Unknown &^ (schemas.NoteNoRates | schemas.NoteNoGPUWeight | schemas.NoteNoBilling |
		schemas.NoteBillingModeUnknown | schemas.NoteBillingImplausible)
	for _, t := range tallies {
		c := clusters[t.Cluster]
		if c.runs += t.Runs; t.Notes()&noRGU != 0 {
			c.unknownRuns, c.unknownGPUHours = c.unknownRuns+t.Runs, c.unknownGPUHours+t.GPUHours
		}
		clusters[t.Cluster] = c
	}
	return clusters, nil
}

func repricing(book *rates.Book, backlog schemas.Backlog, cluster string) string {
	progress := backlog.Repricing
	switch {
	case progress.ToRestore > 0:
		return fmt.Sprintf("undo, %d%%", 100*progress.Restored/progress.ToRestore)
	case backlog.Rates.Messages == 0 || book.ReachSince(progress.Repriced).From(cluster) == schemas.LatestTime:
		return "no"
	case progress.Target > progress.Repriced:
		return fmt.Sprintf("%d%%", 100*progress.Position/max(progress.Through, 1))
	default:
		return "waiting"
	}
}
