package web

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/chart"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// orZero is for the series in which a period without a row had nothing.
func orZero(series chart.Series) chart.Series {
	for i, x := range series.Values {
		if math.IsNaN(x) {
			series.Values[i] = 0
		}
	}
	return series
}

// nonEmpty keeps the series that have some value above 0.
func nonEmpty(all ...chart.Series) []chart.Series {
	return slices.DeleteFunc(all, func(s chart.Series) bool {
		return !slices.ContainsFunc(s.Values, func(x float64) bool { return x > 0 })
	})
}

// load charts what was in use and queued. A queued job has no GPU model yet, and so no RGUs.
func (v *pageRequest) load(p *view.Panel) error {
	a, err := v.ask(report.Load, "every", v.period.every)
	if err != nil {
		return err
	}
	resource := "gpus"
	if v.unit.load == "cpus" || a.Sum("mean_gpus")+a.Sum("queued_gpus") == 0 {
		resource = "cpus"
	}
	return v.plot(p, a, view.Title(resource)+", mean of each "+v.period.every, func(t view.Timeline, c *chart.Chart) {
		c.Bars = []chart.Series{t.Series("In use", a.Data, "mean_"+resource)}
		c.Lines = []chart.Series{orZero(t.Series("Queued", a.Data, "queued_"+resource))}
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
			c.Bars = []chart.Series{t.Series("In use", a.Data, "mean_cpus")}
			c.Lines = []chart.Series{orZero(t.Series("Queued", a.Data, "queued_cpus"))}
			c.Levels = nonEmpty(t.Series("Share line", a.Data, "share_line"), t.Series("Limit", a.Data, "core_limit"))
		})
	})
}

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
	for reason, words := range noUtilization {
		if len(a.Where("reason", reason).Rows) > 0 {
			a.notes = append(a.notes, words)
		}
	}
	caption := strings.TrimPrefix(v.unit.held, "billed ") + ", mean of each " + v.period.every
	return v.plot(p, a, caption, func(t view.Timeline, c *chart.Chart) {
		c.Bars = []chart.Series{t.Series("In use", a.Data, "mean_"+v.unit.load)}
		if len(a.Where("reason", "some_accounts_only").Rows) == 0 {
			c.Levels = nonEmpty(t.Series("Capacity", a.Data, "capacity_"+v.unit.load))
		}
	})
}

func (v *pageRequest) waste(p *view.Panel) error {
	p.Empty = "No GPU use has been measured. That needs the cluster's Prometheus in the site file."
	if holdings, err := v.holdings(); err != nil || !holdings.Measurements {
		return err
	}
	a, err := v.ask(report.Usage, "every", v.period.every, "fields", "waste")
	if err != nil {
		return err
	}
	p.Note, p.Empty = view.WasteSummary(a.Data), "No GPUs were held in this period."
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

// limits has a row for each cap, with the user who came closest to it.
func (v *pageRequest) limits(p *view.Panel) error {
	a, err := v.ask(report.Limits)
	a.annotate(p)
	var caps view.Data
	for _, users := range a.Split("cluster", "policy", "per", "capped", "cap") {
		users.LargestFirst("peak")
		row := maps.Clone(users.Rows[0])
		for _, column := range []string{"seconds_at_cap", "breaches", "uncounted_jobs"} {
			row[column] = table.Number(users.Sum(column))
		}
		caps.Rows = append(caps.Rows, row)
	}
	caps.LargestFirst("seconds_at_cap")
	caps.LargestFirst("breaches")
	const most = 20
	caps.Rows = caps.Rows[:min(len(caps.Rows), most)]
	p.Note = strings.TrimSpace("The caps that bind most, each with its highest peak and whose it was. " +
		"The CSV has every user. " + p.Note)
	p.Empty = "No limit applied to a job of this period."
	columns := caps.Shown(
		"policy", "capped", "per", "cap", "peak", "user", "seconds_at_cap", "breaches", "uncounted_jobs")
	p.Table = view.Tabulate(caps, columns, func(row view.Row, column string, cell *view.Cell) {
		switch v.linkJob(row, column, cell); {
		case (column == "cap" || column == "peak") && row["capped"].Text == "seconds":
			cell.Text = view.Duration(time.Duration(row.Number(column)) * time.Second)
		case column == "capped":
			cell.Text = cmp.Or(map[string]string{"seconds": "wall time"}[cell.Text], inSentence(cell.Text))
		case column == "breaches" && row.Number(column) > 0:
			cell.Tone = view.Bad
		}
		if column == "peak" {
			cell.Link = v.jobsLink("user", row.Filter("user"))
		}
	})
	return err
}
