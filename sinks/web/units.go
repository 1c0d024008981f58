package web

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/web/api"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// unit is what a page's figures count.
type unit struct {
	// hours and mean are its columns in usage. held names what is held for those hours.
	hours, mean, held string
	// resource ends the names of the columns of queue and utilization, as in mean_gpus and capacity_gpus.
	resource string
}

var (
	rguUnit  = unit{"rgu_hours", "mean_rgu", "RGUs", "rgu"}
	cpuUnit  = unit{"cpu_hours", "mean_cpus", "CPUs", "cpus"}
	costUnit = unit{"cost", "mean_rgu", "RGUs", "rgu"}
	units    = []unit{
		{"gpu_hours", "mean_gpus", "GPUs", "gpus"}, rguUnit,
		{"billed_rgu_hours", "mean_billed_rgu", "billed RGUs", "rgu"}, cpuUnit, costUnit,
	}
)

func (u unit) title() string { return view.Title(u.hours) }

// installed names what a cluster has of the unit, and utilization is the column with the part of that in use.
func (u unit) installed() string   { return strings.TrimPrefix(u.held, "billed ") }
func (u unit) utilization() string { return strings.TrimSuffix(u.resource, "s") + "_utilization" }

func parseUnit(measure string) (unit, error) {
	measure = strings.ReplaceAll(strings.ToLower(cmp.Or(measure, rguUnit.hours)), "-", "_")
	if i := slices.IndexFunc(units, func(u unit) bool { return u.hours == measure }); i >= 0 {
		return units[i], nil
	}
	return unit{}, api.BadRequest("measure: use gpu_hours, rgu_hours, billed_rgu_hours, cpu_hours or cost")
}
