package infer

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRoundingErrorsDecideNoWeight(t *testing.T) {
	assert.False(t, Bounds{1e-13, 1e-13}.Decided(), "that is 0, as the simplex method may give it")
	weight, _ := Bounds{1000.00001, 1000}.Weight()
	assert.Equal(t, 1000.0, weight, "no number lies between bounds that have crossed")

	contradictory := []*shape{
		{gpus: 1, billing: 100, gpuWeight: firstGPUWeight}, {gpus: 1, billing: 200, gpuWeight: firstGPUWeight},
	}
	for _, bounds := range solve(contradictory, firstGPUWeight+1).bounds {
		assert.Equal(t, anyWeight, bounds, "no mode fits")
	}
}
