package view

import (
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
)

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
	shown := Tabulate(allocations, columns, func(row Row, column string, cell *Cell) {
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
			cell.Text, cell.Tone = Instant(row.Time(column)), Warn
		case column == "used_years" && row.Amount("used") >= 0:
			cell.Bar = new(min(100, 100*row.Amount("used")/row.Amount("awarded")))
		}
		if link != nil {
			link(row, column, cell)
		}
	})
	shown.Emphasize(slices.Index(columns, "left_years"))
	return shown, columns
}

// AmountColumn returns the column in which an award's row has an amount such as "used": used_cost for an award in
// money, and otherwise used_years.
func (r Row) AmountColumn(amount string) string {
	if r["resource"].Text == schemas.ResourceCost {
		return amount + "_cost"
	}
	return amount + "_years"
}

// Amount returns an amount of an award in the award's own unit, or NaN if it is unknown.
func (r Row) Amount(amount string) float64 { return r.Number(r.AmountColumn(amount)) }

// AwardMeasure returns the measure of usage that counts against the award of a row.
func (r Row) AwardMeasure() string {
	switch resource := r["resource"].Text; {
	case resource == schemas.ResourceCost:
		return "cost"
	case r["measure"].Text == "billed":
		return "billed_" + resource + "_hours"
	default:
		return resource + "_hours"
	}
}
