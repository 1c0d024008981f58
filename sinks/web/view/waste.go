package view

import (
	"github.com/sluice-hpc/sluice/sinks/table"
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
		return table.Percent(share) + " of the RGU-hours that were measured were used, and the rest were wasted."
	}
	if total.Number("wasted_rgu_hours") > 0 {
		return "Only Slurm's peaks are known. They can show that GPUs were idle, but never that they were used."
	}
	return "None of this usage was measured."
}
