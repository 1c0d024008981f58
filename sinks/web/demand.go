package web

import (
	"strings"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// demand has a row for each of a cluster's GPU models, the one that was full for longest first.
func (v *pageRequest) demand(p *view.Panel) error {
	a, err := v.ask(report.Demand, "sort", "-full_hours")
	a.annotate(p)
	p.Note = strings.TrimSpace("The needed GPUs would have met held plus queued demand for 90% of the time. " +
		"Jobs that their own limits or dependencies held back are left out. " + p.Note)
	columns := a.Shown("gpu_model", "capacity_gpus", "needed_gpus", "full_hours", "waiting_hours", "queued_gpus",
		"queued_rgu", "held_back_gpus", "gave_up_jobs", "gave_up_gpu_hours", "queued_uncounted_jobs")
	p.Table = view.Tabulate(a.Data, columns, func(row view.Row, column string, cell *view.Cell) {
		switch {
		case column == "gpu_model":
			v.linkName(row, column, cell)
		case column == "needed_gpus" && row.Number(column) > row.Number("capacity_gpus"):
			cell.Tone = view.Warn
		}
	})
	return err
}
