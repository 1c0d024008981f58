package clickhouse

import (
	"context"
	"fmt"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
)

// EachMonth calls visit with the first and the last submit time of each cluster's runs in each month.
func (l *Ledger) EachMonth(ctx context.Context, visit func(cluster string, first, last int64)) error {
	return l.eachExtent(ctx, "runs GROUP BY cluster, toYYYYMM(submit_time)", visit)
}

func (l *Ledger) eachExtent(ctx context.Context, from string, visit func(cluster string, first, last int64)) error {
	var cluster string
	var first, last int64
	return l.eachRow(ctx, "SELECT cluster, toInt64(min(submit_time)), toInt64(max(submit_time)) FROM "+from,
		[]any{&cluster, &first, &last}, func() error { visit(cluster, first, last); return nil })
}

// EachStoredKey visits the runs that a filter picks. It costs far less than EachStored.
func (l *Ledger) EachStoredKey(ctx context.Context, filter schemas.RunFilter, visit func(schemas.StoredKey)) error {
	ctx, condition, err := filtered(ctx, filter)
	if err != nil {
		return err
	}
	var stored schemas.StoredKey
	key := &stored.Key
	return l.eachRow(ctx, `
		SELECT toInt64(submit_time), key_id, key_task, attempt, toUInt64(change), report_hash
		FROM runs FINAL WHERE `+condition,
		[]any{&key.Submit, &key.ID, &key.Task, &key.Attempt, &stored.Change, &stored.Hash},
		func() error { visit(stored); return nil })
}

// EachStored visits what stands for each run that a filter picks, in the form of a report. Converting that report gives
// the same row. The visitor may keep it.
func (l *Ledger) EachStored(ctx context.Context, filter schemas.RunFilter, visit func(schemas.Report) error) error {
	ctx, condition, err := filtered(ctx, filter)
	if err != nil {
		return err
	}
	var job schemas.Job
	var envelope schemas.Envelope
	var keyID uint64
	var consumption storedConsumption
	// A range's first task, and the time of a scrape, are kept only in the version, whose layout convert gives.
	const (
		firstTask = "if(range_tasks = 0, NULL, toUInt32(bitAnd(bitShiftRight(version, 64), 0x3FFFF)))"
		scrapedMs = "toInt64(if(vanished OR reach > proven_until, " +
			"bitAnd(bitShiftRight(version, 83), 0x3FFFFFFFFFF), 0))"
		counted = "if(start_time = 0, 0, greatest(0, toInt64(proven_until) - toInt64(start_time) - suspended))"
	)
	columns := []struct {
		sql    string
		target any
	}{
		{"toUInt64(sequence)", &envelope.Sequence}, {"toUInt64(change)", &envelope.Change}, {"key_id", &keyID},
		{"toInt32(format)", (*int32)(&job.Format)}, {"traits", &job.StatedTraits}, {"job_id", &job.JobId},
		{"array_id", &job.ArrayId}, {"if(task < 0, NULL, toUInt32(task))", &job.Task}, {"attempt", &job.Attempt},
		{"het_id", &job.HetId}, {"resubmit_of", &job.ResubmitOf}, {firstTask, &job.FirstTask},
		{fmt.Sprintf("if(bitAnd(note_bits, %d) = 0, range_tasks, 0)", schemas.NoteTasksUnknown), &job.TaskCount},
		{"vanished", &job.Vanished}, {scrapedMs, &job.ScrapedMs},
		{"toInt64(submit_time)", &job.Submit}, {"toInt64(eligible_time)", &job.Eligible},
		{"toInt64(start_time) + start_shift", &job.Start}, {"toInt64(proven_until) * ended", &job.End},
		{counted + " + elapsed_shift", &job.Elapsed}, {"toInt64(suspended)", &job.Suspended},
		{"toInt64(time_limit)", &job.TimeLimit}, {"repeated_seconds", &job.RepeatedSeconds},
		{"toInt32(start_edge)", (*int32)(&job.StartEdge)}, {"toInt32(end_edge)", (*int32)(&job.EndEdge)},
		{"state", &job.State}, {"user", &job.User}, {"`group`", &job.Group}, {"account", &job.Account},
		{"partition", &job.Partition}, {"qos", &job.Qos}, {"allocated", &job.Allocated}, {"requested", &job.Requested},
		{"nodes", &job.Nodes}, {"resource_ids", &job.ResourceIds}, {"stated_model", &job.GpuModel},
		{"gpus_unlisted", &job.GpusUnlisted}, {"exit_code", &job.ExitCode}, {"signal", &job.Signal},
		{"reason", &job.Reason}, {"backfilled", &job.Backfilled}, {"priority", &job.Priority},
		{"cpu_seconds", &job.CpuSeconds}, {"name", &job.Name}, {"comment", &job.Comment}, {"work_dir", &job.WorkDir},
		{"command", &job.Command}, {"wckey", &job.Wckey}, {"reservation", &job.Reservation},
		{consumptionCounts, &consumption.counts}, {consumptionReadings, &consumption.readings},
		{fmt.Sprintf("toBool(bitAnd(note_bits, %d) != 0)", schemas.NoteTextAmbiguous), &job.TextAmbiguous},
	}
	expressions, targets := make([]string, len(columns)), make([]any, len(columns))
	for i, column := range columns {
		expressions[i], targets[i] = column.sql, column.target
	}
	statement := "SELECT " + strings.Join(expressions, ", ") + " FROM runs FINAL WHERE " + condition
	return l.eachRow(ctx, statement, targets, func() error {
		if job.HetId != 0 {
			job.HetOffset = uint32(keyID - job.HetId)
		}
		job.Consumption = consumption.message()
		envelope.Cluster, envelope.FormatVersion = filter.Cluster, schemas.FormatVersion
		report := schemas.Report{Job: job.Clone(), Envelope: envelope}
		job = schemas.Job{} // the driver leaves a pointer alone for NULL
		return visit(report)
	})
}
