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

// StoredRun is a run as the ledger has it, with all that its price depends on.
type StoredRun struct {
	KeyID   uint64 `ch:"key_id"`
	KeyTask int64  `ch:"key_task"`
	Attempt uint32 `ch:"attempt"`

	JobID   uint64 `ch:"shown_id"`
	ArrayID uint64 `ch:"array_id"`
	// Task is schemas.NoTask for a range of tasks too.
	Task    int64  `ch:"single_task"`
	Name    string `ch:"name"`
	User    string `ch:"user"`
	Account string `ch:"account"`
	State   string `ch:"state"`
	QOS     string `ch:"qos"`

	Submit time.Time `ch:"submit_time"`
	// Start is in Unix seconds, and 0 if the run never started.
	Start        uint32    `ch:"start"`
	Until        time.Time `ch:"until"`
	Ended        bool      `ch:"ended"`
	Elapsed      uint32    `ch:"elapsed"`
	Suspended    uint32    `ch:"suspended"`
	StartShift   int64     `ch:"start_shift"`
	ElapsedShift int64     `ch:"elapsed_shift"`

	Traits       uint32 `ch:"traits"`
	Partition    string `ch:"partition"`
	Nodes        string `ch:"nodes"`
	Allocated    string `ch:"allocated"`
	Requested    string `ch:"requested"`
	ResourceIDs  string `ch:"resource_ids"`
	StatedModel  string `ch:"stated_model"`
	GPUsUnlisted bool   `ch:"gpus_unlisted"`

	Billing    *uint64  `ch:"billing"`
	GPUs       *float64 `ch:"gpus"`
	RGU        *float64 `ch:"rgu"`
	BilledGPUs *float64 `ch:"billed_gpus"`
	NoteBits   uint32   `ch:"current_notes"`
}

// Key identifies the run within its cluster.
func (r StoredRun) Key() schemas.RunKey {
	return schemas.RunKey{Submit: r.Submit.Unix(), ID: r.KeyID, Task: r.KeyTask, Attempt: r.Attempt}
}

// pricedJob returns a job that has all that the run's price depends on.
func (r StoredRun) pricedJob() *schemas.Job {
	return &schemas.Job{
		StatedTraits: r.Traits, Submit: r.Submit.Unix(), Start: int64(r.Start), Elapsed: int64(min(r.Start, 1)),
		Partition: r.Partition, Nodes: r.Nodes, Allocated: r.Allocated, Requested: r.Requested,
		ResourceIds: r.ResourceIDs, GpuModel: r.StatedModel, GpusUnlisted: r.GPUsUnlisted,
	}
}

// MostStoredRuns is how many runs ReadStoredRuns returns at most.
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
		SQL: `SELECT if(job_id = 0, key_id, job_id) AS shown_id, array_id,
				if(range_tasks > 0, -1, task) AS single_task, name, user, account, state,
				submit_time, toUInt32(start_time) AS start, until, ended, elapsed, suspended,
				start_shift, elapsed_shift,
				key_id, key_task, attempt, traits, partition, qos, nodes,
				allocated, requested, resource_ids, stated_model, gpus_unlisted,
				billing, gpus, rgu, billed_gpus, current_notes
			FROM ledger
			WHERE cluster = {cluster:String} AND (` + which + `)
				AND (submit_time, key_id) GLOBAL IN (
					SELECT submit_time, key_id FROM runs WHERE cluster = {cluster:String} AND (` + which + `))
			ORDER BY submit_time, key_task, attempt LIMIT {most:UInt32}`,
		Args: []driver.NamedValue{
			clickhouse.Named("cluster", cluster), clickhouse.Named("id", id), clickhouse.Named("task", task),
			clickhouse.Named("most", MostStoredRuns),
		},
	})
}
