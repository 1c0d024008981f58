package invoice

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

func (s *Statement) sheet() (view.Sheet, error) {
	batch := s.batch
	chart, err := s.chart()
	if err != nil {
		return view.Sheet{}, err
	}
	whose := "this " + batch.By
	if batch.By == "supervisor" {
		whose += "'s people"
	}
	sheet := view.Sheet{
		Kind: "Statement for " + batch.Month.Format("January 2006"), Title: s.Name,
		Lead: fmt.Sprintf("Usage by %s, %s to %s, %s",
			whose, view.Instant(batch.Month), view.Instant(batch.end()), batch.Month.Location()),
		Uncovered: batch.uncovered, Figures: s.figures(),
		Panels: slices.Concat([]view.Panel{chart, s.awardPanel()}, s.usagePanels(),
			[]view.Panel{{Title: "What these figures rest on", Wide: true, Facts: s.basis()}}),
	}
	if only := batch.narrowing(); only != "" {
		sheet.Kind = "Partial statement for " + batch.Month.Format("January 2006")
		sheet.Notices = append(sheet.Notices, "This is not the whole month's usage. It has only "+only+".")
	}
	if batch.AsOf != "" {
		sheet.Kind += ", as of " + view.Instant(batch.At)
	}
	if batch.At.Before(batch.end()) {
		sheet.Notices = append(sheet.Notices, "The month was not over when this statement was computed.")
	}
	return sheet, nil
}

// usagePanels start with the coarsest. Only that has the columns of waste, so that the others fit the paper's width.
func (s *Statement) usagePanels() []view.Panel {
	var waste []string
	if s.measured() {
		waste = []string{"used_rgu_hours", "wasted_rgu_hours", "unmeasured_rgu_hours"}
	}
	if s.batch.By == "person" {
		return []view.Panel{
			s.usagePanel("By account", s.accounts, waste, "account", "cluster"),
			s.usagePanel("By login", s.logins, nil, "user", "cluster"),
		}
	}
	byPerson := s.usagePanel("By person", s.persons, waste, "person")
	byLogin := s.usagePanel("By person and cluster", s.logins, nil, "person", "user", "cluster")
	if s.batch.By == "account" {
		return []view.Panel{byPerson, byLogin}
	}
	byPerson.Note = "Where a person has several supervisors, hours are this supervisor's part, and jobs count in full."
	return []view.Panel{byPerson, s.usagePanel("By account", s.accounts, nil, "account", "cluster"), byLogin}
}

func (s *Statement) figures() []view.Figure {
	figure := func(column, note string) view.Figure {
		return view.Figure{Label: view.Title(column), Value: table.Figure(s.Total.Number(column)), Note: note}
	}
	figures := []view.Figure{
		figure("rgu_hours", "held"), figure("billed_rgu_hours", "charged"), figure("gpu_hours", "held"),
		figure("cpu_hours", "held"), figure("jobs", "ran in the month"),
	}
	if currency := s.batch.Currency; currency != "" {
		figures = append(figures, view.Figure{Label: "Cost", Value: view.Show(s.Total, "cost").Text, Note: currency})
	}
	if s.measured() {
		figures = append(figures, figure("wasted_rgu_hours", "of those measured"))
	}
	for _, gap := range s.batch.gaps() {
		if size := s.Total.Number(gap.Column); size > 0 {
			figures = append(figures, view.Figure{
				Label: "Left out", Value: table.Figure(size), Note: gap.Words, Tone: view.Warn,
			})
		}
	}
	return figures
}

// gaps returns the columns that say what a statement's totals leave out.
func (r Request) gaps() []view.Gap {
	if r.Currency == "" {
		return view.Gaps
	}
	return append(slices.Clone(view.Gaps), view.Unpriced)
}

// LeftOut says what a row of the usage report leaves out, in phrases such as "100 GPU-hours of unknown RGU".
func LeftOut(usage view.Row) (phrases []string) {
	for _, gap := range append(slices.Clone(view.Gaps), view.Unpriced) {
		if size := usage.Number(gap.Column); size > 0 {
			phrases = append(phrases, table.Figure(size)+" "+gap.Words)
		}
	}
	return phrases
}

func (s *Statement) measured() bool {
	wasted, _ := s.Total["wasted_rgu_hours"].Float() // Slurm's peaks show waste, and no use
	return wasted > 0 || s.Total["used_rgu_share"].Kind != table.KindNull
}

