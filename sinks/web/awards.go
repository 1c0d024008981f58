package web

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/api"
	"github.com/sluice-hpc/sluice/sinks/web/chart"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// awardParameters choose awards. A page's period does not, because each award has its own.
var awardParameters = []string{"at", "account", "cluster", "current", "in-force", "timezone"}

const noAward = "No award applies. “sluice awards load” reads them from a CSV file."

func showAwards(v *pageRequest) error {
	if !v.viewer.Everything {
		return report.ErrForbidden
	}
	v.page.Lead = "What is used and left of each award"
	v.panel("Awards", wide, func(p *view.Panel) error {
		values := with(only(v.query, awardParameters...), "sort", v.query.Get("sort"))
		allocations, err := v.read(report.Allocations, with(values, "fields", view.AwardFields))
		if p.Empty = noAward; err != nil || len(allocations.Rows) == 0 {
			return err
		}
		at, err := schemas.ParseTime(cmp.Or(values.Get("at"), "now"), allocations.question.Zone, time.Now())
		if err != nil {
			return err
		}
		p.Note, p.Sources = view.PaceNote, sources(report.Allocations, values)
		if values.Has("at") {
			p.Note = "As they stood on " + view.Instant(at.In(allocations.question.Zone)) + ". " + p.Note
		}
		var columns []string
		p.Table, columns = view.Awards(allocations.Data, func(award view.Row, column string, cell *view.Cell) {
			v.linkAward(award, column, cell, at)
		})
		v.sortable(p.Table, columns, v.query.Get("sort"))
		return nil
	})
	return nil
}

// linkAward makes an award lead to its accounts and their jobs, over its own period up to an instant.
func (v *pageRequest) linkAward(award view.Row, column string, cell *view.Cell, at time.Time) {
	filters := with(only(v.query, "timezone"), "cluster", award["cluster"].Text,
		"from", award["start"].Text, "to", award["end"].Text, "measure", awardMeasure(award))
	filters["account"] = award.List("accounts")
	if award.Time("end").After(at) && award.Time("start").Before(at) {
		filters = with(filters, "to", v.query.Get("at"))
	}
	switch column {
	case "award":
		cell.Link = address("account", filters)
	case "used_years":
		cell.Link = address("jobs", with(filters, "ran", "true", "clip", "true"))
	}
}

func awardMeasure(award view.Row) string {
	if award["resource"].Text == "rgu" && award["measure"].Text == "billed" {
		return "billed_rgu_hours"
	}
	if award["resource"].Text == schemas.ResourceCost {
		return "cost"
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

// awardsOn adds a panel of the awards that cover a page's accounts in the last second of its period. Unless the page
// was given an end, they stand as they do now, as on the page of all awards. The browser fetches the panel after the
// page, because it counts from each award's start.
func (v *pageRequest) awardsOn(b breakdowns, title string, width bool, path string) {
	v.panel(title, width, func(p *view.Panel) error {
		holdings, err := v.holdings()
		if err != nil || !holdings.Awards || !v.viewer.Everything {
			return cmp.Or(err, errOmit)
		}
		lastSecond := table.Instant(v.period.to.Add(-time.Second))
		values := with(only(v.filters, "cluster", "timezone"), "in-force", lastSecond)
		if v.query.Has("to") && v.period.to.Before(time.Now()) {
			values.Set("at", table.Instant(v.period.to))
		}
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
		return api.BadRequest("name an account")
	}
	v.page.Kind, v.page.Title = "burn-down", strings.Join(v.query["account"], ", ")
	v.panel(burnDownTitle, half, func(p *view.Panel) error {
		const fields = "award,cluster,start,end,resource,period,left_years,left_share,steady_left_share"
		a, err := v.read(report.BurnDown, with(v.query, "every", "week", "fields", fields))
		if p.Empty = noAward; err != nil || len(a.Rows) == 0 {
			return err
		}
		p.Sources = sources(report.BurnDown, with(v.query, "every", "week"))
		weeks, err := v.timeline(v.spanOfAwards(a), "week")
		if err != nil {
			return err
		}
		c := burnDownChart(weeks, a.Data)
		for i, week := range weeks.Periods.Rows {
			c.Periods[i].Link = address("jobs", with(only(v.query, "account", "cluster", "timezone"),
				"from", week["since"].Text, "to", week["until"].Text, "ran", "true", "clip", "true"))
		}
		p.Chart, err = c.HTML()
		return err
	})
	return nil
}

// spanOfAwards returns the parameters for the time and the clusters on which the awards of a burn-down hold.
func (v *pageRequest) spanOfAwards(burnDown answer) url.Values {
	var clusters []string
	var lastEnd time.Time
	for _, row := range burnDown.Rows {
		clusters = append(clusters, row["cluster"].Text)
		if row.Time("end").After(lastEnd) {
			lastEnd = row.Time("end")
		}
	}
	to := slices.MinFunc([]time.Time{lastEnd, burnDown.question.To}, time.Time.Compare)
	span := with(only(v.query, "timezone"), "from", table.Instant(burnDown.question.From), "to", table.Instant(to))
	if !slices.Contains(clusters, "") { // An award without a cluster holds on all.
		span["cluster"] = slices.Compact(clusters)
	}
	return span
}

// burnDownChart shows the part that is left of each award, against a steady use.
func burnDownChart(timeline view.Timeline, weeks view.Data) chart.Chart {
	c := timeline.Chart("Percent left after each week")
	c.Format = func(percent float64) string { return view.Percent(percent / 100) }
	inPercent := func(shares chart.Series) chart.Series {
		for i, share := range shares.Values {
			if shares.Values[i] = 100 * max(share, 0); share < 0 {
				c.Periods[i].AddNote(shares.Name + " is overspent")
			}
		}
		return shares
	}
	awards := weeks.Split("award", "cluster", "start", "resource")
	if len(awards) > chart.Colours {
		awards, c.Unit = awards[:chart.Colours], c.Unit+". The CSV has more awards than these"
	}
	steady := inPercent(timeline.Series("Steady use", awards[0], "steady_left_share"))
	steady.Muted = true
	sameTime := true // One line of steady use serves only awards that run over the same time.
	for _, award := range awards {
		first := award.Rows[0]
		resource := "(" + view.Title(first["resource"].Text) + ")"
		name := joinNonEmpty(" ", first["award"].Text, first["cluster"].Text, resource)
		c.Lines = append(c.Lines, inPercent(timeline.WhereCovered(name, award, "left_share")))
		sameTime = sameTime && first["start"] == awards[0].Rows[0]["start"] && first["end"] == awards[0].Rows[0]["end"]
	}
	if sameTime {
		c.Lines = append(c.Lines, steady)
	}
	timeline.NoteGaps(c, weeks)
	return c
}
