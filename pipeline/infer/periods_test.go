package infer_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/simulate"
	"github.com/sluice-hpc/sluice/pipeline/infer"
	"github.com/sluice-hpc/sluice/schemas"
)

type sampler struct {
	samples []infer.Sample
	index   map[string]int
}

func (s *sampler) add(sample infer.Sample, start int64, job uint64) {
	key := fmt.Sprint(sample)
	if _, found := s.index[key]; !found {
		if s.index == nil {
			s.index = map[string]int{}
		}
		s.index[key] = len(s.samples)
		s.samples = append(s.samples, sample)
	}
	known := &s.samples[s.index[key]]
	known.Starts, known.Jobs = append(known.Starts, uint32(start)), append(known.Jobs, job)
}

func simulated(tb testing.TB, seed uint64, jobs int, keepRequeued bool) (*simulate.Cluster, []infer.Sample) {
	from := time.Date(2023, 1, 1, 0, 0, 0, 0, time.UTC)
	cluster, err := simulate.New(simulate.Config{
		Seed: seed, Name: "c", From: from, To: from.AddDate(2, 0, 0), Jobs: jobs,
		WeightChanges: 4, ModeChanges: int(seed % 3),
	})
	require.NoError(tb, err)
	var s sampler
	for run := range cluster.Runs() {
		if run.Start == 0 || run.Requeued && !keepRequeued {
			continue
		}
		job := run.JobID
		if run.ArrayID != 0 {
			job = run.ArrayID
		}
		s.add(infer.Sample{
			Partition: run.Partition, GPUType: run.GPUType, CPUs: uint32(run.CPUs), MemMiB: uint64(run.MemMiB),
			GPUs: uint32(run.GPUs), Billing: uint64(run.Billing),
		}, run.Start, job)
	}
	return cluster, s.samples
}

func trueWeight(era *simulate.Era, partition, label string) float64 {
	weights := era.Weights[partition].GPU
	return weights[label] + weights[""]
}

func TestFindsEveryWeightAndChangeAndNoOthers(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			// On odd seeds, requeued runs come without their first runs, as outliers.
			outliers := seed%2 == 1
			cluster, samples := simulated(t, seed, 30_000, outliers)
			rows := infer.Rows(infer.Periods(samples))
			require.NotEmpty(t, rows)
			type key struct{ partition, label string }
			timelines := map[key][]infer.Row{}
			for _, row := range rows {
				weight, decided := row.Weight()
				require.True(t, decided, "%+v", row)
				era := cluster.EraAt(row.Since)
				want := trueWeight(era, row.Partition, row.GPUType)
				assert.InEpsilon(t, want, weight, 0.001, "%+v", row)
				if earlier := timelines[key{row.Partition, row.GPUType}]; len(earlier) > 0 {
					before := cluster.EraAt(earlier[len(earlier)-1].Since)
					changed := before.Mode != era.Mode || trueWeight(before, row.Partition, row.GPUType) != want
					assert.True(t, changed, "a change that did not happen: %+v", row)
				}
				timelines[key{row.Partition, row.GPUType}] = append(timelines[key{row.Partition, row.GPUType}], row)
			}
			if outliers {
				return
			}
			// Every run whose billing its GPUs alone set must fall on the right side of each change.
			for run := range cluster.Runs() {
				if run.Start == 0 || run.Requeued || run.GPUs == 0 {
					continue
				}
				want := trueWeight(cluster.EraAt(run.Start), run.Partition, run.GPUType)
				var got float64
				for _, row := range timelines[key{run.Partition, run.GPUType}] {
					if row.Since <= run.Start {
						got, _ = row.Weight()
					}
				}
				setByGPUs := float64(run.Billing) <= max(got, want)*float64(run.GPUs)
				if setByGPUs || cluster.EraAt(run.Start).Mode != simulate.ModeMaxTRES {
					require.InEpsilon(t, want, got, 0.001, "%+v", run)
				}
			}
		})
	}
}

