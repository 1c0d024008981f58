package site

import (
	"slices"
	"time"
)

// Energy says what a cluster's meters cover, and how to estimate a run that has none of its own.
type Energy struct {
	// Meter is MeterJob where a reading is the job's own even on a shared node. The default is MeterNode.
	Meter string `yaml:"meter,omitempty"`
	// WattsPerCPU is what a node draws beside its GPUs, divided by its CPUs.
	WattsPerCPU float64 `yaml:"watts_per_cpu,omitempty"`
}

// What a meter may cover.
const (
	MeterNode = "node"
	MeterJob  = "job"
)

// Carbon is what a cluster's electricity emits.
type Carbon struct {
	// PUE is the power of the whole building over that of its computers.
	PUE float64 `yaml:"pue"`
	// GramsPerKWh is the grid's CO2-equivalent.
	GramsPerKWh float64 `yaml:"grams_per_kwh"`
	Span        `yaml:",inline"`
}

func (s Settings) checkEnergy(f *faults, zone *time.Location) {
	f.require(slices.Contains([]string{"", MeterNode, MeterJob}, s.Energy.Meter), "energy: meter must be node or job")
	f.require(s.Energy.WattsPerCPU >= 0 && s.Energy.WattsPerCPU < 1000, "energy: watts_per_cpu must be from 0 to 1000")
	for i, carbon := range s.Carbon {
		key := f.entry("carbon", i, carbon.Span, zone)
		f.require(carbon.PUE >= 1 && carbon.PUE < 10, key+": pue must be from 1 to 10, such as 1.2")
		f.require(carbon.GramsPerKWh >= 1 && carbon.GramsPerKWh < 5000,
			key+": grams_per_kwh must be from 1 to 5000; a grid's 0.35 kg is 350")
	}
}
