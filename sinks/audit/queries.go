package audit

import (
	"context"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// RejectCount sums a cluster's rejects.
type RejectCount struct {
	Cluster string    `ch:"cluster"`
	Records uint64    `ch:"records"`
	Last    time.Time `ch:"last"`
	// Example is where the last one was, and why it was rejected.
	Example string `ch:"example"`
}

// ReadRejectCounts returns the count of each cluster that has rejects.
func ReadRejectCounts(ctx context.Context, r *report.Reader) ([]RejectCount, error) {
	return query.Select[RejectCount](ctx, r.Conn(), query.Query{SQL: `
		SELECT CAST(cluster AS String) AS cluster, count() AS records, max(received) AS last,
			argMax(concat(source, ':', toString(line), ': ', reason), received) AS example
		FROM rejects GROUP BY ALL ORDER BY cluster`})
}

// Day sums the runs that started in one partition on one day of UTC.
type Day struct {
	Cluster   string `ch:"cluster"`
	Partition string `ch:"partition"`
	// Day counts from 1970.
	Day  uint32 `ch:"day"`
	Runs uint64 `ch:"runs"`
	// Audited runs had their billing worked out again.
	Audited  uint64  `ch:"audited"`
	GPUHours float64 `ch:"gpu_hours"`
	// OldestRevision is the earliest rates that any of them is priced by.
	OldestRevision uint32 `ch:"oldest_revision"`
}

// ReadDays returns the days on which runs started, by cluster and day.
func ReadDays(ctx context.Context, r *report.Reader, e Extent) ([]Day, error) {
	return query.Select[Day](ctx, r.Conn(), e.query(`
		SELECT cluster, partition, toUInt32(intDiv(toUInt32(start_time), 86400)) AS day, count() AS runs,
			countIf(billed_by != '') AS audited, `+gpuHours+` AS gpu_hours, min(revision) AS oldest_revision
		FROM ledger WHERE start_time > 0 AND `+within+`
		GROUP BY ALL ORDER BY cluster, day, partition`))
}

// Mismatches sums the runs of one partition and day whose billing is unexplained.
type Mismatches struct {
	Cluster   string    `ch:"cluster"`
	Partition string    `ch:"partition"`
	Day       uint32    `ch:"day"`
	Runs      uint64    `ch:"runs"`
	GPUHours  float64   `ch:"hours"`
	First     time.Time `ch:"first"`
	Last      time.Time `ch:"last"`
	FirstJob  uint64    `ch:"first_job"`
}

// ReadMismatches returns the days with unexplained billing, by cluster, partition and day.
func ReadMismatches(ctx context.Context, r *report.Reader, e Extent) ([]Mismatches, error) {
	return query.Select[Mismatches](ctx, r.Conn(), e.query(`
		SELECT cluster, partition, toUInt32(intDiv(toUInt32(start_time), 86400)) AS day, count() AS runs, ifNull(sum(gpu_hours), 0) AS hours,
			min(start_time) AS first, max(start_time) AS last, argMin(job_id, start_time) AS first_job
		FROM billing_mismatches WHERE cause = 'unexplained' AND `+within+`
		GROUP BY ALL ORDER BY cluster, partition, day`))
}

// Stale sums the runs that are priced by rates older than some.
type Stale struct {
	Runs     uint64  `ch:"runs"`
	GPUHours float64 `ch:"gpu_hours"`
}

// ReadStaleRuns sums the runs that start at starts[i] or later, for some i, and have a
// revision below revisions[i].
func ReadStaleRuns(ctx context.Context, r *report.Reader, e Extent, starts, revisions []uint32) (Stale, error) {
	rows, err := query.Select[Stale](ctx, r.Conn(), e.query(`
		SELECT count() AS runs, `+gpuHours+` AS gpu_hours FROM ledger
		WHERE `+within+` AND arrayExists((start, needed) -> start_time >= start AND revision < needed, {starts:Array(UInt32)}, {revisions:Array(UInt32)})`,
		clickhouse.Named("starts", starts), clickhouse.Named("revisions", revisions)))
	if err != nil {
		return Stale{}, err
	}
	return rows[0], nil
}

// Excess is when a cluster had more GPUs in use than installed.
type Excess struct {
	Cluster   string    `ch:"cluster"`
	First     time.Time `ch:"first"`
	InUse     int64     `ch:"peak"`
	Installed uint64    `ch:"installed_at_peak"`
	GPUHours  float64   `ch:"gpu_hours"`
}

// ReadExcesses compares GPUs in use with those installed, in slots of so many seconds.
// A run counts only in the slots that it fills, so every excess is real.
func ReadExcesses(ctx context.Context, r *report.Reader, e Extent, slotSeconds int64) ([]Excess, error) {
	return query.Select[Excess](ctx, r.Conn(), e.query(`
		WITH {slot:UInt32} AS slot,
		steps AS (
			SELECT CAST(cluster AS String) AS cluster, step.1 AS at, sum(step.2) AS change
			FROM (
				SELECT cluster, toUInt32(intDiv(toUInt32(start_time) + slot - 1, slot) * slot) AS first,
					toUInt32(intDiv(toUInt32(until), slot) * slot) AS last, toInt64(assumeNotNull(gpus)) AS held
				FROM ledger WHERE gpus > 0 AND suspended = 0 AND first < last AND `+within+`
			) ARRAY JOIN [(first, held), (last, -held)] AS step
			GROUP BY ALL
		),
		levels AS (
			SELECT cluster, at, sum(change) OVER ahead AS in_use, leadInFrame(at, 1, at) OVER (ahead ROWS BETWEEN CURRENT ROW AND 1 FOLLOWING) - at AS lasts
			FROM steps WINDOW ahead AS (PARTITION BY cluster ORDER BY at)
		)
		SELECT cluster, toDateTime(min(at), 'UTC') AS first, max(in_use) AS peak, argMax(installed, in_use) AS installed_at_peak,
			sum((in_use - toInt64(installed)) * lasts) / 3600 AS gpu_hours
		FROM levels ASOF JOIN (
			SELECT cluster, toUInt32(since) AS at, sum(gpus) AS installed FROM capacity GROUP BY ALL
		) AS sizes USING (cluster, at)
		WHERE installed > 0 AND in_use > installed
		GROUP BY cluster ORDER BY cluster`, clickhouse.Named("slot", slotSeconds)))
}