// formula gives the billing of a run.
type formula func(cpus, memGiB, gpus float64) float64

// generated bills 2,000 random runs of one label by a formula.
func generated(bill formula, shape func(*rand.Rand) (cpus, memGiB, gpus int)) []infer.Row {
	random := rand.New(rand.NewPCG(1, 2))
	var s sampler
	for i := range 2000 {
		cpus, memGiB, gpus := shape(random)
		s.add(infer.Sample{
			Partition: "gpu", GPUType: "t4", CPUs: uint32(cpus), MemMiB: uint64(memGiB) * 1024, GPUs: uint32(gpus),
			Billing: uint64(bill(float64(cpus), float64(memGiB), float64(gpus))),
		}, int64(1e9+i*60), uint64(i))
	}
	return infer.Rows(infer.Periods(s.samples))
}

func anyShape(r *rand.Rand) (cpus, memGiB, gpus int) {
	return 1 + r.IntN(40), 1 + r.IntN(180), 1 + r.IntN(4)
}

func TestTellsTheModesApart(t *testing.T) {
	for name, c := range map[string]struct {
		bill   formula
		mode   schemas.BillingMode
		weight float64
	}{
		"maximum": {
			func(c, m, g float64) float64 { return max(222.22*c, 47.62*m, 571.43*g) },
			schemas.BillingMode_BILLING_MODE_MAX_TRES, 571.43,
		},
		"sum": {
			func(c, m, g float64) float64 { return 222.22*c + 47.62*m + 2200*g },
			schemas.BillingMode_BILLING_MODE_SUM, 2200,
		},
		"small weights": {
			func(c, m, g float64) float64 { return c + 0.125*m + 16*g },
			schemas.BillingMode_BILLING_MODE_SUM, 16,
		},
		"GPUs added": {
			func(c, m, g float64) float64 { return max(222.22*c, 47.62*m) + 2200*g },
			schemas.BillingMode_BILLING_MODE_MAX_TRES_GRES, 2200,
		},
		"GPU count": {func(_, _, g float64) float64 { return g }, schemas.BillingMode_BILLING_MODE_GPU_COUNT, 1},
	} {
		t.Run(name, func(t *testing.T) {
			rows := generated(c.bill, anyShape)
			require.Len(t, rows, 1)
			weight, _ := rows[0].Weight()
			assert.InEpsilon(t, c.weight, weight, 0.001)
			assert.Equal(t, c.mode, rows[0].Mode)
			assert.Equal(t, rows[0].Runs, rows[0].Explained)
		})
	}
}

func TestCannotTellWhereTheJobsDoNotDecide(t *testing.T) {
	beluga := func(c, m, g float64) float64 { return max(222.22*c, 47.62*m, 2200*g) }
	unweighted := func(c, _, _ float64) float64 { return c }
	cpusForEachGPU := func(cpus int) func(*rand.Rand) (int, int, int) {
		return func(r *rand.Rand) (int, int, int) {
			gpus := 1 + r.IntN(4)
			return cpus * gpus, 8, gpus
		}
	}
	random := rand.New(rand.NewPCG(3, 4))
	for name, rows := range map[string][]infer.Row{
		"CPUs always set the billing": generated(beluga, func(r *rand.Rand) (int, int, int) {
			return 20 + r.IntN(20), 8, 1
		}),
		"CPUs go with GPUs":                generated(beluga, cpusForEachGPU(10)),
		"no weights":                       generated(unweighted, anyShape),
		"no weights, one CPU for each GPU": generated(unweighted, cpusForEachGPU(1)),
		"billing follows no rule": generated(func(_, _, g float64) float64 {
			return g * (1000 + 1000*random.Float64())
		}, anyShape),
	} {
		require.Len(t, rows, 1, name)
		assert.False(t, rows[0].Decided(), name)
	}
}

func BenchmarkMillionJobs(b *testing.B) {
	_, samples := simulated(b, 2, 1_000_000, false)
	for b.Loop() {
		infer.Periods(samples)
	}
}
