package web

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/api"
	"github.com/sluice-hpc/sluice/sinks/web/chart"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

const burnDownTitle = "What is left of the award"

func showBurnDown(v *pageRequest) error {
	if !v.query.Has("account") {
		return api.BadRequest("name an account")
	}
	v.page.Kind, v.page.Title = "burn-down", report.Unescape(strings.Join(v.query["account"], ", "))
	v.panel(burnDownTitle, half, func(p *view.Panel) error {
		const fields = "award,cluster,start,end,resource,period,left_years,left_share,steady_left_share"
		a, err := v.read(report.BurnDown, with(v.query, "every", "week", "fields", fields))
		if p.Empty = v.noAward(); err != nil || len(a.Rows) == 0 {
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
		return p.Plot(c)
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
	to := slices.MinFunc([]time.Time{lastEnd, burnDown.Question.To}, time.Time.Compare)
	span := with(only(v.query, "timezone"), "from", table.Instant(burnDown.Question.From), "to", table.Instant(to))
	if !slices.Contains(clusters, "") { // An award without a cluster holds on all.
		span["cluster"] = slices.Compact(clusters)
	}
	return span
}

// burnDownChart shows the part that is left of each award, against a steady use.
func burnDownChart(timeline view.Timeline, weeks view.Data) chart.Chart {
	c := timeline.Chart("Percent left after each week")
	c.Format = func(percent float64) string { return table.Percent(percent / 100) }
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
