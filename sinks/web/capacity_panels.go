package web

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/chart"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// noUtilization explains each reason that the report gives for an unknown utilization.
var noUtilization = map[string]string{
	"some_accounts_only": "The ledger has only some of this cluster's accounts, so its capacity is left out.",
	"capacity_unknown":   "No snapshot gives the capacity for all of this period.",
}

// utilizationFigures gives the part of the page's cluster that was in use. A cluster without GPUs goes by its CPUs.
func (v *pageRequest) utilizationFigures(p *part) error {
	a, err := v.ask(report.Utilization, "fields", "reason,"+utilizationFields(v.unit)+","+utilizationFields(cpuUnit))
	for _, row := range a.Rows {
		u := v.unit
		if row.Number("capacity_"+u.resource) == 0 {
			u = cpuUnit
		}
		figure := view.Figure{Label: "Utilization", Value: table.Percent(row.Number(u.utilization()))}
		if math.IsNaN(row.Number(u.utilization())) {
			figure.Note = "its capacity or its use is not known"
		} else {
			figure.Note = "of all " + table.Figure(row.Number("capacity_"+u.resource)) + " " + u.installed() + " on " +
				row["cluster"].Text
		}
		if len(v.chips()) > 0 {
			figure.Note += ", whatever the filters"
		}
		p.figures = append(p.figures, figure)
	}
	return err
}

func utilizationFields(u unit) string {
	return "mean_" + u.resource + ",capacity_" + u.resource + "," + u.utilization()
}

func (v *pageRequest) utilizationByCluster(p *view.Panel) error {
	a, err := v.ask(report.Utilization, "fields", utilizationFields(v.unit))
	if err != nil || len(a.Rows) == 0 {
		return cmp.Or(err, errOmit)
	}
	a.annotate(p)
	columns := []string{"cluster", v.unit.utilization(), "mean_" + v.unit.resource, "capacity_" + v.unit.resource}
	p.Table = view.Tabulate(a.Data, columns, v.linkJob)
	view.Gauge(p.Table, a.Data, columns, v.unit.utilization(), 1)
	return nil
}

// capacity charts a whole cluster's use against what it had installed.
func (v *pageRequest) capacity(p *view.Panel) error {
	a, err := v.ask(report.Utilization, "every", v.period.every,
		"fields", "reason,"+utilizationFields(v.unit)+",down_"+v.unit.resource+",reserved_"+v.unit.resource)
	if err != nil {
		return err
	}
	for _, reason := range slices.Sorted(maps.Keys(noUtilization)) {
		if len(a.Where("reason", reason).Rows) > 0 {
			a.notes = append(a.notes, noUtilization[reason])
		}
	}
	return v.plot(p, a, v.unit.installed()+", mean of each "+v.period.every, func(t view.Timeline, c *chart.Chart) {
		c.Bars = []chart.Series{t.ZeroIfIdle("In use", a.Data, "mean_"+v.unit.resource)}
		down := t.Series("Down", a.Data, "down_"+v.unit.resource)
		down.Muted = true
		c.Bars = append(c.Bars, nonEmpty(t.Series("Reserved, unused", a.Data, "reserved_"+v.unit.resource), down)...)
		if len(a.Where("reason", "some_accounts_only").Rows) == 0 {
			c.Levels = nonEmpty(t.WhereAllKnown("Capacity", a.Data, "capacity_"+v.unit.resource))
		}
		if len(a.Split("cluster")) > 1 {
			return // Shares of different clusters do not add up.
		}
		for i, share := range t.Series("", a.Data, v.unit.utilization()).Values {
			if !math.IsNaN(share) {
				c.Periods[i].Remark = table.Percent(share) + " of the capacity was in use"
			}
		}
	})
}

// groupShare charts a group's cores against its share line and its limit, if it brought any.
func (v *pageRequest) groupShare(dimension string) {
	v.panel("Cores against the group's share", half, func(p *view.Panel) error {
		holdings, err := v.holdings()
		name := v.query[dimension]
		if err != nil || len(name) != 1 || !slices.Contains(holdings.Contributors, report.Unescape(name[0])) {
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