// chart falls back on CPU-hours for those who held no known RGU.
func (s *Statement) chart() (panel view.Panel, err error) {
	column := "cpu_hours"
	if s.Total.Number("rgu_hours") > 0 {
		column = "rgu_hours"
	}
	c := s.batch.timeline.Chart(view.Title(column) + " each day")
	c.Bars = s.batch.timeline.Stack(s.days, "cluster", column)
	s.batch.timeline.NoteGaps(c, s.days)
	panel = view.Panel{Title: view.Title(column) + " by cluster", Wide: true}
	panel.Chart, err = c.HTML()
	return panel, err
}

func (s *Statement) awardPanel() view.Panel {
	panel := view.Panel{Title: "Against the award", Wide: true, Empty: "No award covers this usage."}
	awards, columns := view.Awards(s.awards, func(award view.Row, column string, cell *view.Cell) {
		if column == "resource" && award[column].Text == schemas.ResourceCost {
			cell.Text = cmp.Or(s.batch.Currency, cell.Text)
		}
	})
	if awards == nil {
		return panel
	}
	// To fit the paper's width, the two dates share a column, and those that say only the usual are left out.
	start, end := slices.Index(columns, "start"), slices.Index(columns, "end")
	awards.Columns[start].Title = "Period"
	for _, row := range awards.Rows {
		row[start].Text += " to " + row[end].Text
	}
	usual := map[string]string{"kind": "budget", "covered_share": table.Percent(1)}
	var kept []int
	for i, column := range columns {
		isUnusual := func(row []view.Cell) bool { return usual[column] == "" || row[i].Text != usual[column] }
		if i != end && slices.ContainsFunc(awards.Rows, isUnusual) {
			kept = append(kept, i)
		}
	}
	panel.Table = someColumns(awards, kept)
	panel.Note = "As they stood on " + view.Instant(s.batch.asOf()) + ". " + view.PaceNote
	return panel
}

func (s *Statement) usagePanel(title string, usage view.Data, more []string, dimensions ...string) view.Panel {
	figures := slices.Concat([]string{"jobs", "cpu_hours", "gpu_hours", "rgu_hours", "billed_rgu_hours"},
		s.batch.ifPriced("cost"), more)
	for _, gap := range s.batch.gaps() {
		figures = append(figures, gap.Column)
	}
	if usage.Rows = slices.Clone(usage.Rows); len(dimensions) == 1 { // Otherwise a name's rows stay together.
		usage.LargestFirst("rgu_hours")
	}
	columns := usage.Shown(slices.Concat(dimensions, figures)...)
	shown := view.Tabulate(usage, columns, func(row view.Row, column string, cell *view.Cell) {
		if slices.Contains(dimensions, column) {
			cell.Text = view.Name(column, row.Filter(column))
		}
	})
	view.Gauge(shown, usage, columns, "rgu_hours", usage.Largest("rgu_hours"))
	if shown != nil {
		shown.Total = make([]view.Cell, len(columns))
		for i := len(dimensions); i < len(columns); i++ {
			shown.Total[i] = view.Show(s.Total, columns[i])
			shown.Total[i].Numeric = true
		}
		shown.Total[0].Text = "Total"
	}
	return view.Panel{Title: title, Wide: true, Table: shown}
}

func (s *Statement) basis() []view.Fact {
	batch := s.batch
	position := func(p Position) string {
		return fmt.Sprintf("message %d of the jobs stream and message %d of the rates stream", p.Jobs, p.Rates)
	}
	computed := "At " + position(batch.Stored) + "."
	if batch.Published != batch.Stored {
		computed += " Later events, up to " + position(batch.Published) + ", arrived meanwhile and may count too."
	}
	gaps := LeftOut(s.Total)
	if batch.uncovered != nil {
		gaps = append(gaps, "any jobs in the time that the ledger does not cover")
	}
	unknown := "Nothing is left out."
	if gaps != nil {
		unknown = "The totals leave out " + strings.Join(gaps, ", and ") + "."
	}
	facts := [][2]string{
		{"Units", "An RGU (Reference GPU Unit) makes GPU models comparable. " +
			"Billed RGUs are what the scheduler charged, which CPUs or memory can raise."},
		{"Waste", view.WasteSummary(s.Total)},
		{"Unknowns", unknown},
		{"Stream position", computed},
		{"Computed", view.Instant(batch.At)},
	}
	if batch.AsOf != "" {
		facts[len(facts)-1][0] = "As the ledger stood"
	}
	if batch.Currency != "" {
		facts = slices.Insert(facts, 1, [2]string{"Cost", "In " + batch.Currency + ". This is not an invoice: " +
			"an invoice rounds each line, and also has credits and changes in earlier months."})
	}
	var shown []view.Fact
	for _, fact := range facts {
		shown = append(shown, view.Fact{Label: fact[0], Cell: view.Cell{Text: fact[1]}})
	}
	return shown
}
