package audit

import (
	"context"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// billingSample is the runs of a partition that held and were billed the same.
type billingSample struct {
	Partition string `ch:"partition"`
	GPUType   string `ch:"gpu_type"`
	CPUs      uint32 `ch:"held_cpus"`
	MemMiB    uint64 `ch:"held_mem"`
	GPUs      uint32 `ch:"held_gpus"`
	Billing   uint64 `ch:"billed"`
	// Starts and Jobs have an entry for each run.
	Starts []uint32 `ch:"starts"`
	Jobs   []uint64 `ch:"jobs"`
}

// readBillingSamples returns the runs that show a cluster's weights. That leaves out
// runs with shared GPUs or several kinds of GPU, and those after a requeue, whose billing is
// their first run's.
func readBillingSamples(ctx context.Context, r *report.Reader, cluster string) ([]billingSample, error) {
	return query.Select[billingSample](ctx, r.Conn(), query.Query{
		SQL: `SELECT partition, gpu_type, assumeNotNull(cpus) AS held_cpus, ifNull(mem_mib, 0) AS held_mem,
				toUInt32(assumeNotNull(gpus)) AS held_gpus,
				assumeNotNull(billing) AS billed, groupArray(toUInt32(start_time)) AS starts, groupArray(key_id) AS jobs
			FROM ledger LEFT JOIN (
				SELECT key_id, key_task, user, min(submit_time) AS interrupted FROM ledger
				WHERE cluster = {cluster:String} AND start_time > 0 AND state IN ('REQUEUED', 'PREEMPTED', 'NODE_FAIL')
				GROUP BY ALL
			) AS first USING (key_id, key_task, user)
			WHERE cluster = {cluster:String} AND start_time > 0 AND (interrupted = 0 OR interrupted >= submit_time)
				AND billing IS NOT NULL AND cpus IS NOT NULL AND gpus IS NOT NULL AND position(gpu_type, ' + ') = 0
				AND NOT match(allocated, 'gres/(shard|mps)')
			GROUP BY ALL ORDER BY partition, gpu_type, held_cpus, held_mem, held_gpus, billed`,
		Args: []driver.NamedValue{clickhouse.Named("cluster", cluster)},
	})
}
