package web

import (
	"cmp"
	"slices"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/chart"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// plot fills a panel with a chart over the page's period, whose bars lead to their
// runs. The panel stays empty if there are no rows.
func (v *pageRequest) plot(p *view.Panel, a answer, unit string, fill func(view.Timeline, *chart.Chart)) error {
	a.annotate(p)
	timeline, err := v.period.timeline()
	if err != nil || len(a.Rows) == 0 {
		return err
	}
	c := timeline.Chart(unit)
	for i, row := range timeline.Periods.Rows {
		c.Periods[i].Link = v.jobsLink("from", row["since"].Text, "to", row["until"].Text)
	}
	timeline.NoteGaps(c, a.Data)
	fill(timeline, &c)
	if len(nonEmpty(slices.Concat(c.Bars, c.Lines, c.Levels)...)) == 0 {
		p.Empty = "Jobs ran in this period, but nothing is known to count here. Another unit may show them."
		return nil
	}
	return p.Plot(c)
}

// stackedUsage charts usage over time by a dimension.
func (v *pageRequest) stackedUsage(p *view.Panel, a answer, dimension string) error {
	return v.plot(p, a, v.unit.title()+" each "+v.period.every, func(t view.Timeline, c *chart.Chart) {
		c.Bars = t.Stack(a.Data, dimension, v.unit.hours)
		for i, s := range c.Bars {
			if !s.Muted {
				c.Bars[i].Link = v.nameLink(dimension, s.ID)
			}
		}
	})
}

// ranking fills a panel with rows of usage, and a gauge beside one column.
func (v *pageRequest) ranking(p *view.Panel, a answer, gauged string) []string {
	a.annotate(p)
	columns := a.Shown()
	p.Table = view.Tabulate(a.Data, columns, v.linkUsage)
	view.Gauge(p.Table, a.Data, columns, gauged, a.Largest(gauged))
	return columns
}

func (v *pageRequest) waste(p *view.Panel) error {
	if holdings, err := v.holdings(); err != nil || !holdings.Measurements {
		p.Empty = "No GPU use has been measured. That needs Prometheus, Jobstats, or steps with Slurm's gres/gpuutil."
		if !v.viewer.Everything {
			return cmp.Or(err, errOmit)
		}
		return err
	}
	a, err := v.ask(report.Usage, "every", v.period.every, "fields", "waste,measured_rgu_hours")
	if p.Empty = "No GPUs were held in this period."; err != nil || len(a.Rows) == 0 {
		return err
	}
	p.Note = view.WasteSummary(view.Row{
		"used_rgu_share":   table.Number(a.Sum("used_rgu_hours") / a.Sum("measured_rgu_hours")),
		"wasted_rgu_hours": table.Number(a.Sum("wasted_rgu_hours")),
	})
	return v.plot(p, a, "RGU-hours each "+v.period.every, func(t view.Timeline, c *chart.Chart) {
		c.Bars = t.Waste(a.Data)
	})
}

// nonEmpty keeps the series that have some value above 0.
func nonEmpty(all ...chart.Series) []chart.Series {
	return slices.DeleteFunc(all, func(s chart.Series) bool {
		return !slices.ContainsFunc(s.Values, func(x float64) bool { return x > 0 })
	})
}
