package web

import (
	"slices"
	"sync"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

func showHealth(v *visit) error {
	if !v.viewer.Everything {
		return report.ErrForbidden
	}
	v.page.Lead = "Whether the ledger is current and sound. Times are in UTC."
	findings := sync.OnceValues(func() (answer, error) { return v.read(checkEndpoint, nil) })
	v.panel("Findings", wide, func(p *view.Panel) error {
		a, err := findings()
		a.credit(p)
		p.Table, p.Empty = view.Tabulate(a.Data, a.Columns, markFault), "The checks find nothing."
		return err
	})
	v.panel("Clusters", wide, func(p *view.Panel) error {
		a, err := v.read(statusEndpoint, nil)
		a.credit(p)
		p.Table, p.Empty = view.Tabulate(a.Data, inUse(a.Data, a.Columns), v.linkJob), "The ledger has no cluster yet."
		return err
	})
	v.panel("Checks", wide, func(p *view.Panel) error {
		a, err := findings()
		if err != nil {
			return errOmit // the first panel has the cause
		}
		p.Table = &view.Table{Rows: make([][]view.Cell, 1)}
		for _, check := range v.Audit.Checks {
			outcome := view.Cell{Text: "passes", Tone: view.Good}
			if found := a.Where("check", check); len(found.Where("level", "fault").Rows) > 0 {
				outcome = view.Cell{Text: "fails", Tone: view.Bad}
			} else if len(found.Rows) > 0 {
				outcome = view.Cell{Text: "notice", Tone: view.Warn}
			}
			p.Table.Columns, p.Table.Rows[0] = append(p.Table.Columns, view.Column{Title: check}), append(p.Table.Rows[0], outcome)
		}
		return nil
	})
	v.panel("Latest rejects", wide, func(p *view.Panel) error {
		a, err := v.read(endpoint{Report: report.Rejects}, with(nil, "limit", "50"))
		a.credit(p)
		p.Table, p.Empty = view.Tabulate(a.Data, a.Columns, shorten), "Every record could be read."
		return err
	})
	return nil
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

// inUse returns the columns in which some row has a value.
func inUse(data view.Data, columns []string) []string {
	return slices.DeleteFunc(slices.Clone(columns), func(column string) bool { return len(data.Where(column, "").Rows) == len(data.Rows) })
}
