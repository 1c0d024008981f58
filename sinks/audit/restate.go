package audit

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// RestatementTable lists, by account, the runs that a change alters and their hours before and after.
func RestatementTable(restatement convert.Restatement) *table.Table {
	var rows [][]table.Cell
	priced := false
	for _, r := range restatement {
		priced = priced || r.Before.Priced || r.After.Priced
	}
	for _, account := range slices.SortedFunc(maps.Keys(restatement), func(a, b convert.Account) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Name, b.Name))
	}) {
		r := restatement[account]
		row := []table.Cell{table.Text(account.Cluster), table.Text(account.Name), table.Count(r.Runs)}
		for _, hours := range []float64{
			r.Before.RGU, r.After.RGU, r.Before.BilledRGU, r.After.BilledRGU, r.Before.UnknownGPU, r.After.UnknownGPU,
			r.Before.GPU, r.After.GPU, r.Before.ScaledCPU, r.After.ScaledCPU,
		} {
			row = append(row, table.Number(hours))
		}
		if priced {
			row = append(row, costOf(r.Before), costOf(r.After),
				table.Number(r.Before.Unpriced), table.Number(r.After.Unpriced))
		}
		rows = append(rows, row)
	}
	totals := beforeAndAfter("rgu_hours", "billed_rgu_hours", "unknown_gpu_hours", "gpu_hours", "scaled_cpu_hours")
	if priced {
		totals = append(totals, beforeAndAfter("cost", "unpriced_job_hours")...)
	}
	return table.Of(append([]string{"cluster", "account", "runs"}, totals...), rows)
}

// costOf is NULL where no run could be priced.
func costOf(hours convert.Hours) table.Cell {
	if !hours.Priced && hours.Unpriced > 0 {
		return table.Cell{}
	}
	return table.Number(hours.Cost)
}

func beforeAndAfter(names ...string) (columns []string) {
	for _, name := range names {
		columns = append(columns, name+"_before", name+"_after")
	}
	return columns
}

// restate prices the stored runs within a reach by a book that is not yet published, and sums those whose figures would
// change.
func restate(ctx context.Context, r *report.Reader, book *rates.Book, reach rates.Reach) (convert.Restatement, error) {
	clusters, err := readClusters(ctx, r)
	restatement := convert.Restatement{}
	for _, cluster := range clusters {
		if from := reach.From(cluster); err == nil && from < schemas.LatestTime {
			err = restateCluster(ctx, r, book, cluster, from, restatement)
		}
	}
	return restatement, err
}

// restateCluster reads the runs in groups that hold the same resources under the same rates, and prices each once.
func restateCluster(
	ctx context.Context, r *report.Reader, book *rates.Book, cluster string, from int64, into convert.Restatement,
) error {
	steps := []uint32{uint32(max(from, 1))} // a start of 0 means that the run never started
	boundaries := book.Prices.Boundaries()
	for _, epoch := range book.Cluster(cluster).Epochs() {
		boundaries = append(boundaries, epoch.Since)
	}
	slices.Sort(boundaries)
	for _, boundary := range slices.Compact(boundaries) {
		if boundary > int64(steps[0]) {
			steps = append(steps, uint32(boundary))
		}
	}
	rows, err := query.Rows(ctx, r.Conn(), query.Query{
		SQL: `SELECT account, toInt64(roundDown(toUInt32(start_time), {steps:Array(UInt32)})), nodes, traits, partition,
				allocated, resource_ids, stated_model, gpus_unlisted, qos, state, hourly_cost,
				cpus, gpus, gpu_model, rgu, billed_gpus, billed_rgu, scaling, count(), sum(elapsed)
			FROM ledger
			WHERE cluster = {cluster:String} AND start_time >= toDateTime({from:UInt32})
				AND reach >= toDateTime({from:UInt32})
			GROUP BY ALL`,
		Args: []driver.NamedValue{
			clickhouse.Named("cluster", cluster), clickhouse.Named("steps", steps), clickhouse.Named("from", steps[0]),
		},
	})
	if err != nil {
		return err
	}
	defer rows.Close()
	converter := convert.New(book)
	for rows.Next() {
		var account, nodes, qos, state string
		var oldCost *float64
		var start int64
		var held convert.Resources
		var old schemas.Figures
		var runs, seconds uint64
		if err := rows.Scan(&account, &start, &nodes, (*uint32)(&held.Traits), &held.Partition,
			&held.Allocated, &held.ResourceIDs, &held.GPUModel, &held.GPUsUnlisted, &qos, &state, &oldCost,
			&old.CPUs, &old.GPUs, &old.GPUModel, &old.RGU, &old.BilledGPUs, &old.BilledRGU, &old.Scaling, &runs,
			&seconds,
		); err != nil {
			return err
		}
		figures, _ := converter.Figures(cluster, start, nodes, held)
		run := site.Conditions{Cluster: cluster, Partition: held.Partition, QOS: qos, Account: account, State: state}
		if cost := converter.Costs.Of(run, start, figures).Stored; !sameFigures(&old, figures) || !same(oldCost, cost) {
			entry := into.Of(cluster, account)
			entry.Runs += runs
			entry.Before.Add(&old, oldCost, seconds)
			entry.After.Add(figures, cost, seconds)
		}
	}
	return rows.Err()
}

func sameFigures(a, b *schemas.Figures) bool {
	return same(a.CPUs, b.CPUs) && same(a.GPUs, b.GPUs) && a.GPUModel == b.GPUModel && same(a.RGU, b.RGU) &&
		same(a.BilledGPUs, b.BilledGPUs) && a.Scaling == b.Scaling
}

func same[T uint32 | uint64 | float64](a, b *T) bool {
	return a == b || a != nil && b != nil && *a == *b
}

// DryRun shows what a change of some kind would restate, given the books before and after it.
func DryRun(ctx context.Context, r *report.Reader, kind string, before, after *rates.Book) (*table.Table, error) {
	switch kind {
	case schemas.KindPeopleLoad, schemas.KindPeopleSync:
		return restatePeople(ctx, r, before, after)
	case schemas.KindAwardsLoad:
		return restateAwards(ctx, r, before, after)
	}
	restatement, err := restate(ctx, r, after, after.ReachSince(before.Revision))
	return RestatementTable(restatement), err
}
