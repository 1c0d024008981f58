package audit

import (
	"context"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
)

func (a *Audit) checkCapacity(ctx context.Context) ([]Finding, error) {
	days, err := a.days()
	if err != nil {
		return nil, err
	}
	var seconds int64
	for _, series := range byCluster(days) {
		seconds += int64(len(series)) * daySeconds
	}
	// The history is cut into about this many slots: of a second if it is a day long, and of an hour if a decade.
	const slots = 100_000
	excesses, err := readExcesses(ctx, a.Reader, a.Extent, seconds/slots+1)
	var findings []Finding
	for _, e := range excesses {
		findings = append(findings, Finding{
			Cluster: e.Cluster, Fault: true, GPUHours: e.GPUHours, Runs: runsBetween(e.First.Unix(), e.First.Unix()),
			Cause: table.Prose.Sprintf("more GPUs were in use than the cluster has, first at %s, and up to %d of %d",
				table.Instant(e.First), e.InUse, e.Installed),
			Remedy: "if nodes were added, " + addSlurmConf(e.Cluster, e.First.Unix()) + ";\n" +
				"otherwise look for runs that were never closed, or were imported twice under different time zones",
		})
	}
	return findings, err
}

// excess is when a cluster had more GPUs in use than installed.
type excess struct {
	Cluster   string    `ch:"cluster"`
	First     time.Time `ch:"first"`
	InUse     int64     `ch:"peak"`
	Installed uint64    `ch:"installed_at_peak"`
	GPUHours  float64   `ch:"gpu_hours"`
}

// readExcesses compares GPUs in use with those installed, in slots of so many seconds.
// A run counts only in the slots that it fills, so every excess is real.
func readExcesses(ctx context.Context, r *report.Reader, e Extent, slotSeconds int64) ([]excess, error) {
	return query.Select[excess](ctx, r.Conn(), e.query(`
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
			SELECT cluster, at, sum(change) OVER ahead AS in_use,
				leadInFrame(at, 1, at) OVER (ahead ROWS BETWEEN CURRENT ROW AND 1 FOLLOWING) - at AS lasts
			FROM steps WINDOW ahead AS (PARTITION BY cluster ORDER BY at)
		)
		SELECT cluster, toDateTime(min(at), 'UTC') AS first, max(in_use) AS peak,
			argMax(installed, in_use) AS installed_at_peak,
			sum((in_use - toInt64(installed)) * lasts) / 3600 AS gpu_hours
		FROM levels ASOF JOIN (
			SELECT cluster, toUInt32(since) AS at, sum(gpus) AS installed FROM capacity GROUP BY ALL
		) AS sizes USING (cluster, at)
		WHERE installed > 0 AND in_use > installed
		GROUP BY cluster ORDER BY cluster`, clickhouse.Named("slot", slotSeconds)))
}
