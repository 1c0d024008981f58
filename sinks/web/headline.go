package web

import (
	"math"
	"slices"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

const leftOutLabel = "Left out"

// headline adds the page's headline figures, from rows of usage among which each run is counted once.
// queue is nil unless the page shows the queue too.
func (v *pageRequest) headline(usage, queue shared) {
	v.top(func(p *part) error {
		a, err := usage()
		if err != nil {
			return err
		}
		p.figures, p.notices = append(v.totals(a.Data), v.leftOut(a.Data)...), a.notes
		if len(a.Rows) == 0 && v.route.path != "jobs" { // That page explains its own list.
			if queue != nil {
				if waiting, err := queue(); err != nil || len(waiting.Rows) > 0 {
					return nil //nolint:nilerr // The queue's panel shows the jobs that match, or the failure.
				}
			}
			return v.explainNoRows(p, report.Usage, v.filters)
		}
		if len(a.Rows) > 0 && a.Sum(v.unit.hours) == 0 && v.unit != cpuUnit && v.unit != costUnit {
			p.hints = []hint{{Text: "These jobs have no " + v.unit.title() + ".", Links: []view.Link{
				{Text: "Show their CPU-hours", URL: v.selfLink("measure", cpuUnit.hours, "sort", "")},
			}}}
		}
		return nil
	})
}

func (v *pageRequest) totals(usage view.Data) []view.Figure {
	figure := func(label, column, note, link string) view.Figure {
		if total := usage.Sum(column); total != 0 || !v.period.uncovered {
			return view.Figure{Label: label, Value: view.Total(column, total), Note: note, Link: link}
		}
		return view.Figure{Label: label, Value: table.Figure(math.NaN()), Note: note}
	}
	totalNote, meanNote := "in this period", "in use at a time"
	if !v.viewer.Everything {
		totalNote += ", of the jobs that you may see"
	}
	if v.page.Uncovered != nil {
		meanNote = "over the time that the ledger covers"
	}
	return []view.Figure{
		figure(v.unit.title(), v.unit.hours, totalNote, v.jobsLink()),
		figure("Mean "+v.unit.held, v.unit.mean, meanNote, v.jobsLink()),
		figure("Jobs", "jobs", "ran in this period", v.jobsLink("sort", "")),
	}
}

// leftOut returns a figure for each thing that the totals leave out, or else one that says that they are whole.
func (v *pageRequest) leftOut(usage view.Data) (figures []view.Figure) {
	for _, gap := range append(slices.Clone(view.Gaps), view.Unpriced) {
		if size := usage.Sum(gap.Column); size > 0 {
			figures = append(figures, view.Figure{
				Label: leftOutLabel, Value: table.Figure(size), Note: gap.Words, Link: v.figureLink(gap.Column),
				Tone: view.Warn,
			})
		}
	}
	nothing := view.Figure{Label: leftOutLabel, Value: "0", Note: "all of this total is known"}
	switch {
	case figures != nil || v.period.uncovered || len(usage.Rows) == 0:
		return figures
	case v.page.Uncovered != nil:
		nothing.Note = "in the time that the ledger covers"
	case !v.viewer.Everything:
		nothing.Note = "of the jobs that you may see"
	}
	return []view.Figure{nothing}
}
