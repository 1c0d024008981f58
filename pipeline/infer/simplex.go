package infer

import (
	"math"
	"slices"
)

// constraint is row · w <= limit.
type constraint struct {
	row   []float64
	limit float64
}

const (
	// largestWeight bounds every variable, above any weight in use.
	largestWeight = 1e7
	// tolerance is how far, in units of billing, a solution may break a constraint.
	tolerance = 1e-6
)

func dot(a, b []float64) (sum float64) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

// maximise returns the weights in [0, largestWeight] that meet the constraints
// and are best for the objective, or nil if there are none. It is the dual
// simplex method, which suits a handful of variables under thousands of
// constraints: it starts at the best corner of the box, and trades the most
// broken constraint for one of those that meet there.
func maximise(objective []float64, constraints []constraint) []float64 {
	n := len(objective)
	// edges is the inverse of the matrix of the active constraints, by column.
	edges, limits, goal := make([][]float64, n), make([]float64, n), make([]float64, n)
	for i := range n {
		up, down := make([]float64, n), make([]float64, n)
		up[i], down[i] = 1, -1
		constraints = append(slices.Clip(constraints), constraint{up, largestWeight}, constraint{down, 0})
		// A slight, uneven slope keeps the method from circling on ties.
		goal[i] = objective[i] - 1e-7/float64(i+2)
		if edges[i] = slices.Clone(down); goal[i] > 0 {
			edges[i][i], limits[i] = 1, largestWeight
		}
	}
	w, along := make([]float64, n), make([]float64, n)
	for range 100 * n {
		clear(w)
		for i, edge := range edges {
			for j := range w {
				w[j] += edge[j] * limits[i]
			}
		}
		worst, excess := -1, tolerance
		for i, c := range constraints {
			if over := dot(c.row, w) - c.limit; over > excess {
				worst, excess = i, over
			}
		}
		if worst < 0 {
			return w
		}
		leaving, cheapest := -1, math.Inf(1)
		for i, edge := range edges {
			if along[i] = dot(constraints[worst].row, edge); along[i] > 1e-9 && dot(goal, edge)/along[i] < cheapest {
				leaving, cheapest = i, dot(goal, edge)/along[i]
			}
		}
		if leaving < 0 {
			return nil
		}
		for j := range n {
			edges[leaving][j] /= along[leaving]
			for i := range edges {
				if i != leaving {
					edges[i][j] -= along[i] * edges[leaving][j]
				}
			}
		}
		limits[leaving] = constraints[worst].limit
	}
	return nil
}
