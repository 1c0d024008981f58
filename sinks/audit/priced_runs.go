package audit

import (
	"context"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// Priced is some runs of one account that claim the same resources under the
// same rates, with the figures that the ledger has for each.
type Priced struct {
	Account                     string
	Start                       uint32
	Format                      uint8
	Partition, Allocated, Nodes string
	ResourceIDs, StatedModel    string
	GPUsUnlisted                bool
	GPUs                        *uint32
	RGU, BilledGPUs, BilledRGU  *float64
	Runs, Seconds               uint64
}

// ReadClusters returns the clusters that have runs.
func ReadClusters(ctx context.Context, r *report.Reader) ([]string, error) {
	var clusters []string
	err := r.Conn().QueryRow(ctx, "SELECT arraySort(groupArray(CAST(cluster AS String))) FROM (SELECT DISTINCT cluster FROM runs)").Scan(&clusters)
	return clusters, err
}

// EachPriced visits the runs that start at steps[0] or later. Each group's Start
// is the last of the ascending steps that its runs start at or after.
func EachPriced(ctx context.Context, r *report.Reader, cluster string, steps []uint32, visit func(*Priced)) error {
	rows, err := query.Rows(ctx, r.Conn(), query.Query{
		SQL: `SELECT account, toUInt32(roundDown(toUInt32(start_time), {steps:Array(UInt32)})), format, partition, allocated, nodes,
				resource_ids, stated_model, gpus_unlisted, gpus, rgu, billed_gpus, billed_rgu, count(), sum(elapsed)
			FROM ledger
			WHERE cluster = {cluster:String} AND start_time >= toDateTime({from:UInt32}) AND reach >= toDateTime({from:UInt32})
			GROUP BY ALL`,
		Args: []driver.NamedValue{clickhouse.Named("cluster", cluster), clickhouse.Named("steps", steps), clickhouse.Named("from", steps[0])},
	})
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var p Priced
		if err := rows.Scan(&p.Account, &p.Start, &p.Format, &p.Partition, &p.Allocated, &p.Nodes, &p.ResourceIDs, &p.StatedModel,
			&p.GPUsUnlisted, &p.GPUs, &p.RGU, &p.BilledGPUs, &p.BilledRGU, &p.Runs, &p.Seconds); err != nil {
			return err
		}
		visit(&p)
	}
	return rows.Err()
}
