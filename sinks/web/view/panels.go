package view

import (
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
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

// WasteFields are the columns of usage that WasteSummary reads.
const WasteFields = "waste,used_rgu_share"

// WasteSummary says how much of a total's measured usage was used. What was not measured never counts as waste.
func WasteSummary(total Row) string {
	if share := total.Number("used_rgu_share"); share >= 0 {
		return Percent(share) + " of the RGU-hours that were measured were used, and the rest were wasted."
	}
	if total.Number("wasted_rgu_hours") > 0 {
		return "Only Slurm's peaks are known. They can show that GPUs were idle, but never that they were used."
	}
	return "None of this usage was measured."
}

// AwardFields are the columns of allocations that Awards reads, and the accounts of each award.
const AwardFields = "award,cluster,start,end,resource,measure,kind,awarded_years,used_years,left_years,pace," +
	"awarded_cost,used_cost,left_cost,runs_out,covered_share,accounts"

// PaceNote explains the table of Awards.
const PaceNote = "Use counts from each award's start, for all who used it. The pace is over the time that the " +
	"ledger covers, and at 100% spends the award exactly by its end."

// Awards lays out rows of allocations, and returns the columns that it shows.
func Awards(allocations Data, link func(row Row, column string, cell *Cell)) (*Table, []string) {
	columns := allocations.Shown("award", "cluster", "awarded_years", "used_years", "left_years", "pace", "runs_out",
		"covered_share", "resource", "kind", "start", "end", "unknown_gpu_hours", "uncounted_job_hours")
	table := Tabulate(allocations, columns, func(row Row, column string, cell *Cell) {
		if amount, isAmount := strings.CutSuffix(column, "_years"); isAmount {
			*cell = Show(row, row.AmountColumn(amount))
		}
		switch {
		case column == "cluster" && cell.Text == Absent:
			cell.Text = "all"
		case column == "start" || column == "end":
			cell.Text = Instant(row.Time(column))
		case column == "resource" && cell.Text == schemas.ResourceCost:
			cell.Text = "Money"
		case column == "resource":
			cell.Text = Title(cell.Text) + "-years, " + row["measure"].Text
		case column == "covered_share" && row.Number(column) < nearlyAll:
			cell.Tone = Warn
		case column == "left_years" && row.Amount("left") < 0:
			cell.Tone = Bad
		case column == "runs_out" && cell.Text != Absent:
			day, _ := time.Parse(time.DateOnly, cell.Text) // The report wrote it.
			cell.Text, cell.Tone = Instant(day), Warn
		case column == "used_years" && row.Amount("used") >= 0:
			cell.Bar = new(min(100, 100*row.Amount("used")/row.Amount("awarded")))
		}
		if link != nil {
			link(row, column, cell)
		}
	})
	return table, columns
}
