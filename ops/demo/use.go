package demo

import (
	"github.com/sluice-hpc/sluice/ops/simulate"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// dumps gives each cluster with sacct text another source of measurements: Jobstats, and Slurm's own steps.
var dumps = map[string]simulate.TextOptions{
	"aspen": {Fields: simulate.JobstatsFields},
	"birch": {Fields: simulate.StepFields, Steps: true},
}

// withEnergy adds invented figures for a cluster's power and its grid.
func withEnergy(settings site.Settings) site.Settings {
	settings.Energy.WattsPerCPU, settings.Carbon = 10, []site.Carbon{{PUE: 1.25, GramsPerKWh: 40}}
	return settings
}
