package invoice

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/paper"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// widestStatement has every column that a statement can have, large figures that all differ, and long names.
func widestStatement(name string) *Statement {
	next := 40_266_000.0
	withFigures := func(row view.Row) view.Row {
		names := []string{
			"jobs", "cpu_hours", "gpu_hours", "rgu_hours", "billed_rgu_hours", "used_rgu_hours", "wasted_rgu_hours",
			"unmeasured_rgu_hours", "awarded_years", "used_years", "left_years", "uncounted_job_hours",
			"cost", view.Unpriced.Column,
		}
		for _, gap := range view.Gaps {
			names = append(names, gap.Column)
		}
		for _, column := range names {
			next += 7
			row[column] = table.Number(next)
		}
		row["used_rgu_share"], row["pace"], row["covered_share"] = table.Number(.5), table.Number(1.25), table.Number(1)
		return row
	}
	s := &Statement{Name: name, Total: withFigures(view.Row{"supervisor": table.Text(name)})}
	s.batch = &Batch{Request: march, Statements: []*Statement{s}, At: march.end()}
	s.batch.uncovered = []string{"Alpha is not covered.", "Beta is not covered.", "Gamma is not covered."}
	s.batch.Currency = "CAD"
	s.batch.timeline.Every = "day"
	for day := march.Month; day.Before(march.end()); day = day.AddDate(0, 0, 1) {
		s.batch.timeline.Periods.Rows = append(s.batch.timeline.Periods.Rows, view.Row{
			"period": table.Time(day), "since": table.Time(day), "until": table.Time(day.AddDate(0, 0, 1)),
			"covered_seconds": table.Count(86400), "fully_covered_seconds": table.Count(86400),
		})
		s.days.Rows = append(s.days.Rows, withFigures(view.Row{"period": table.Time(day), "cluster": table.Text("a")}))
	}
	for i := range 45 {
		s.logins.Rows = append(s.logins.Rows, withFigures(view.Row{
			"person": table.Text(fmt.Sprint("Hélène Wolfeschlegelsteinhausenbergerdorff ", i)),
			"user":   table.Text("wolfeschlegelsteinhausen"), "cluster": table.Text("tamia-production"),
			"account": table.Text("rrg-wolfeschlegelsteinhausen-ab_gpu"),
		}))
	}
	s.persons, s.accounts.Rows = s.logins, s.logins.Rows[:3]
	s.awards.Rows = []view.Row{withFigures(view.Row{
		"award": table.Text("rrg-wolfeschlegelsteinhausen-ab"), "resource": table.Text("rgu"),
		"measure": table.Text("billed"), "kind": table.Text("budget"), "start": table.Time(march.Month),
		"end": table.Time(march.end()), "runs_out": table.Text("2025-03-29"),
	})}
	return s
}

const name = `Ada "</style>\ Côté`

func TestOnPaper(t *testing.T) {
	printer := paper.NewPrinter(t)
	t.Run("a statement prints whole", func(t *testing.T) { aStatementPrintsWhole(t, printer) })
	t.Run("an invoice prints whole", func(t *testing.T) { anInvoicePrintsWhole(t, printer) })
}

func anInvoicePrintsWhole(t *testing.T, printer *paper.Printer) {
	money := func(text string) table.Cell { return table.Cell{Kind: table.KindDecimal, Text: text} }
	in := Invoice{head: view.Row{
		"invoice": table.Count(12345), "month": table.Text("2025-03"), "payer": table.Text(name),
		"amount": money("-81234568.68"), "currency": table.Text("CAD"), "timezone": table.Text("UTC"),
		"since": table.Time(march.Month), "until": table.Time(march.end()), "closed": table.Time(march.end()),
	}}
	for i := range 70 {
		in.lines.Rows = append(in.lines.Rows, view.Row{
			"kind": table.Text("usage"), "quantity": money(fmt.Sprint(40_266_000+i, ".1234")),
			"description": table.Text("Billed RGU-hours on tamia-production, account rrg-wolfeschlegelsteinhausen_gpu"),
			"price":       money("0.004912345678"), "amount": money(fmt.Sprint(1_197_000+i, ".25")),
		})
	}
	in.lines.Rows = append(in.lines.Rows, view.Row{
		"kind": table.Text("credit"), "description": table.Text(strings.Repeat("W", 500)),
		"amount": money("-1234567.89"),
	})
	page, err := save(t.TempDir(), in.files)
	require.NoError(t, err)
	for size, pages := range printer.RequireEveryFigure(t, page.Text, name) {
		assert.Greater(t, len(pages), 1, size)
		assert.Regexp(t, `Total +-81,234,568\.68`, pages[len(pages)-1], size)
	}
}

func aStatementPrintsWhole(t *testing.T, printer *paper.Printer) {
	s, dir := widestStatement(name), t.TempDir()
	s.File = "statement"
	page, err := save(dir, s.Files)
	require.NoError(t, err)

	for size, pages := range printer.RequireEveryFigure(t, page.Text, name) {
		all := strings.Join(pages, "\n")
		assert.Greater(t, len(pages), 2, size)
		assert.Contains(t, all, "Gamma is not covered.", size)
		// After a total comes the next table's title, and no further row.
		marks := regexp.MustCompile(`Total|Hélène|By person|By account|What these`).FindAllString(all, -1)
		assert.Regexp(t, `^(By (person|account)(Hélène)*Total)+What these$`, strings.Join(marks, ""), size)
	}
}
