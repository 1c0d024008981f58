package infer

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
)

// Sample is the runs of a partition that held the same resources and were billed the same. Whoever gathers samples
// must leave out requeued runs, which keep an earlier billing, and runs with several kinds of GPU.
type Sample struct {
	Partition string
	GPUType   string
	CPUs      uint32
	MemMiB    uint64
	GPUs      uint32
	Billing   uint64
	// Starts and Jobs have an entry for each run.
	Starts []uint32
	Jobs   []uint64
}

// Period is a stretch of time in which one partition billed in one way.
type Period struct {
	Partition string
	// Since is the start of the first run that shows the period's weights. LastOld is the start of the last run that
	// shows the weights before them, or 0 if there is none. Both are Unix seconds.
	Since, LastOld int64
	// Mode is unknown if the runs fit several.
	Mode        schemas.BillingMode
	CPU, MemGiB Bounds
	// GPUs are by label.
	GPUs map[string]Evidence
	// complete says that the stated weights explain every run but the outliers.
	complete bool
}

// Evidence is what a period's runs say of one label of GPU.
type Evidence struct {
	Bounds
	Runs, Explained uint64
}

// Periods returns each partition's periods, by partition and time. It leaves out
// partitions without GPU runs.
func Periods(samples []Sample) []Period {
	byPartition := map[string][]Sample{}
	for _, sample := range samples {
		byPartition[sample.Partition] = append(byPartition[sample.Partition], sample)
	}
	var periods []Period
	for _, partition := range slices.Sorted(maps.Keys(byPartition)) {
		periods = append(periods, partitionPeriods(partition, byPartition[partition])...)
	}
	return periods
}

func partitionPeriods(partition string, samples []Sample) []Period {
	var labels []string
	var points []point
	for _, sample := range samples {
		s := &shape{
			cpus: float64(sample.CPUs), memGiB: float64(sample.MemMiB) / 1024, gpus: float64(sample.GPUs),
			billing: float64(sample.Billing), gpuWeight: firstGPUWeight,
		}
		if sample.GPUs > 0 {
			if !slices.Contains(labels, sample.GPUType) {
				labels = append(labels, sample.GPUType)
			}
			s.gpuWeight += slices.Index(labels, sample.GPUType)
		}
		for i, start := range sample.Starts {
			points = append(points, point{int64(start), sample.Jobs[i]<<16 | uint64(start/86400), s})
		}
	}
	if len(labels) == 0 {
		return nil
	}
	slices.SortFunc(points, func(a, b point) int {
		return cmp.Or(
			cmp.Compare(a.start, b.start), cmp.Compare(a.job, b.job), cmp.Compare(a.shape.billing, b.shape.billing))
	})
	g := &segmenter{points: points, weights: firstGPUWeight + len(labels)}
	segments := g.segments()
	if segments == nil {
		segments = []*segment{{to: len(points)}}
	}
	var periods []Period
	for _, s := range segments {
		periods = append(periods, g.period(partition, labels, s))
	}
	return periods
}

// period states what a segment's runs decide.
func (g *segmenter) period(partition string, labels []string, s *segment) Period {
	v := undecided(g.weights)
	if s.model != nil && (s.model.mode != gpuCount || g.countsGPUs(s)) {
		v = solve(s.shapes, g.weights)
	}
	if s.model != nil && s.model.mode == maxTRES {
		for i := range v.bounds {
			if !g.needsWeight(s, i) {
				v.bounds[i].Low = 0
			}
		}
	}
	stated := &model{v.mode, make([]float64, g.weights)}
	for i, bounds := range v.bounds {
		stated.weights[i], _ = bounds.Weight()
	}
	evidence := make([]Evidence, g.weights)
	for _, p := range g.points[s.from:s.to] {
		if p.shape.gpus > 0 {
			e := &evidence[p.shape.gpuWeight]
			if e.Runs++; s.has[p.shape] || s.model != nil && s.model.explains(p.shape) {
				e.Explained++
			}
		}
	}
	period := Period{
		Partition: partition, Since: g.points[s.from].start, LastOld: s.lastOld, Mode: v.mode,
		CPU: v.bounds[cpuWeight], MemGiB: v.bounds[memWeight], GPUs: map[string]Evidence{},
		complete: v.mode != schemas.BillingMode_BILLING_MODE_UNKNOWN && stated.explainsAll(s.shapes),
	}
	for i, label := range labels {
		if e := evidence[firstGPUWeight+i]; e.Runs > 0 {
			e.Bounds = v.bounds[firstGPUWeight+i]
			// Weights that leave many runs unexplained are not the ones that were used.
			if e.Runs-e.Explained >= max(leastEvidence, e.Runs/10) {
				e.Bounds = anyWeight
			}
			period.GPUs[label] = e
		}
	}
	return period
}
