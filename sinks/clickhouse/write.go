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
		runs:         monthlyInserts{open: func() *insert { return newInsert(ctx, l.conn, "runs") }},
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
	err = w.index.finish(err)
	err = finishAll(err, append(w.runs.all, w.rejects, w.measurements, w.priorities, w.outages)...)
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
	runs                                                              monthlyInserts
	index, rejects, measurements, priorities, outages, spans, scrapes *insert
	touched                                                           touched
}

func (w *rowWriter) Index(from *schemas.Provenance, key schemas.RunKey, entry schemas.IndexEntry) {
	w.index.putIndexEntry(from, key, entry)
}

func (w *rowWriter) Run(from *schemas.Provenance, run *schemas.Run) {
	w.runs.of(w.touched.add(from.Cluster, run.Key.Submit)).putRun(from, run)
}

func (w *rowWriter) FileSpan(from *schemas.Provenance, since, until int64) {
	w.spans.putFileSpan(from, since, until)
}

func (w *rowWriter) Rest(from *schemas.Provenance, batch *schemas.Batch) {
	for _, reject := range batch.Rejects {
		w.rejects.putReject(from, reject)
	}
	for _, measurement := range batch.Measurements {
		w.measurements.putMeasurement(from, measurement)
		w.touched.add(from.Cluster, measurement.Submit)
	}
	for _, priority := range batch.Priorities {
		w.priorities.putPriority(from, priority)
	}
	for _, outage := range batch.Outages {
		w.outages.putOutage(from, outage)
	}
	if batch.Scrape != nil {
		w.scrapes.putScrape(from, batch.Scrape)
	}
}
