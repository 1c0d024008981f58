package web

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

func showHealth(v *pageRequest) error {
	if !v.viewer.Everything {
		return report.ErrForbidden
	}
	if err := v.readPeriod(); err != nil {
		return err
	}
	v.page.Lead = "The checks cover the jobs submitted from " + v.page.Lead
	v.page.Uncovered = nil // This page has no totals.
	v.page.Controls.Switches = []choices{v.periodChoices()}
	period := only(v.filters, "from", "timezone")
	if v.query.Has("to") { // Otherwise the checks go up to now, because a silence is a fault too.
		period = only(v.filters, "from", "to", "timezone")
	}
	findings := sync.OnceValues(func() (answer, error) { return v.read(report.Check, period) })
	v.figures(func() ([]view.Figure, []string, error) {
		a, err := findings()
		if err != nil {
			return nil, nil, errOmit // The first panel gives the cause.
		}
		return outcomes(audit.Names, a.Data), nil, nil
	})
	v.panel("Findings", wide, func(p *view.Panel) error {
		a, err := findings()
		a.annotate(p)
		p.Table, p.Empty = view.Tabulate(a.Data, a.Columns, markFault), "The checks find nothing."
		return err
	})
	v.panel("Clusters", wide, func(p *view.Panel) error {
		a, err := v.read(report.Status, nil)
		a.annotate(p)
		p.Table = view.Tabulate(a.Data, nonEmptyColumns(a.Data, a.Columns), v.linkJob)
		p.Empty = "The ledger has no cluster yet."
		return err
	})
	v.panel("Latest rejects", wide, func(p *view.Panel) error {
		a, err := v.read(report.Rejects, with(nil, "limit", "50"))
		a.annotate(p)
		p.Table, p.Empty = view.Tabulate(a.Data, a.Columns, shorten), "Every record could be read."
		return err
	})
	return nil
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

func markFault(row view.Row, column string, cell *view.Cell) {
	if column == "level" {
		cell.Tone = map[string]view.Tone{"fault": view.Bad, "notice": view.Warn}[row[column].Text]
	}
}

// shorten cuts a long record. The CSV has all of it.
func shorten(_ view.Row, _ string, cell *view.Cell) {
	const most = 240
	if text := []rune(cell.Text); len(text) > most {
		cell.Text = string(text[:most]) + "…"
	}
}

// nonEmptyColumns returns the columns in which some row has a value.
func nonEmptyColumns(data view.Data, columns []string) []string {
	return slices.DeleteFunc(slices.Clone(columns), func(column string) bool {
		return len(data.Where(column, "").Rows) == len(data.Rows)
	})
}
