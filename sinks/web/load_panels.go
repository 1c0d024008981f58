package web

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/chart"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// nonEmpty keeps the series that have some value above 0.
func nonEmpty(all ...chart.Series) []chart.Series {
	return slices.DeleteFunc(all, func(s chart.Series) bool {
		return !slices.ContainsFunc(s.Values, func(x float64) bool { return x > 0 })
	})
}

// inUseAndQueued charts what was in use and queued. It counts GPUs and not RGUs, because a queued job need not
// name a model.
func (v *pageRequest) inUseAndQueued(p *view.Panel) error {
	a, err := v.ask(report.Queue, "every", v.period.every)
	if err != nil {
		return err
	}
	resource := "gpus"
	if v.unit.resource == "cpus" || a.Sum("mean_gpus")+a.Sum("queued_gpus") == 0 {
		resource = "cpus"
	}
	return v.plot(p, a, view.Title(resource)+", mean of each "+v.period.every, func(t view.Timeline, c *chart.Chart) {
		c.Bars = []chart.Series{t.ZeroIfIdle("In use", a.Data, "mean_"+resource)}
		c.Lines = []chart.Series{t.ZeroIfIdle("Queued", a.Data, "queued_"+resource)}
	})
}

// queuedByModel charts the queued GPUs under the model that their jobs asked for.
func (v *pageRequest) queuedByModel(p *view.Panel) error {
	a, err := v.ask(report.Queue, "every", v.period.every, "by", "gpu_model", "fields", "queued_gpus")
	if err != nil {
		return err
	}
	if a.Sum("queued_gpus") == 0 && !v.period.uncovered {
		a.annotate(p)
		p.Empty = "No GPUs were queued in this period."
		return nil
	}
	return v.plot(p, a, "GPUs, mean of each "+v.period.every, func(t view.Timeline, c *chart.Chart) {
		c.Bars = t.Stack(a.Data, "gpu_model", "queued_gpus")
		for i := range c.Periods {
			c.Periods[i].Link = "" // The runs behind other bars are those that ran, and not those that waited.
		}
	})
}

// groupShare charts a group's cores against its share line and its limit, if it brought any.
func (v *pageRequest) groupShare(dimension string) {
	v.panel("Cores against the group's share", half, func(p *view.Panel) error {
		holdings, err := v.holdings()
		name := v.query[dimension]
		if err != nil || len(name) != 1 || !slices.Contains(holdings.Contributors, name[0]) {
			return cmp.Or(err, errOmit)
		}
		a, err := v.ask(report.Groups, "every", v.period.every, "group", name[0])
		if err != nil {
			return err
		}
		return v.plot(p, a, "Cores, mean of each "+v.period.every, func(t view.Timeline, c *chart.Chart) {
			c.Bars = []chart.Series{t.ZeroIfIdle("In use", a.Data, "mean_cpus")}
			c.Lines = []chart.Series{t.ZeroIfIdle("Queued", a.Data, "queued_cpus")}
			c.Levels = nonEmpty(t.Series("Share line", a.Data, "share_line"), t.Series("Limit", a.Data, "core_limit"))
		})
	})
}

// noUtilization explains each reason that the report gives for an unknown utilization.
var noUtilization = map[string]string{
	"some_accounts_only": "The ledger has only some of this cluster's accounts, so its capacity is left out.",
	"capacity_unknown":   "No snapshot gives the capacity for all of this period.",
}

// capacity charts a whole cluster's use against what it had installed.
func (v *pageRequest) capacity(p *view.Panel) error {
	a, err := v.ask(report.Utilization, "every", v.period.every)
	if err != nil {
		return err
	}
	for _, reason := range slices.Sorted(maps.Keys(noUtilization)) {
		if len(a.Where("reason", reason).Rows) > 0 {
			a.notes = append(a.notes, noUtilization[reason])
		}
	}
	caption := strings.TrimPrefix(v.unit.held, "billed ") + ", mean of each " + v.period.every
	return v.plot(p, a, caption, func(t view.Timeline, c *chart.Chart) {
		c.Bars = []chart.Series{t.ZeroIfIdle("In use", a.Data, "mean_"+v.unit.resource)}
		down := t.Series("Down", a.Data, "down_"+v.unit.resource)
		down.Muted = true
		c.Bars = append(c.Bars, nonEmpty(t.Series("Reserved, unused", a.Data, "reserved_"+v.unit.resource), down)...)
		if len(a.Where("reason", "some_accounts_only").Rows) == 0 {
			c.Levels = nonEmpty(t.Series("Capacity", a.Data, "capacity_"+v.unit.resource))
		}
	})
}

func (v *pageRequest) waste(p *view.Panel) error {
	p.Empty = "No GPU use has been measured. That needs Prometheus, Jobstats, or steps with Slurm's gres/gpuutil."
	if holdings, err := v.holdings(); err != nil || !holdings.Measurements {
		return err
	}
	a, err := v.ask(report.Usage, "every", v.period.every, "fields", "waste")
	if err != nil {
		return err
	}
	total, err := v.ask(report.Usage, "fields", view.WasteFields)
	if p.Empty = "No GPUs were held in this period."; err != nil || len(total.Rows) == 0 {
		return err
	}
	p.Note = view.WasteSummary(total.Rows[0])
	return v.plot(p, a, "RGU-hours each "+v.period.every, func(t view.Timeline, c *chart.Chart) {
		c.Bars = t.Waste(a.Data)
	})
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
			cell.Text = row.Filter(column)
		}
	})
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
			cell.Text = view.Duration(time.Duration(row.Number(column)) * time.Second)
		case column == "capped":
			cell.Text = cmp.Or(map[string]string{"seconds": "wall time"}[cell.Text], inSentence(cell.Text))
		case column == "breaches" && row.Number(column) > 0:
			cell.Tone = view.Bad
		}
		if column == "peak" && row["user"].Text != "" {
			cell.Link = v.jobsLink("user", row.Filter("user"))
		}
	})
	return err
}
