package infer

import (
	"math"
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
)

// Bounds are the least and the most that a weight can be, given the jobs.
type Bounds struct{ Low, High float64 }

// widestDecided is how far apart, as a share, the bounds of a weight may be for
// it to be stated. Truncation alone leaves a weight of 16 anywhere up to 17.
const widestDecided = 0.1

// Weight returns the number with the fewest digits within the bounds, which is
// what an administrator would have typed, and whether the bounds are close enough.
func (b Bounds) Weight() (float64, bool) {
	if b.Low <= 0 || b.High > b.Low*(1+widestDecided) {
		return 0, false
	}
	for digits := -int(math.Log10(b.High)) - 1; ; digits++ {
		scale := math.Pow10(digits)
		if rounded := math.Ceil((b.Low-tolerance)*scale) / scale; rounded > 0 && rounded <= b.High+tolerance {
			return math.Round(rounded*1e9) / 1e9, true
		}
	}
}

// overlaps allows for rounding, which can part two ranges by a hair.
func (b Bounds) overlaps(other Bounds) bool {
	const hair = 1.0001
	return b.Low <= other.High*hair && other.Low <= b.High*hair
}

// verdict is what a set of shapes decides.
type verdict struct {
	// mode is unknown if several explain the shapes.
	mode   schemas.BillingMode
	bounds []Bounds
}

// judge bounds each weight over every model that explains the shapes.
func judge(shapes []*shape, weights int) verdict {
	v := verdict{bounds: slices.Repeat([]Bounds{{math.Inf(1), 0}}, weights)}
	var fitting []schemas.BillingMode
	for _, mode := range modes {
		m := fitMode(mode, shapes, make([]float64, weights))
		if m == nil {
			continue
		}
		if mode == gpuCount {
			v = verdict{gpuCount, slices.Repeat([]Bounds{{1, 1}}, weights)}
			v.bounds[cpuWeight], v.bounds[memWeight] = Bounds{0, largestWeight}, Bounds{0, largestWeight}
			return v
		}
		fitting = append(fitting, mode)
		for i, all := range v.bounds {
			own := m.bound(shapes, i)
			v.bounds[i] = Bounds{min(all.Low, own.Low), max(all.High, own.High)}
		}
	}
	if len(fitting) == 1 {
		v.mode = fitting[0]
	}
	return v
}

// bound returns the range of one weight among the models of m's mode.
func (m *model) bound(shapes []*shape, weight int) Bounds {
	if m.mode == maxTRES {
		// m has every weight at its most. A shape that the others cannot reach even
		// then was billed by this one.
		bounds := Bounds{High: m.weights[weight]}
		others := &model{maxTRES, slices.Clone(m.weights)}
		others.weights[weight] = 0
		for _, s := range shapes {
			for i, count := range s.counts {
				if i == weight && count > 0 && !others.explains(s) {
					bounds.Low = max(bounds.Low, s.billing/count)
				}
			}
		}
		return bounds
	}
	extreme := func(direction, ifLost float64) float64 {
		objective := make([]float64, len(m.weights))
		objective[weight] = direction
		if best := fitMode(m.mode, shapes, objective); best != nil {
			return best.weights[weight]
		}
		return ifLost // to rounding: the weight then counts as undecided
	}
	low, high := extreme(-1, 0), extreme(1, largestWeight)
	return Bounds{min(low, high), max(low, high)}
}
