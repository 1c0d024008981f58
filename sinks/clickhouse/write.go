package clickhouse

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/sql"
)

// Write stores the rows that fill produces, and returns once they are on disk.
// After an error some may have been stored; writing them again does no harm.
// restates says that the ledger has other versions of the runs.
func (l *Ledger) Write(ctx context.Context, restates bool, fill func(schemas.RowWriter) error) error {
	w := &rowWriter{
		runs:         newInsert(ctx, l.conn, "runs"),
		rejects:      newInsert(ctx, l.conn, "rejected_records"),
		measurements: newInsert(ctx, l.conn, "measurements"),
		priorities:   newInsert(ctx, l.conn, "priority_terms"),
		scrapes:      newInsert(ctx, l.conn, "scrape_marks"),
		spans:        newInsert(ctx, l.conn, "file_spans"),
	}
	if restates {
		// Half of the server's work on an insert goes to proving its keys unique, so that
		// FINAL can pass over the part. A part that overlaps another gains nothing by it.
		w.runs.settings["optimize_on_insert"] = 0
	}
	err := fill(w)
	// Scrapes go last: one extends every open run, so the ends that it saw come first.
	for _, finish := range []func(error) error{w.runs.finish, w.rejects.finish, w.measurements.finish, w.priorities.finish, w.spans.finish, w.scrapes.finish} {
		err = finish(err)
	}
	return err
}

type rowWriter struct{ runs, rejects, measurements, priorities, scrapes, spans *insert }

func (w *rowWriter) Run(stamp schemas.Stamp, run *schemas.Run) { w.runs.putRun(stamp, run) }

func (w *rowWriter) FileSpan(stamp schemas.Stamp, since, until int64) {
	w.spans.putFileSpan(stamp, since, until)
}

func (w *rowWriter) Rest(stamp schemas.Stamp, batch *schemas.Batch) {
	for _, reject := range batch.Rejects {
		w.rejects.putReject(stamp, reject)
	}
	for _, measurement := range batch.Measurements {
		w.measurements.putMeasurement(stamp, measurement)
	}
	for _, priority := range batch.Priorities {
		w.priorities.putPriority(stamp, priority)
	}
	if batch.Scrape != nil {
		w.scrapes.putScrape(stamp, batch.Scrape)
	}
}

// Forget deletes a cluster's rows from before a revision of the rates.
func (l *Ledger) Forget(ctx context.Context, cluster string, before uint64) error {
	if err := schemas.CheckClusterName(cluster); err != nil {
		return err
	}
	var statements []string
	for _, table := range sql.EventTables {
		statements = append(statements, fmt.Sprintf(
			"ALTER TABLE %s DELETE WHERE cluster = '%s' AND revision < %d SETTINGS mutations_sync = 2", l.topology.Local(table), cluster, before))
	}
	if err := l.onEachServer(ctx, l.options.Auth.Database, statements...); err != nil {
		return fmt.Errorf("deleting the rows of %s: %w", cluster, err)
	}
	return nil
}

const repricingKind = "repricing"

// SaveProgress stores how far the database has followed the rates, together
// with the lookups that it vouches for.
func (l *Ledger) SaveProgress(ctx context.Context, progress schemas.Repricing, lookups []schemas.Lookup) error {
	encoded, err := json.Marshal([]schemas.Repricing{progress})
	if err != nil {
		return err
	}
	in := newInsert(ctx, l.conn, "lookups")
	for _, lookup := range append(lookups, schemas.Lookup{Kind: repricingKind, Version: progress.Step, Rows: encoded}) {
		in.text.put("kind", lookup.Kind)
		in.text.put("cluster", lookup.Cluster)
		in.u64.put("version", lookup.Version)
		in.text.put("rows", string(lookup.Rows))
		in.endRow()
	}
	return in.finish(nil)
}

// Progress returns what SaveProgress stored last; the zero value if nothing.
func (l *Ledger) Progress(ctx context.Context) (schemas.Repricing, error) {
	var encoded string
	var progress [1]schemas.Repricing
	err := l.conn.QueryRow(ctx, "SELECT argMax(rows, version) FROM lookups WHERE kind = '"+repricingKind+"'").Scan(&encoded)
	if err == nil && encoded != "" {
		err = json.Unmarshal([]byte(encoded), &progress)
	}
	if err != nil {
		return progress[0], fmt.Errorf("reading the progress of re-pricing: %w", err)
	}
	return progress[0], nil
}
