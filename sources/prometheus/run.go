package prometheus

import (
	"math"

	"github.com/prometheus/common/model"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

const (
	// dcgmBlank is the lowest of the values by which NVIDIA's DCGM says "unknown".
	// Those for wider types, 2^47 and up, are above it. Only GPU metrics have
	// them: bytes and nanoseconds really get that large.
	dcgmBlank = 0x7FFFFFF0
	// lookBack is the longest time for which one sample stands, as in Prometheus's own queries.
	lookBack = 5 * 60 * 1000 // ms
	// leastCoverage is the share of a run for which its samples must stand. A mean over
	// less could not be applied to all of the run's hours.
	leastCoverage = 0.75
	// busyWatts is more than a GPU draws without touching its memory.
	busyWatts = 100
)

// run gathers the samples of one run.
type run struct {
	schemas.MonitoredRun
	series map[seriesKey]*series
}

type seriesKey struct {
	kind   int
	labels model.Fingerprint
}

// series is what one GPU, core or node showed of one metric.
type series struct {
	weightedSum
	host model.LabelValue
	last model.SamplePair
	seen bool
}

// weightedSum gives the mean of some samples, as sum over weight, and their peak.
type weightedSum struct {
	sum, weight, peak float64
	// covered is the time for which the samples stand, in milliseconds.
	covered model.Time
}

func (w *weightedSum) add(value, weight float64) {
	w.sum, w.weight, w.peak = w.sum+value*weight, w.weight+weight, max(w.peak, value)
}

func (w *weightedSum) merge(other weightedSum) {
	*w = weightedSum{w.sum + other.sum, w.weight + other.weight, max(w.peak, other.peak), w.covered + other.covered}
}

// add takes samples of one series, later than any that it took before.
func (r *run) add(kind int, scale float64, labels model.Metric, samples []model.SamplePair) {
	if r.series == nil {
		r.series = map[seriesKey]*series{}
	}
	key := seriesKey{kind, labels.Fingerprint()}
	s := r.series[key]
	if s == nil {
		s = &series{host: labels[model.InstanceLabel], last: model.SamplePair{Timestamp: model.TimeFromUnix(r.Start)}}
		r.series[key] = s
	}
	for _, sample := range samples {
		raw := float64(sample.Value)
		if math.IsNaN(raw) || math.IsInf(raw, 0) || raw < 0 || kind <= site.MetricGPUPower && raw >= dcgmBlank {
			continue
		}
		gap := sample.Timestamp - s.last.Timestamp
		switch kind {
		case site.MetricCPU:
			if s.seen && gap > 0 && sample.Value >= s.last.Value { // a counter falls only when it is reset
				s.add(min(float64(sample.Value-s.last.Value)*scale*1000/float64(gap), 1), float64(gap))
			}
		case site.MetricGPUPower, site.MetricMemory:
			s.add(raw*scale, 1)
		default:
			s.add(min(raw*scale, 1), 1)
		}
		s.covered += min(gap, lookBack)
		s.last, s.seen = sample, true
	}
}

// finish returns the run's measurement, or nil if it has none, and frees its series.
func (r *run) finish() *schemas.Measurement {
	// Memory adds up over nodes. The other metrics are pooled.
	var parts [site.MetricCount]map[model.LabelValue]weightedSum
	cpuCovered := map[model.LabelValue]model.Time{}
	for key, s := range r.series {
		if s.weight == 0 {
			continue
		}
		s.covered += min(model.TimeFromUnix(r.End)-s.last.Timestamp, lookBack)
		if key.kind == site.MetricCPU {
			// A node's cores are sampled side by side, so together they cover only as much time as the best of them.
			s.covered = max(s.covered-cpuCovered[s.host], 0)
			cpuCovered[s.host] += s.covered
		}
		if key.kind != site.MetricMemory {
			s.host = ""
		}
		if parts[key.kind] == nil {
			parts[key.kind] = map[model.LabelValue]weightedSum{}
		}
		part := parts[key.kind][s.host]
		part.merge(s.weightedSum)
		parts[key.kind][s.host] = part
	}
	r.series = nil
	m := &schemas.Measurement{
		Submit: r.Key.Submit, KeyId: r.Key.ID, KeyTask: r.Key.Task, Attempt: r.Key.Attempt,
		GpuUtilization: r.statistic(parts[site.MetricGPUUtilization], r.GPUs),
		SmOccupancy:    r.statistic(parts[site.MetricSMOccupancy], r.GPUs),
		GpuMemory:      r.statistic(parts[site.MetricGPUMemory], r.GPUs),
		GpuPower:       r.statistic(parts[site.MetricGPUPower], r.GPUs),
		CpuUtilization: r.statistic(parts[site.MetricCPU], r.Nodes),
		MemoryBytes:    r.statistic(parts[site.MetricMemory], r.Nodes),
	}
	if len(parts[site.MetricMemory]) < r.Nodes {
		m.MemoryBytes = nil // the sum would lack a node
	}
	dropFalseZeros(m)
	if m.GpuUtilization == nil && m.SmOccupancy == nil && m.GpuMemory == nil && m.GpuPower == nil &&
		m.CpuUtilization == nil && m.MemoryBytes == nil {
		return nil
	}
	return m
}

// statistic adds up the means and the peaks of some parts. It returns nil if their samples cover less than
// leastCoverage of the run's time on all its sources, which are its GPUs or its nodes.
func (r *run) statistic(parts map[model.LabelValue]weightedSum, sources int) *schemas.Statistic {
	var total schemas.Statistic
	var covered model.Time
	for _, part := range parts {
		total.Mean += part.sum / part.weight
		total.Peak += part.peak
		covered += part.covered
	}
	if float64(covered)/1000 < leastCoverage*float64(max(sources, 1))*float64(r.End-r.Start) {
		return nil
	}
	return &total
}

// dropFalseZeros removes what DCGM reports while its profiling counters are
// blocked: nothing but zeros, from a GPU that draws power. SARC found the pattern.
func dropFalseZeros(m *schemas.Measurement) {
	zero := func(s *schemas.Statistic) bool { return s != nil && s.Peak == 0 }
	if !zero(m.SmOccupancy) || !zero(m.GpuMemory) || m.GpuPower.GetPeak() < busyWatts {
		return
	}
	if m.SmOccupancy, m.GpuMemory = nil, nil; zero(m.GpuUtilization) {
		m.GpuUtilization = nil
	}
}
