package rgu

import (
	"cmp"
	"maps"
	"slices"
)

const (
	// DefaultScale is the scale of a site that names none.
	DefaultScale = "iguane-1.0"
	// SARCScale is the one that SARC uses: IGUANE's version 1.0 as revised in August 2025. The revision lowered the
	// P100 and the GeForce models without a new version number.
	SARCScale = "iguane-1.0-2025-08"
)

var iguane1 = weighted("A100-SXM4-40GB", spec{fp16: 1.6, fp32: 1.6, memoryGB: 0.8})

// scales give a model's RGUs, or 0 if they have no value for it.
var scales = map[string]func(spec) float64{
	DefaultScale: iguane1,
	SARCScale: func(s spec) float64 {
		s.fp16 = cmp.Or(s.revisedFP16, s.fp16)
		return cmp.Or(s.revisedRGU, iguane1(s))
	},
	"iguane-2.0": weighted("A100-SXM4-80GB", spec{fp16: 0.2, fp32: 0.1, tf32: 0.2, memoryGB: 0.25, bandwidth: 0.25}),
	"alliance":   func(s spec) float64 { return s.allianceRGU },
}

// Scales returns the names of the scales, in order.
func Scales() []string { return slices.Sorted(maps.Keys(scales)) }

// weighted scores a model by the weighted ratios of its specifications to a reference model's. It gives no value to
// a model of which a figure with a weight is unknown.
func weighted(reference string, weight spec) func(spec) float64 {
	base := catalogue[slices.IndexFunc(catalogue, func(m model) bool { return m.title == reference })].spec
	figures := func(s spec) [5]float64 { return [...]float64{s.fp16, s.fp32, s.tf32, s.memoryGB, s.bandwidth} }
	weights, references := figures(weight), figures(base)
	return func(s spec) (score float64) {
		for i, figure := range figures(s) {
			if figure == 0 && weights[i] != 0 {
				return 0
			}
			score += weights[i] * (figure / references[i])
		}
		return score
	}
}
