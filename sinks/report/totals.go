package report

import (
	"context"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/sluice-hpc/sluice/schemas"
)

// Tally sums the runs of one cluster that share their notes and GPU labels.
type Tally struct {
	Cluster  string `ch:"cluster"`
	NoteBits uint32 `ch:"note_bits_now"`
	GPUType  string `ch:"gpu_type"`
	Runs     uint64 `ch:"runs"`
	// These leave out what is unknown.
	GPUHours float64 `ch:"gpu_hours"`
	RGUHours float64 `ch:"rgu_hours"`
}

// Notes returns the runs' reason codes.
func (t Tally) Notes() schemas.Notes { return schemas.Notes(t.NoteBits) }

// Tallies sums the runs submitted in [from, to], in Unix seconds, of one cluster
// or, given "", of all.
func (r *Reader) Tallies(ctx context.Context, cluster string, from, to int64) ([]Tally, error) {
	return selectAll[Tally](ctx, r, Query{
		SQL: `SELECT cluster, current_notes AS note_bits_now, gpu_type, count() AS runs,
				ifNull(sum(toUInt64(gpus) * elapsed), 0) / 3600 AS gpu_hours, ifNull(sum(rgu * elapsed), 0) / 3600 AS rgu_hours
			FROM ledger
			WHERE ({cluster:String} = '' OR cluster = {cluster:String})
				AND submit_time BETWEEN toDateTime({from:UInt32}) AND toDateTime({to:UInt32})
			GROUP BY ALL ORDER BY ALL`,
		Args: []driver.NamedValue{clickhouse.Named("cluster", cluster), clickhouse.Named("from", from), clickhouse.Named("to", to)},
	})
}
