package audit

import (
	"context"
	"fmt"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
)

func (a *Audit) checkStaleRates(ctx context.Context) ([]Finding, error) {
	days, err := a.days()
	if err != nil {
		return nil, err
	}
	findings, err := a.unfinishedUndos(ctx)
	if err != nil {
		return nil, err
	}
	for _, series := range byCluster(days) {
		extent := a.Extent
		extent.Cluster = series[0].Cluster
		var starts, revisions []uint32
		for _, change := range a.Book.Repricings {
			if (change.Cluster == "" || change.Cluster == extent.Cluster) && mayBeStale(series, change) {
				starts, revisions = append(starts, uint32(change.From)), append(revisions, uint32(change.Revision))
			}
		}
		if len(starts) == 0 {
			continue
		}
		stale, err := readStaleRuns(ctx, a.Reader, extent, starts, revisions)
		if err != nil {
			return nil, err
		}
		if stale.Runs > 0 {
			findings = append(findings, Finding{
				Cluster: extent.Cluster, Fault: true, GPUHours: stale.GPUHours,
				Cause: "the rates have changed since the pricing of " + table.Counted(stale.Runs, "run"),
				Remedy: "a running `sluice work` re-prices them (see `sluice status`); " +
					"or run `sluice replay --cluster " + extent.Cluster + "`",
			})
		}
	}
	return findings, nil
}

func mayBeStale(days []Day, change rates.Repricing) bool {
	return slices.ContainsFunc(days, func(day Day) bool {
		return uint64(day.OldestRevision) < change.Revision && int64(day.Day+1)*daySeconds > change.From
	})
}

// unfinishedUndos finds an undo that no worker has carried out yet, and rows that one has left behind.
func (a *Audit) unfinishedUndos(ctx context.Context) ([]Finding, error) {
	reversed := a.Book.ReversedSince(0)
	if len(reversed) == 0 {
		return nil, nil
	}
	progress, err := a.Ledger.Progress(ctx)
	if err != nil {
		return nil, err
	}
	if waiting := a.Book.ReversedSince(progress.Published); len(waiting) > 0 {
		return []Finding{{
			Fault: true, Cause: fmt.Sprintf("the undo that concerns change %d has not reached the ledger", waiting[0]),
			Remedy: "a running `sluice work` carries it out; `sluice status` shows how far it is",
		}}, nil
	}
	leftovers, err := query.Select[struct {
		Cluster string `ch:"name"`
		Runs    uint64 `ch:"runs"`
	}](ctx, a.Reader.Conn(), a.Extent.query(`
		SELECT CAST(cluster AS String) AS name, count() AS runs FROM runs
		WHERE `+within+` AND (change IN {undone:Array(UInt64)} OR merged_changes != '' AND
			hasAny(arrayMap(n -> toUInt64OrZero(n), splitByChar(',', merged_changes)), {undone:Array(UInt64)}))
		GROUP BY name ORDER BY name`,
		clickhouse.Named("undone", slices.DeleteFunc(reversed, func(n uint64) bool { return !a.Book.Undone(n) }))))
	var findings []Finding
	for _, left := range leftovers {
		findings = append(findings, Finding{
			Cluster: left.Cluster, Fault: true,
			Cause:  "an import that was undone still has " + table.Counted(left.Runs, "run"),
			Remedy: "run `sluice replay --cluster " + left.Cluster + "`",
		})
	}
	return findings, err
}

// staleRuns sums the runs that are priced by rates older than some.
type staleRuns struct {
	Runs     uint64  `ch:"runs"`
	GPUHours float64 `ch:"gpu_hours"`
}

// readStaleRuns sums the runs that start at starts[i] or later, for some i, and have a
// revision below revisions[i].
func readStaleRuns(ctx context.Context, r *report.Reader, e Extent, starts, revisions []uint32) (staleRuns, error) {
	rows, err := query.Select[staleRuns](ctx, r.Conn(), e.query(`
		SELECT count() AS runs, `+gpuHours+` AS gpu_hours FROM ledger
		WHERE `+within+` AND arrayExists((start, needed) -> start_time >= start AND revision < needed,
			{starts:Array(UInt32)}, {revisions:Array(UInt32)})`,
		clickhouse.Named("starts", starts), clickhouse.Named("revisions", revisions)))
	if err != nil {
		return staleRuns{}, err
	}
	return rows[0], nil
}
