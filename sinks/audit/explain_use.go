package audit

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// UseTitle heads what UseLines gives.
const UseTitle = "What it used"

// UseFields are the columns of the report `jobs` that UseLines reads.
var UseFields = slices.Concat(columns.Efficiency.Names(), columns.Bundles["energy"],
	[]string{"mem_mib", "sm_occupancy"})

var sourceWords = map[string]string{
	"scheduler": "by the scheduler's record", "jobstats": "by Jobstats", "prometheus": "by Prometheus",
	"meter": "by a meter that covered this run alone", "gpu_meter": "by the GPUs' power in Prometheus",
	"estimate": "estimated from rated power",
}

// UseLines says in words what a run used, and where each figure is from. It leaves out what is unknown.
func UseLines(run map[string]table.Cell) (lines []Line) {
	value := func(column string) float64 { x, _ := run[column].Float(); return x }
	add := func(label, column, words, sourceColumn string) {
		if _, known := run[column].Float(); known {
			if source := sourceWords[run[sourceColumn].Text]; source != "" {
				words += ", " + source
			}
			lines = append(lines, Line{label, words})
		}
	}
	percent := func(column string) string { return fmt.Sprintf("%.1f%%", 100*value(column)) }
	gib := func(column string) string { return significant(value(column)/1024) + " GiB" }

	add("CPU efficiency", "cpu_efficiency", percent("cpu_efficiency"), "cpu_source")
	memory := percent("memory_efficiency")
	if value("mem_mib") > 0 {
		memory += " (" + gib("used_mem_mib") + " of " + gib("mem_mib") + " at its peak)"
	}
	add("memory efficiency", "memory_efficiency", memory, "memory_source")
	add("GPU utilisation", "gpu_utilization", percent("gpu_utilization"), "gpu_source")
	if run["gpu_source"].Text == "peak" {
		words := "unknown: Slurm records only peaks, and these are too high to show idle time"
		if _, idle := run["gpu_idle_share"].Float(); idle {
			words = "at most " + percent("gpu_ceiling") + ", by Slurm's peaks"
		}
		add("GPU utilisation", "gpu_ceiling", words, "")
	}
	add("SM occupancy", "sm_occupancy", percent("sm_occupancy")+", "+sourceWords["prometheus"], "")
	add("GPU memory", "used_gpu_mem_mib", gib("used_gpu_mem_mib")+", by Slurm's peaks", "")
	if source := run["energy_source"].Text; source != "" {
		add("energy", "energy_kwh", significant(value("energy_kwh"))+" kWh", "energy_source")
		if source == "gpu_meter" && value("estimated_kwh") > 0 {
			add("of which estimated", "estimated_kwh", significant(value("estimated_kwh"))+" kWh", "")
		}
		add("carbon", "co2e_kg", significant(value("co2e_kg"))+" kg CO2e", "")
	}
	if advice := run["advice"].Text; advice != "" {
		lines = append(lines, Line{"advice", advice})
	}
	return lines
}

// significant keeps three digits, with no exponent.
func significant(x float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'e', 2, 64), 64)
	return number(rounded)
}
