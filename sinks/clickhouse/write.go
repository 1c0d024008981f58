package clickhouse

import (
	"context"

	"github.com/sluice-hpc/sluice/schemas"
)

// Write stores the rows that fill produces, and returns once they are on disk.
// After an error some may have been stored; writing them again does no harm.
func (l *Ledger) Write(ctx context.Context, fill func(schemas.RowWriter) error) error {
	w := &rowWriter{
		index:        newInsert(ctx, l.conn, "reports"),
		runs:         newInsert(ctx, l.conn, "runs"),
		rejects:      newInsert(ctx, l.conn, "rejected_records"),
		measurements: newInsert(ctx, l.conn, "measurements"),
		priorities:   newInsert(ctx, l.conn, "priority_terms"),
		outages:      newInsert(ctx, l.conn, "outage_records"),
		spans:        newInsert(ctx, l.conn, "file_spans"),
		scrapes:      newInsert(ctx, l.conn, "scrape_marks"),
	}
	err := fill(w)
	marks := newInsert(ctx, l.conn, "slice_marks")
	// The index goes first: once a merge has dropped a losing row, an undo finds its report only there.
	for _, in := range []*insert{w.index, w.runs, w.rejects, w.measurements, w.priorities, w.outages} {
		err = in.finish(err)
	}
	// A slice is marked once its rows are there, so that a builder that sees the mark also sees them.
	if err == nil {
		w.touched.mark(marks)
	}
	// Scrapes go last: one extends every open run, so the ends that it saw come first.
	for _, in := range []*insert{marks, w.spans, w.scrapes} {
		err = in.finish(err)
	}
	return err
}

type rowWriter struct {
	index, runs, rejects, measurements, priorities, outages, spans, scrapes *insert
	touched                                                                 touched
}

func (w *rowWriter) Index(stamp *schemas.Stamp, key schemas.RunKey, entry schemas.IndexEntry) {
	w.index.putIndexEntry(stamp, key, entry)
}

func (w *rowWriter) Run(stamp *schemas.Stamp, run *schemas.Run) {
	w.runs.putRun(stamp, run)
	w.touched.add(stamp.Cluster, run.Key.Submit)
}

func (w *rowWriter) FileSpan(stamp *schemas.Stamp, since, until int64) {
	w.spans.putFileSpan(stamp, since, until)
}

func (w *rowWriter) Rest(stamp *schemas.Stamp, batch *schemas.Batch) {
	for _, reject := range batch.Rejects {
		w.rejects.putReject(stamp, reject)
	}
	for _, measurement := range batch.Measurements {
		w.measurements.putMeasurement(stamp, measurement)
		w.touched.add(stamp.Cluster, measurement.Submit)
	}
	for _, priority := range batch.Priorities {
		w.priorities.putPriority(stamp, priority)
	}
	for _, outage := range batch.Outages {
		w.outages.putOutage(stamp, outage)
	}
	if batch.Scrape != nil {
		w.scrapes.putScrape(stamp, batch.Scrape)
	}
}
