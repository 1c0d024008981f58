package audit

import (
	"context"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// Explanation says why one run's figures are what they are.
type Explanation struct {
	User, Account string
	Title         string
	Sections      []Section
}

// Section is one step of an explanation.
type Section struct {
	Title string
	Lines []Line
}

// Line is one fact or one piece of arithmetic.
type Line struct{ Label, Value string }

// StoredRun is a run as the ledger has it, with all that its price depends on.
type StoredRun struct {
	JobID   uint64 `ch:"shown_id"`
	ArrayID uint64 `ch:"array_id"`
	Task    int64  `ch:"task"`
	Name    string `ch:"name"`
	User    string `ch:"user"`
	Account string `ch:"account"`
	State   string `ch:"state"`

	Submit time.Time `ch:"submit_time"`
	// Start is in Unix seconds, and 0 if the run never started.
	Start        uint32    `ch:"start"`
	Until        time.Time `ch:"until"`
	Ended        bool      `ch:"ended"`
	Elapsed      uint32    `ch:"elapsed"`
	Suspended    uint32    `ch:"suspended"`
	StartShift   int64     `ch:"start_shift"`
	ElapsedShift int64     `ch:"elapsed_shift"`

	Format       uint8  `ch:"format"`
	Partition    string `ch:"partition"`
	Nodes        string `ch:"nodes"`
	Allocated    string `ch:"allocated"`
	Requested    string `ch:"requested"`
	ResourceIDs  string `ch:"resource_ids"`
	StatedModel  string `ch:"stated_model"`
	GPUsUnlisted bool   `ch:"gpus_unlisted"`

	Billing    *uint64  `ch:"billing"`
	GPUs       *uint32  `ch:"gpus"`
	RGU        *float64 `ch:"rgu"`
	BilledGPUs *float64 `ch:"billed_gpus"`
	NoteBits   uint32   `ch:"current_notes"`
}

// MostStoredRuns is how many runs StoredRuns returns at most.
const MostStoredRuns = 200

// ReadStoredRuns returns the runs of a job, oldest first. With a task of 0 or more, id
// is the array's.
func ReadStoredRuns(ctx context.Context, r *report.Reader, cluster string, id uint64, task int64) ([]StoredRun, error) {
	which := "job_id = {id:UInt64} OR job_id = 0 AND key_id = {id:UInt64}"
	if task >= 0 {
		which = "array_id = {id:UInt64} AND task = {task:Int64}"
	}
	// The inner query finds the job by the skip indexes. The outer one then reads
	// every column, but only where the primary key points.
	return query.Select[StoredRun](ctx, r.Conn(), query.Query{
		SQL: `SELECT if(job_id = 0, key_id, job_id) AS shown_id, array_id, task, name, user, account, state, submit_time,
				toUInt32(start_time) AS start, until, ended, elapsed, suspended, start_shift, elapsed_shift, format, partition, nodes,
				allocated, requested, resource_ids, stated_model, gpus_unlisted, billing, gpus, rgu, billed_gpus, current_notes
			FROM ledger
			WHERE cluster = {cluster:String} AND (` + which + `)
				AND (submit_time, key_id) GLOBAL IN (SELECT submit_time, key_id FROM runs WHERE cluster = {cluster:String} AND (` + which + `))
			ORDER BY submit_time, key_task, attempt LIMIT {most:UInt32}`,
		Args: []driver.NamedValue{
			clickhouse.Named("cluster", cluster), clickhouse.Named("id", id), clickhouse.Named("task", task), clickhouse.Named("most", MostStoredRuns),
		},
	})
}

// BillingSample is the runs of a partition that held and were billed the same.
type BillingSample struct {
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

// ReadBillingSamples returns the runs that show a cluster's weights. That leaves out
// runs with several kinds of GPU, and those after a requeue, whose billing is
// their first run's.
func ReadBillingSamples(ctx context.Context, r *report.Reader, cluster string) ([]BillingSample, error) {
	return query.Select[BillingSample](ctx, r.Conn(), query.Query{
		SQL: `SELECT partition, gpu_type, assumeNotNull(cpus) AS held_cpus, ifNull(mem_mib, 0) AS held_mem, assumeNotNull(gpus) AS held_gpus,
				assumeNotNull(billing) AS billed, groupArray(toUInt32(start_time)) AS starts, groupArray(key_id) AS jobs
			FROM ledger LEFT JOIN (
				SELECT key_id, key_task, user, min(submit_time) AS interrupted FROM ledger
				WHERE cluster = {cluster:String} AND start_time > 0 AND state IN ('REQUEUED', 'PREEMPTED', 'NODE_FAIL') GROUP BY ALL
			) AS first USING (key_id, key_task, user)
			WHERE cluster = {cluster:String} AND start_time > 0 AND (interrupted = 0 OR interrupted >= submit_time)
				AND billing IS NOT NULL AND cpus IS NOT NULL AND gpus IS NOT NULL AND position(gpu_type, ' + ') = 0
			GROUP BY ALL ORDER BY partition, gpu_type, held_cpus, held_mem, held_gpus, billed`,
		Args: []driver.NamedValue{clickhouse.Named("cluster", cluster)},
	})
}

// Outcome is what a run's usage depends on.
type Outcome struct {
	Key              schemas.RunKey
	State, Allocated string
	Ended            bool
	// Start and Until are in Unix seconds.
	Start, Until int64
	GPUHours     float64
}

// EachOutcome visits the runs of a cluster that reach into [from, to).
func EachOutcome(ctx context.Context, r *report.Reader, cluster string, from, to int64, visit func(Outcome)) error {
	rows, err := query.Rows(ctx, r.Conn(), Extent{cluster, from, to}.query(`
		SELECT toInt64(submit_time), key_id, key_task, attempt, state, allocated, ended, toInt64(start_time), toInt64(until),
			ifNull(toUInt64(gpus) * elapsed, 0) / 3600
		FROM ledger WHERE cluster = {cluster:String} AND reach >= toDateTime({from:UInt32}) AND submit_time < toDateTime({to:UInt32})`))
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var o Outcome
		if err := rows.Scan(&o.Key.Submit, &o.Key.ID, &o.Key.Task, &o.Key.Attempt, &o.State, &o.Allocated, &o.Ended, &o.Start, &o.Until, &o.GPUHours); err != nil {
			return err
		}
		visit(o)
	}
	return rows.Err()
}
