package web

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/chart"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// queueColumns are those that a chart of each resource reads. What the others leave out has no bearing on it.
var queueColumns = map[string][]string{
	"gpus": {"period", "mean_gpus", "queued_gpus", "mean_uncounted_jobs", "queued_uncounted_jobs"},
	"cpus": {"period", "mean_cpus", "queued_cpus", "mean_uncounted_cpu_jobs", "queued_uncounted_cpu_jobs"},
}

// queue gives what was in use and queued in each period. By model, it serves both charts of the queue.
func (v *pageRequest) queue(byModel bool) shared {
	pairs := []string{"every", v.period.every, "fields", "mean_gpus,queued_gpus,mean_cpus,queued_cpus"}
	if byModel {
		pairs = append(pairs, "by", "gpu_model")
	}
	return v.share(report.Queue, pairs...)
}

// inUseAndQueued charts what was in use and queued. It counts GPUs and not RGUs, because a queued job need not
// name a model.
func (v *pageRequest) inUseAndQueued(queue shared) {
	v.panel("In use and queued", half, func(p *view.Panel) error {
		a, err := queue()
		if err != nil {
			return err
		}
		resource := "gpus"
		if v.unit == cpuUnit || a.Sum("mean_gpus")+a.Sum("queued_gpus") == 0 {
			resource = "cpus"
		}
		a.Data = a.Keeping(queueColumns[resource]...)
		caption := view.Title(resource) + ", mean of each " + v.period.every
		return v.plot(p, a, caption, func(t view.Timeline, c *chart.Chart) {
			c.Bars = []chart.Series{t.ZeroIfIdle("In use", a.Data, "mean_"+resource)}
			c.Lines = []chart.Series{t.ZeroIfIdle("Queued", a.Data, "queued_"+resource)}
		})
	})
}

// queuedByModel charts the queued GPUs under the model that their jobs asked for, in the colours of the chart of
// usage. The queue must be by model.
func (v *pageRequest) queuedByModel(b breakdowns, queue shared) {
	v.panel("Queued GPUs by model", half, func(p *view.Panel) error {
		a, err := queue()
		if err != nil {
			return err
		}
		if a.Sum("queued_gpus") == 0 && !v.period.uncovered {
			a.annotate(p)
			p.Empty = "No GPUs were queued in this period."
			return nil
		}
		used, err := b.by(v, "gpu_model")
		if err != nil {
			return err
		}
		a.Data = a.Keeping("period", "gpu_model", "queued_gpus", "queued_uncounted_jobs")
		return v.plot(p, a, "GPUs, mean of each "+v.period.every, func(t view.Timeline, c *chart.Chart) {
			c.Bars = t.Stack(a.Data, "gpu_model", "queued_gpus")
			c.MatchColours(t.Stack(used.Data, "gpu_model", v.unit.hours))
			for i := range c.Periods {
				c.Periods[i].Link = "" // The runs behind other bars are those that ran, and not those that waited.
			}
		})
	})
}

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
	p.Table.Emphasize(slices.Index(columns, "full_hours"))
	return err
}

func (v *pageRequest) waits(p *view.Panel) error {
	a, err := v.ask(report.Waits, "by", "partition", "sort", "-jobs")
	a.annotate(p)
	p.Note = strings.TrimSpace("From eligible to start, for the jobs that started in this period. " + p.Note)
	columns := []string{
		"partition", "jobs", "wait_p50", "wait_p90", "wait_p99", "wait_max",
		"backfilled_share", "time_used_share", "timeout_gpu_hours",
	}
	p.Table = view.Tabulate(a.Data, columns, func(row view.Row, column string, cell *view.Cell) {
		cell.Link = v.jobsLink("partition", row.Filter("partition"), "sort", "-wait", "clip", "")
		switch column {
		case "timeout_gpu_hours":
			cell.Link = v.jobsLink("partition", row.Filter("partition"), "state", "TIMEOUT",
				"sort", "-gpu_hours", "clip", "")
		case "partition":
			cell.Text = view.Name(column, row.Filter(column))
		}
	})
	p.Table.Emphasize(slices.Index(columns, "wait_p50"))
	return err
}

// limits has a row for each cap: that of the user whom it bound most.
func (v *pageRequest) limits(p *view.Panel) error {
	a, err := v.ask(report.Limits)
	a.annotate(p)
	var caps view.Data
	for _, users := range a.Split("cluster", "policy", "per", "capped", "cap") {
		users.LargestFirst("breaches", "seconds_at_cap", "peak")
		caps.Rows = append(caps.Rows, users.Rows[0])
	}
	caps.LargestFirst("breaches", "seconds_at_cap")
	const most = 20
	caps.Rows = caps.Rows[:min(len(caps.Rows), most)]
	p.Note = strings.TrimSpace("The caps that bind most, each with the user whom it bound most. " +
		"The CSV has every user. " + p.Note)
	p.Empty = "No limit applied to a job of this period."
	columns := caps.Shown(
		"policy", "capped", "per", "cap", "peak", "user", "seconds_at_cap", "breaches", "uncounted_jobs")
	p.Table = view.Tabulate(caps, columns, func(row view.Row, column string, cell *view.Cell) {
		v.linkJob(row, column, cell)
		switch {
		case (column == "cap" || column == "peak") && row["capped"].Text == "seconds":
			cell.Text = table.Duration(time.Duration(row.Number(column)) * time.Second)
		case column == "capped":
			cell.Text = cmp.Or(map[string]string{"seconds": "wall time"}[cell.Text], inSentence(cell.Text))
		case column == "breaches" && row.Number(column) > 0:
			cell.Tone = view.Bad
		}
		if column == "peak" && row["user"].Text != "" {
			cell.Link = v.jobsLink("user", row.Filter("user"))
		}
	})
	p.Table.Emphasize(slices.Index(columns, "seconds_at_cap"))
	return err
}
