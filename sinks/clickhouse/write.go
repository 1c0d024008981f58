package clickhouse

import (
	"context"

	"github.com/sluice-hpc/sluice/schemas"
)

// Write stores the rows that fill produces, and returns once they are on disk.
// After an error some may have been stored; writing them again does no harm.
// restates says that the ledger has other versions of the runs.
func (l *Ledger) Write(ctx context.Context, restates bool, fill func(schemas.RowWriter) error) error {
	w := &rowWriter{
		index:        newInsert(ctx, l.conn, "reports"),
		runs:         newInsert(ctx, l.conn, "runs"),
		rejects:      newInsert(ctx, l.conn, "rejected_records"),
		measurements: newInsert(ctx, l.conn, "measurements"),
		priorities:   newInsert(ctx, l.conn, "priority_terms"),
		spans:        newInsert(ctx, l.conn, "file_spans"),
		scrapes:      newInsert(ctx, l.conn, "scrape_marks"),
	}
	// Half of the server's work on an insert goes to proving its keys unique, so that FINAL can pass over the part.
	// The index is never read with FINAL, and a part of runs that overlaps another gains nothing by it.
	w.index.settings["optimize_on_insert"] = 0
	if restates {
		w.runs.settings["optimize_on_insert"] = 0
	}
	err := fill(w)
	// The index goes first: once a merge has dropped a losing row, an undo finds its report only there.
	// Scrapes go last: one extends every open run, so the ends that it saw come first.
	for _, in := range []*insert{w.index, w.runs, w.rejects, w.measurements, w.priorities, w.spans, w.scrapes} {
		err = in.finish(err)
	}
	return err
}

type rowWriter struct{ index, runs, rejects, measurements, priorities, spans, scrapes *insert }

func (w *rowWriter) Index(stamp *schemas.Stamp, key schemas.RunKey, entry schemas.IndexEntry) {
	w.index.putIndexEntry(stamp, key, entry)
}

func (w *rowWriter) Run(stamp *schemas.Stamp, run *schemas.Run) { w.runs.putRun(stamp, run) }

func (w *rowWriter) FileSpan(stamp *schemas.Stamp, since, until int64) {
	w.spans.putFileSpan(stamp, since, until)
}

func (w *rowWriter) Rest(stamp *schemas.Stamp, batch *schemas.Batch) {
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
