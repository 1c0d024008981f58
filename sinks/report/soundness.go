package report

import (
	"context"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// Finding is something that a check saw.
type Finding struct {
	Check string
	// Cluster is empty if it concerns the whole site.
	Cluster string
	// Fault is false for a notice, which does not fail the check.
	Fault bool
	Cause string
	// GPUHours is the size of what is affected; 0 if it has none or it cannot be told.
	GPUHours float64
	// Remedy may have several lines.
	Remedy string
}

// FindingsTable lays findings out as rows.
func FindingsTable(findings []Finding) *Table {
	var rows [][]Cell
	for _, f := range findings {
		level := "notice"
		if f.Fault {
			level = "fault"
		}
		rows = append(rows, []Cell{Text(level), Text(f.Check), Text(f.Cluster), Text(f.Cause), Number(f.GPUHours), Text(f.Remedy)})
	}
	return TableOf([]string{"level", "check", "cluster", "cause", "gpu_hours", "remedy"}, rows)
}

// Scrapes is the last attempts to scrape a cluster. A time of 0 means "never".
type Scrapes struct {
	Cluster         string `ch:"cluster"`
	SucceededMs     uint64 `ch:"succeeded_ms"`
	FailedMs        uint64 `ch:"failed_ms"`
	Error           string `ch:"last_error"`
	IntervalSeconds uint32 `ch:"every"`
	BackfillLeft    int64  `ch:"backfill"`
}

// Failing reports whether the last attempt failed.
func (s Scrapes) Failing() bool { return s.FailedMs > s.SucceededMs }

// Scrapes returns the state of each cluster that was ever scraped.
func (r *Reader) Scrapes(ctx context.Context) ([]Scrapes, error) {
	return selectAll[Scrapes](ctx, r, Query{SQL: `
		SELECT cluster, maxIf(at_ms, succeeded) AS succeeded_ms, maxIf(at_ms, NOT succeeded) AS failed_ms,
			argMaxIf(error, at_ms, NOT succeeded) AS last_error, argMax(interval_seconds, at_ms) AS every,
			argMaxIf(backfill_left, at_ms, succeeded) AS backfill
		FROM scrapes GROUP BY cluster ORDER BY cluster`})
}

// RejectCount sums a cluster's rejects.
type RejectCount struct {
	Cluster string    `ch:"cluster"`
	Records uint64    `ch:"records"`
	Last    time.Time `ch:"last"`
	// Example is where the last one was, and why it was rejected.
	Example string `ch:"example"`
}

// RejectCounts returns the count of each cluster that has rejects.
func (r *Reader) RejectCounts(ctx context.Context) ([]RejectCount, error) {
	return selectAll[RejectCount](ctx, r, Query{SQL: `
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

// Days returns the days on which runs started, by cluster and day.
func (r *Reader) Days(ctx context.Context, e Extent) ([]Day, error) {
	return selectAll[Day](ctx, r, e.query(`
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

// Mismatches returns the days with unexplained billing, by cluster, partition and day.
func (r *Reader) Mismatches(ctx context.Context, e Extent) ([]Mismatches, error) {
	return selectAll[Mismatches](ctx, r, e.query(`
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

// StaleRuns sums the runs that start at starts[i] or later, for some i, and have a
// revision below revisions[i].
func (r *Reader) StaleRuns(ctx context.Context, e Extent, starts, revisions []uint32) (Stale, error) {
	rows, err := selectAll[Stale](ctx, r, e.query(`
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

// Excesses compares GPUs in use with those installed, in slots of so many seconds.
// A run counts only in the slots that it fills, so every excess is real.
func (r *Reader) Excesses(ctx context.Context, e Extent, slotSeconds int64) ([]Excess, error) {
	return selectAll[Excess](ctx, r, e.query(`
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
