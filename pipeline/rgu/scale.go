package rgu

import (
	"cmp"
	"slices"
)

// DefaultScale is the scale of a site that names none.
const DefaultScale = "iguane-1.0"

// scales give a model's RGUs, or 0 if they have no value for it.
var scales = map[string]func(spec) float64{
	DefaultScale: weighted("A100-SXM4-40GB", spec{fp16: 1.6, fp32: 1.6, memoryGB: 0.8}),
	"iguane-2.0": weighted("A100-SXM4-80GB", spec{fp16: 0.2, fp32: 0.1, tf32: 0.2, memoryGB: 0.25, bandwidth: 0.25}),
	"alliance":   func(s spec) float64 { return s.alliance },
}

// weighted scores a model by the weighted ratios of its specifications to a
// reference model's.
func weighted(reference string, weight spec) func(spec) float64 {
	base := catalogue[slices.IndexFunc(catalogue, func(s spec) bool { return s.name == reference })]
	return func(s spec) float64 {
		if s.fp32 == 0 {
			return 0
		}
		// A GPU without a faster format computes it at its fp32 rate.
		return weight.fp16*(cmp.Or(s.fp16, s.fp32)/base.fp16) +
			weight.fp32*(s.fp32/base.fp32) +
			weight.tf32*(cmp.Or(s.tf32, s.fp32)/base.tf32) +
			weight.memoryGB*(s.memoryGB/base.memoryGB) +
			weight.bandwidth*(s.bandwidth/base.bandwidth)
	}
}
