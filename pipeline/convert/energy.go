package convert

import (
	"slices"

	"github.com/sluice-hpc/sluice/schemas/site"
)

// ratePower sets the figures from which a run's energy and carbon are worked out.
func (p *Price) ratePower() {
	energy, carbon := p.Epoch.Settings.Energy, p.Epoch.Carbon
	if p.GPUs != nil && !slices.ContainsFunc(p.Holdings, func(h Holding) bool { return h.Watts == 0 }) {
		for _, holding := range p.Holdings {
			p.GPUWatts += holding.Count * holding.Watts
		}
	}
	p.CPUWatts = float64(orZero(p.CPUs)) * energy.WattsPerCPU
	p.OwnMeter = energy.Meter == site.MeterJob || p.holdsWholeNodes()
	p.CO2ePerKWh = carbon.PUE * carbon.GramsPerKWh / 1000
}

// holdsWholeNodes reports whether the run is known to have had its nodes to itself.
func (p *Price) holdsWholeNodes() bool {
	size, known := p.nodeCPUs()
	return p.Epoch.Partition(p.resources.Partition).GetExclusive() || known && size > 0 && orZero(p.CPUs) >= size
}
