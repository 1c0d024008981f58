package infer

import (
	"math"
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
)

// Bounds are the least and the most that a weight can be, given the jobs.
type Bounds struct{ Low, High float64 }

// anyWeight bounds a weight of which the jobs say nothing.
var anyWeight = Bounds{0, largestWeight}

// widestDecided is how far apart, as a share, the bounds of a weight may be for
// it to be stated. Truncation alone leaves a weight of 16 anywhere up to 17.
const widestDecided = 0.1

// Decided reports whether the bounds are close enough for a weight to be stated. A lower bound within the tolerance
// of 0 is a rounding error, and decides nothing.
func (b Bounds) Decided() bool { return b.Low > tolerance && b.High <= b.Low*(1+widestDecided) }

// Weight returns the number with the fewest digits within the bounds, which is what an administrator would have
// typed. It returns false if the weight is not decided.
func (b Bounds) Weight() (float64, bool) {
	if !b.Decided() {
		return 0, false
	}
	const mostDigits = 9
	for digits := -int(math.Log10(b.High)) - 1; digits <= mostDigits; digits++ {
		scale := math.Pow10(digits)
		if rounded := math.Ceil((b.Low-tolerance)*scale) / scale; rounded > 0 && rounded <= b.High+tolerance {
			return math.Round(rounded*1e9) / 1e9, true
		}
	}
	return b.High, true // rounding errors have left the bounds crossed
}

// overlaps reports whether two ranges meet. It allows for rounding errors, which can leave a small gap.
func (b Bounds) overlaps(other Bounds) bool {
	const slack = 1.0001
	return b.Low <= other.High*slack && other.Low <= b.High*slack
}

// solution is the mode and the bounds of each weight that a set of shapes allows.
type solution struct {
	// mode is unknown if several explain the shapes.
	mode   schemas.BillingMode
	bounds []Bounds
}

// solve bounds each weight over every model that explains the shapes.
func solve(shapes []*shape, weights int) solution {
	v := solution{bounds: slices.Repeat([]Bounds{{math.Inf(1), 0}}, weights)}
	var fitting []schemas.BillingMode
	for _, mode := range modes {
		m := fitMode(mode, shapes, make([]float64, weights))
		if m == nil {
			continue
		}
		if mode == gpuCount {
			v = solution{gpuCount, slices.Repeat([]Bounds{{1, 1}}, weights)}
			v.bounds[cpuWeight], v.bounds[memWeight] = anyWeight, anyWeight
			return v
		}
		fitting = append(fitting, mode)
		for i, all := range v.bounds {
			own := m.bound(shapes, i)
			v.bounds[i] = Bounds{min(all.Low, own.Low), max(all.High, own.High)}
		}
	}
	switch len(fitting) {
	case 0: // Rounding lost the model that the shapes were gathered under.
		return undecided(weights)
	case 1:
		v.mode = fitting[0]
	}
	return v
}

// undecided is the solution that says nothing of the mode or of any weight.
func undecided(weights int) solution {
	return solution{bounds: slices.Repeat([]Bounds{anyWeight}, weights)}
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
	extreme := func(direction, fallback float64) float64 {
		objective := make([]float64, len(m.weights))
		objective[weight] = direction
		if best := fitMode(m.mode, shapes, objective); best != nil {
			return best.weights[weight]
		}
		return fallback // Rounding lost the solution, so the weight counts as undecided.
	}
	low, high := extreme(-1, 0), extreme(1, largestWeight)
	return Bounds{min(low, high), max(low, high)}
}
