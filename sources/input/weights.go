package input

import (
	"maps"
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
)

// SortedWeights returns weights in the order that snapshots keep.
func SortedWeights(values map[string]float64) []*schemas.Weight {
	var weights []*schemas.Weight
	for _, name := range slices.Sorted(maps.Keys(values)) {
		weights = append(weights, &schemas.Weight{Tres: name, Value: values[name]})
	}
	return weights
}
