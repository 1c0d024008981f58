package web

import (
	"cmp"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/chart"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// awardParameters choose awards. A page's period does not: each award has its own.
var awardParameters = []string{"at", "account", "cluster", "current", "timezone"}

func showAwards(v *pageRequest) error {
	if !v.viewer.Everything {
		return report.ErrForbidden
	}
	v.page.Lead = "What is used and left of each award"
	v.panel("Awards", wide, func(p *view.Panel) error {
		p.Empty = noAward
		columns, err := v.awardTable(p, with(v.query, "from", "", "to", "", "measure", ""))
		if v.sortable(p.Table, columns, v.query.Get("sort")); p.Table != nil {
			p.Note = "Use counts from each award's start, for all who used it. " +
				"A pace of 100% spends it exactly by its end."
		}
		return err
	})
	return nil
}

const noAward = "No award applies. “sluice awards load” reads them from a CSV file."

// awardTable fills a panel with allocations. Each leads to its accounts over its own period.
func (v *pageRequest) awardTable(p *view.Panel, values url.Values) (columns []string, err error) {
	allocations, err := v.read(endpoint{Report: report.Allocations}, values)
	if err != nil {
		return nil, err
	}
	awards, err := v.read(endpoint{Report: report.Awards}, only(values, "timezone"))
	view.AddAccounts(allocations.Data, awards.Data)
	p.Sources = allocations.sources
	p.Table, columns = view.Awards(allocations.Data, func(row view.Row, column string, cell *view.Cell) {
		covered := with(only(values, "timezone"), "cluster", row["cluster"].Text,
			"from", row["start"].Text, "to", row["end"].Text, "measure", awardMeasure(row))
		covered["account"] = row.List("accounts")
		at, _ := schemas.ParseTime(cmp.Or(values.Get("at"), "now"), time.UTC, time.Now()) // the report has read it
		if row.Time("end").After(at) {
			covered = with(covered, "to", values.Get("at"))
		}
		switch column {
		case "award":
			cell.Link = address("account", covered)
		case "used_years":
			cell.Link = address("jobs", with(covered, "ran", "true", "clip", "true"))
		}
	})
	return columns, err
}

func awardMeasure(award view.Row) string {
	if award["resource"].Text == "rgu" && award["measure"].Text == "billed" {
		return "billed_rgu_hours"
	}
	return award["resource"].Text + "_hours"
}

// accountsOn returns the accounts that a page names, or else those that its runs used most.
func (v *pageRequest) accountsOn(b breakdowns) (accounts []string, err error) {
	if v.query.Has("account") {
		return v.query["account"], nil
	}
	used, err := b.by(v, "account")
	for _, row := range used.Rows {
		accounts = append(accounts, row.Filter("account"))
	}
	if accounts == nil {
		return nil, cmp.Or(err, errOmit)
	}
	return accounts, nil
}

// awardsOn adds a panel of the awards that cover a page's accounts in the last second
// of its period. The browser fetches it after the page, since it counts from their start.
func (v *pageRequest) awardsOn(b breakdowns, title string, width bool, path string) {
	v.panel(title, width, func(p *view.Panel) error {
		holdings, err := v.holdings()
		if err != nil || !holdings.Awards || !v.viewer.Everything {
			return cmp.Or(err, errOmit)
		}
		values := with(only(v.filters, "cluster", "timezone"),
			"at", table.Instant(v.period.to.Add(-time.Second)), "current", "true")
		values["account"], err = v.accountsOn(b)
		p.Deferred = address(path, values)
		return err
	})
}

const burnDownTitle = "What is left of the award"

func showBurnDown(v *pageRequest) error {
	if !v.viewer.Everything {
		return report.ErrForbidden
	}
	if !v.query.Has("account") {
		return problem{http.StatusBadRequest, "name an account"}
	}
	v.page.Kind, v.page.Title = "burn-down", strings.Join(v.query["account"], ", ")
	v.panel(burnDownTitle, half, func(p *view.Panel) error {
		a, err := v.read(endpoint{Report: report.BurnDown}, with(v.query, "every", "week"))
		if p.Empty = noAward; err != nil || len(a.Rows) == 0 {
			return err
		}
		a.annotate(p)
		weeks := view.TimelineOf(a.Data, "period", "week")
		c := burnDownChart(weeks, a.Data)
		for i, week := range weeks.Periods.Rows {
			start := week.Time("period")
			c.Periods[i].Link = address("jobs", with(only(v.query, "account", "cluster", "timezone"),
				"from", start.Format(time.DateOnly), "to", start.AddDate(0, 0, 7).Format(time.DateOnly),
				"ran", "true", "clip", "true"))
		}
		p.Chart, err = c.HTML()
		return err
	})
	return nil
}

// burnDownChart shows the part that is left of each award, against a steady use.
func burnDownChart(timeline view.Timeline, weeks view.Data) chart.Chart {
	c := timeline.Chart("Percent left after each week")
	c.Format = func(percent float64) string { return view.Percent(percent / 100) }
	percent := func(name string, award view.Data, column string) chart.Series {
		series := timeline.Series(name, award, column)
		for i, years := range series.Values {
			if series.Values[i] = 100 * max(years, 0) / award.Rows[0].Number("awarded_years"); years < 0 {
				c.Periods[i].Note = "An award is overspent"
			}
		}
		return series
	}
	awards := weeks.Split("award", "cluster", "start", "resource")
	if len(awards) > chart.Colours {
		awards, c.Unit = awards[:chart.Colours], c.Unit+". The CSV has more awards than these"
	}
	for _, award := range awards {
		first := award.Rows[0]
		name := strings.TrimSpace(first["award"].Text+" "+first["cluster"].Text) +
			" (" + view.Title(first["resource"].Text) + ")"
		c.Lines = append(c.Lines, percent(name, award, "left_years"))
	}
	// One line of steady use serves only awards that run over the same time.
	steady := percent("Steady use", awards[0], "steady_left_years")
	if !slices.ContainsFunc(awards, func(award view.Data) bool {
		own := percent("", award, "steady_left_years")
		return !slices.EqualFunc(steady.Values, own.Values, func(a, b float64) bool { return math.Abs(a-b) < 1 })
	}) {
		steady.Muted = true
		c.Lines = append(c.Lines, steady)
	}
	timeline.NoteGaps(c, weeks)
	return c
}
