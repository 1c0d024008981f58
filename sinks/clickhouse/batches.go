package clickhouse

import (
	"context"
	"fmt"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
)

// EachBatch visits all that the database has from the jobs stream, as batches of one item, each with the
// sequence of its message. A run that was put together from several reports gets that of one which is in
// the lost spans, if any is. The sequence is 0 for a row of format 1, a measurement and a priority.
func (l *Ledger) EachBatch(ctx context.Context, lost [][2]uint64, visit schemas.BatchVisitor) error {
	merged, err := l.mergedFrom(ctx, lost)
	if err != nil {
		return err
	}
	var months []schemas.RunFilter
	err = l.EachMonth(ctx, func(cluster string, first, last int64) {
		months = append(months, schemas.RunFilter{Cluster: cluster, From: first, To: last + 1})
	})
	if err != nil {
		return err
	}
	for _, month := range months {
		err := l.EachStored(ctx, month, func(report schemas.Report) error {
			run := schemas.ClusterRun{Cluster: month.Cluster, Key: report.Job.Key()}
			if sequence, found := merged[run]; found {
				report.Sequence = sequence
			}
			return visit(month.Cluster, report.Sequence, &schemas.Batch{Jobs: []*schemas.Job{report.Job}})
		})
		if err != nil {
			return err
		}
	}
	for _, each := range []func(context.Context, schemas.BatchVisitor) error{
		l.eachReject, l.eachScrape, l.eachMeasurement, l.eachPriority, l.eachOutage,
	} {
		if err := each(ctx, visit); err != nil {
			return err
		}
	}
	return nil
}

// mergedFrom returns, for each run that was put together from several reports, the last that is lost.
func (l *Ledger) mergedFrom(ctx context.Context, lost [][2]uint64) (map[schemas.ClusterRun]uint64, error) {
	merged := map[schemas.ClusterRun]uint64{}
	var run schemas.ClusterRun
	var sequences []uint64
	statement := "SELECT cluster, toInt64(submit_time), key_id, key_task, attempt, groupArray(toUInt64(sequence)) " +
		"FROM reports WHERE (" + runKey + ") GLOBAL IN (SELECT " + runKey + " FROM runs FINAL " +
		"WHERE report_hash = 0 AND sequence > 0) GROUP BY " + runKey
	targets := []any{&run.Cluster, &run.Key.Submit, &run.Key.ID, &run.Key.Task, &run.Key.Attempt, &sequences}
	return merged, l.eachRow(ctx, statement, targets, func() error {
		for _, sequence := range sequences {
			for _, span := range lost {
				if span[0] <= sequence && sequence <= span[1] {
					merged[run] = max(merged[run], sequence)
				}
			}
		}
		return nil
	})
}

// eachItem visits a table's rows. Its columns are scanned into the batch, which is reused.
func (l *Ledger) eachItem(
	ctx context.Context, columns, table string, targets []any, batch func() *schemas.Batch, visit schemas.BatchVisitor,
) error {
	var cluster string
	var sequence uint64
	statement := fmt.Sprintf("SELECT cluster, %s FROM %s FINAL", columns, table)
	return l.eachRow(ctx, statement, append([]any{&cluster, &sequence}, targets...), func() error {
		return visit(cluster, sequence, batch())
	})
}

func (l *Ledger) eachReject(ctx context.Context, visit schemas.BatchVisitor) error {
	var r schemas.Reject
	var record string
	const columns = "toUInt64(sequence), source, line, reason, record, key_id, key_task, neighbor_id"
	targets := []any{&r.Source, &r.Line, &r.Reason, &record, &r.KeyId, &r.KeyTask, &r.NeighborId}
	return l.eachItem(ctx, columns, "rejected_records", targets, func() *schemas.Batch {
		r.Record = []byte(record)
		return &schemas.Batch{Rejects: []*schemas.Reject{&r}}
	}, visit)
}

func (l *Ledger) eachScrape(ctx context.Context, visit schemas.BatchVisitor) error {
	var s schemas.Scrape
	const columns = "sequence, toInt64(at_ms), error, accounts, interval_seconds, backfill_left, " +
		"toInt64(covered_from), uncovered_seconds"
	targets := []any{
		&s.AtMs, &s.Error, &s.Accounts, &s.IntervalSeconds, &s.BackfillLeft, &s.CoveredFrom, &s.UncoveredSeconds,
	}
	return l.eachItem(ctx, columns, "scrape_marks", targets, func() *schemas.Batch {
		return &schemas.Batch{Scrape: &s}
	}, visit)
}

func (l *Ledger) eachPriority(ctx context.Context, visit schemas.BatchVisitor) error {
	var p schemas.Priority
	const columns = "toUInt64(0), job_id, toInt64(at), age, fair_share, partition, qos, total"
	targets := []any{&p.JobId, &p.At, &p.Age, &p.FairShare, &p.Partition, &p.Qos, &p.Total}
	return l.eachItem(ctx, columns, "priority_terms", targets, func() *schemas.Batch {
		return &schemas.Batch{Priorities: []*schemas.Priority{&p}}
	}, visit)
}

func (l *Ledger) eachMeasurement(ctx context.Context, visit schemas.BatchVisitor) error {
	var m schemas.Measurement
	statistics := []struct {
		name   string
		field  **schemas.Statistic
		values []float64 // the mean and the peak, or none
	}{
		{name: "gpu_utilization", field: &m.GpuUtilization}, {name: "sm_occupancy", field: &m.SmOccupancy},
		{name: "gpu_memory", field: &m.GpuMemory}, {name: "gpu_power", field: &m.GpuPower},
		{name: "cpu_utilization", field: &m.CpuUtilization}, {name: "memory_bytes", field: &m.MemoryBytes},
	}
	columns := []string{"toUInt64(0), toInt64(submit_time), key_id, key_task, attempt, toInt64(fetched_ms)",
		"toInt64(seen_until)"}
	targets := []any{&m.Submit, &m.KeyId, &m.KeyTask, &m.Attempt, &m.FetchedMs, &m.SeenUntil}
	for i, s := range statistics {
		const pair = "if(%[1]s IS NULL, [], [assumeNotNull(%[1]s), assumeNotNull(peak_%[1]s)])"
		columns, targets = append(columns, fmt.Sprintf(pair, s.name)), append(targets, &statistics[i].values)
	}
	return l.eachItem(ctx, strings.Join(columns, ", "), "measurements", targets, func() *schemas.Batch {
		for _, s := range statistics {
			if *s.field = nil; len(s.values) > 0 {
				*s.field = &schemas.Statistic{Mean: s.values[0], Peak: s.values[1]}
			}
		}
		return &schemas.Batch{Measurements: []*schemas.Measurement{&m}}
	}, visit)
}
