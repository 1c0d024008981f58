package dimensions

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"github.com/sluice-hpc/sluice/schemas"
)

func TestSplitsAddUpToTheWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		memberships := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) *schemas.Membership {
			return &schemas.Membership{
				Supervisor: rapid.SampledFrom([]string{"", "a", "b", "c"}).Draw(t, "supervisor"),
				Split:      rapid.SampledFrom([]float64{0, 0.25, 0.33, 0.5, 1}).Draw(t, "split"),
			}
		}), 0, 4).Draw(t, "memberships")
		supervisors, parts := splits(memberships)
		assert.Len(t, parts, len(supervisors))
		var sum float64
		for _, part := range parts {
			assert.GreaterOrEqual(t, part, 0.)
			sum += part
		}
		assert.InDelta(t, 1, sum, 1e-12)
	})
}

func TestTypedThirdsLeaveNothingOver(t *testing.T) {
	supervisors, parts := splits([]*schemas.Membership{
		{Supervisor: "a", Split: 0.33}, {Supervisor: "b", Split: 0.33}, {Supervisor: "c", Split: 0.33},
	})
	assert.Equal(t, []string{"a", "b", "c"}, supervisors)
	assert.InDeltaSlice(t, []float64{1. / 3, 1. / 3, 1. / 3}, parts, 1e-12)
}
