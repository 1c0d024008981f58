package web

import (
	"math"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/web/chart"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// headline adds the page's headline figures, from rows of usage among which each run is counted once.
func (v *pageRequest) headline(read func() (answer, error)) {
	v.figures(func() ([]view.Figure, []string, error) {
		usage, err := read()
		if err != nil {
			return nil, nil, err
		}
		return append(v.totals(usage.Data), v.leftOut(usage.Data)...), usage.notes, nil
	})
}

func (v *pageRequest) totals(usage view.Data) []view.Figure {
	figure := func(label, column, note, link string) view.Figure {
		if total := usage.Sum(column); total != 0 || !v.period.uncovered {
			return view.Figure{Label: label, Value: view.Number(total), Note: note, Link: link}
		}
		return view.Figure{Label: label, Value: view.Number(math.NaN()), Note: note}
	}
	meanNote := "in use at a time"
	if v.page.Uncovered != nil {
		meanNote = "over the time that the ledger covers"
	}
	return []view.Figure{
		figure(v.unit.title(), v.unit.hours, "in this period", v.jobsLink()),
		figure("Mean "+v.unit.held, v.unit.mean, meanNote, v.jobsLink()),
		figure("Jobs", "jobs", "ran in this period", v.jobsLink("sort", "")),
	}
}

// leftOut returns a figure for each thing that the totals leave out, or else one that says that they are whole.
func (v *pageRequest) leftOut(usage view.Data) (figures []view.Figure) {
	for _, gap := range append(slices.Clone(view.Gaps), view.Unpriced) {
		if size := usage.Sum(gap.Column); size > 0 {
			figures = append(figures, view.Figure{
				Label: "Left out", Value: view.Number(size), Note: gap.Words, Link: v.figureLink(gap.Column),
				Tone: view.Warn,
			})
		}
	}
	switch {
	case figures != nil || v.period.uncovered:
		return figures
	case v.page.Uncovered != nil:
		return []view.Figure{{Label: "Left out", Value: "0", Note: "of the time that the ledger covers"}}
	}
	return []view.Figure{{Label: "Left out", Value: "0", Note: "all of this total is known"}}
}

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
	p.Chart, err = c.HTML()
	return err
}

// stackedUsage charts usage over time by a dimension.
func (v *pageRequest) stackedUsage(p *view.Panel, a answer, dimension string) error {
	return v.plot(p, a, v.unit.title()+" each "+v.period.every, func(t view.Timeline, c *chart.Chart) {
		c.Bars = t.Stack(a.Data, dimension, v.unit.hours)
		for i, s := range c.Bars {
			if !s.Muted {
				c.Bars[i].Name, c.Bars[i].Link = view.Name(dimension, s.Name), v.nameLink(dimension, s.Name)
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

func joinNonEmpty(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// inSentence spells a column's name for the middle of a sentence.
func inSentence(column string) string {
	title := view.Title(column)
	if len(title) > 1 && title[:2] == strings.ToUpper(title[:2]) {
		return title
	}
	return strings.ToLower(title[:1]) + title[1:]
}
