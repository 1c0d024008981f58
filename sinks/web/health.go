package web

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// showHealth runs the checks over all of history, as `sluice check` does, unless the address gives a period.
func showHealth(v *pageRequest) error {
	if !v.viewer.Everything {
		return report.ErrForbidden
	}
	v.page.Lead = "The checks of “sluice check”, over all of history"
	period := with(only(v.query, "to", "timezone"), "from", v.query.Get("from"))
	if period.Has("from") || period.Has("to") {
		v.page.Lead = "The checks of “sluice check”"
		v.page.Hints = append(v.page.Hints, hint{
			Text: "Only the jobs submitted in the period that this address gives are checked. Others may have faults.",
			Tone: view.Warn, Links: []view.Link{{Text: "Check all of history", URL: address("health", nil)}},
		})
	}
	findings := sync.OnceValues(func() (answer, error) { return v.read(report.Check, period) })
	v.top(func(p *part) error {
		a, err := findings()
		if err != nil {
			return errOmit // The first panel gives the cause.
		}
		p.figures = outcomes(audit.Names, a.Data)
		return nil
	})
	v.panel("Findings", wide, func(p *view.Panel) error {
		a, err := findings()
		a.annotate(p)
		for _, finding := range slices.Concat(a.Where("level", "fault").Rows, a.Where("level", "notice").Rows) {
			p.Sections = append(p.Sections, describeFinding(finding))
		}
		p.Empty = "The checks find nothing."
		return err
	})
	v.panel("Clusters", wide, func(p *view.Panel) error {
		a, err := v.read(report.Status, nil)
		a.annotate(p)
		columns := slices.Concat([]string{"cluster", "runs", "backlog", "rejects", "repricing"},
			a.Filled("last_scrape", "backfill_days", "unknown_runs", "unknown_gpu_hours", "scrape_error"))
		p.Table, p.Empty = view.Tabulate(a.Data, columns, v.linkJob), "The ledger has no cluster yet."
		return err
	})
	v.panel("Latest rejects", wide, func(p *view.Panel) error {
		const longestRecord = 240
		a, err := v.read(report.Rejects, with(only(v.query, "timezone"), "limit", "50"))
		a.annotate(p)
		p.Table = view.Tabulate(a.Data, a.Columns, func(_ view.Row, _ string, cell *view.Cell) {
			cell.Text = shortened(cell.Text, longestRecord)
		})
		p.Empty = "Every record could be read."
		return err
	})
	return nil
}

func describeFinding(finding view.Row) view.Section {
	level := finding["level"].Text
	section := view.Section{
		Title: view.Capitalize(level) + ": " + joinNonEmpty(" on ", finding["check"].Text, finding["cluster"].Text),
		Tone:  map[string]view.Tone{"fault": view.Bad, "notice": view.Warn}[level],
		Facts: []view.Fact{fact("Cause", finding["cause"].Text)},
	}
	if size := finding.Number("gpu_hours"); size > 0 {
		section.Facts = append(section.Facts, fact("Size", table.Figure(size)+" GPU-hours"))
	}
	if remedy := finding["remedy"].Text; remedy != "" {
		section.Facts = append(section.Facts, fact("Remedy", remedy))
	}
	return section
}

// outcomes names the checks that fail, that have something to note, and that pass.
func outcomes(checks []string, findings view.Data) []view.Figure {
	var failing, noted, passing []string
	for _, check := range checks {
		switch found := findings.Where("check", check); {
		case len(found.Where("level", "fault").Rows) > 0:
			failing = append(failing, check)
		case len(found.Rows) > 0:
			noted = append(noted, check)
		default:
			passing = append(passing, check)
		}
	}
	figure := func(label string, names []string, tone view.Tone) view.Figure {
		if names == nil {
			tone = ""
		}
		return view.Figure{Label: label, Value: strconv.Itoa(len(names)), Note: strings.Join(names, ", "), Tone: tone}
	}
	return []view.Figure{
		figure("Checks that fail", failing, view.Bad), figure("Checks with a notice", noted, view.Warn),
		figure("Checks that pass", passing, view.Good),
	}
}
