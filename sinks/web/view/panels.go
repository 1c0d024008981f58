package view

import (
	"time"

	"github.com/sluice-hpc/sluice/sinks/web/chart"
)

// Waste stacks the RGU-hours that were held by what became of them.
func (t Timeline) Waste(usage Data) []chart.Series {
	unmeasured := t.Series("Not measured", usage, "unmeasured_rgu_hours")
	unmeasured.Muted = true
	return []chart.Series{
		t.Series("Used", usage, "used_rgu_hours"), t.Series("Wasted", usage, "wasted_rgu_hours"), unmeasured,
	}
}

// Measured returns the RGU-hours that were seen to be wasted, and all that were seen.
// Reports give NULL for a part that is 0 beside unmeasured usage.
func Measured(usage Data) (wasted, all float64) {
	seen := func(column string) float64 {
		if sum := usage.Sum(column); sum > 0 {
			return sum
		}
		return 0
	}
	return seen("wasted_rgu_hours"), seen("wasted_rgu_hours") + seen("used_rgu_hours")
}

// WasteSummary says how much of the measured usage was wasted. What was not measured never counts as waste.
func WasteSummary(usage Data) string {
	if wasted, measured := Measured(usage); measured > 0 {
		return Percent(wasted/measured) + " of the " + Number(measured) + " RGU-hours that were measured were wasted."
	}
	return "None of this usage was measured."
}

// AddAccounts gives each row of allocations the accounts of its award, from the awards report.
func AddAccounts(allocations, awards Data) {
	key := func(r Row) [4]string {
		return [4]string{r["award"].Text, r["cluster"].Text, r["start"].Text, r["resource"].Text}
	}
	byKey := map[[4]string]Row{}
	for _, award := range awards.Rows {
		byKey[key(award)] = award
	}
	for _, row := range allocations.Rows {
		row["accounts"] = byKey[key(row)]["accounts"]
	}
}

// Awards lays out rows of allocations, and returns the columns that it shows.
func Awards(allocations Data, link func(row Row, column string, cell *Cell)) (*Table, []string) {
	columns := allocations.Shown("award", "cluster", "awarded_years", "used_years", "left_years", "pace", "runs_out",
		"resource", "kind", "start", "end", "unknown_gpu_hours", "uncounted_job_hours")
	table := Tabulate(allocations, columns, func(row Row, column string, cell *Cell) {
		switch {
		case column == "cluster" && cell.Text == Absent:
			cell.Text = "all"
		case column == "start" || column == "end":
			cell.Text = Instant(row.Time(column))
		case column == "resource":
			cell.Text = Title(cell.Text) + "-years, " + row["measure"].Text
		case column == "left_years" && row.Number(column) < 0:
			cell.Tone = Bad
		case column == "runs_out" && cell.Text != Absent:
			day, _ := time.Parse(time.DateOnly, cell.Text) // the report wrote it
			cell.Text, cell.Tone = Instant(day), Warn
		case column == "used_years" && row.Number(column) >= 0:
			cell.Bar = new(min(100, 100*row.Number(column)/row.Number("awarded_years")))
		}
		if link != nil {
			link(row, column, cell)
		}
	})
	return table, columns
}
