package prometheus

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice-hpc/sluice/schemas"
)

func TestPlanCoversEachRunOnceInOrderAndWithinLimits(t *testing.T) {
	ended := rapid.Custom(func(t *rapid.T) schemas.MonitoredRun {
		start := rapid.Int64Range(1, 90*maxSpread).Draw(t, "start")
		return schemas.MonitoredRun{
			Start: start, End: start + rapid.Int64Range(1, 7*maxSpread).Draw(t, "length"),
			GPUs: rapid.IntRange(0, 64).Draw(t, "gpus"), CPUs: rapid.IntRange(0, 4096).Draw(t, "cpus"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		runs := rapid.SliceOfN(ended, 0, 20).Draw(t, "runs")
		covered := map[*run]int64{}
		for _, query := range plan(runs) {
			var load int64
			for _, p := range query {
				require.Equal(t, p.run.Start+covered[p.run], p.from)
				require.LessOrEqual(t, p.to-query[0].from, int64(2*maxSpread))
				covered[p.run] += p.to - p.from
				load += p.run.seriesCount() * (p.to - p.from)
			}
			require.LessOrEqual(t, load, int64(maxSeriesSeconds))
		}
		require.Len(t, covered, len(runs))
		for r, seconds := range covered {
			require.Equal(t, r.End-r.Start, seconds)
		}
	})
}
