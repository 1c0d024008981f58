package infer

import (
	"cmp"
	"math"
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
)

// A partition's weights are numbered: a CPU's, a GiB of memory's, then one for
// each label of GPU.
const (
	cpuWeight = iota
	memWeight
	firstGPUWeight
)

// shape is what some runs held and were billed.
type shape struct {
	cpus, memGiB, gpus, billing float64
	// gpuWeight is the index of the GPUs' weight. It has no effect if there are no GPUs.
	gpuWeight int
}

// ceiling is the most that the shape's figure was before it was truncated. Binary
// arithmetic can leave a whole number slightly short, so the next one is allowed
// too, where that is too small a step to be a change of weights.
func (s *shape) ceiling() float64 {
	if s.billing >= 1000 {
		return s.billing + 1
	}
	return s.billing + 1 - 100*tolerance
}

// model is one way of billing.
type model struct {
	mode    schemas.BillingMode
	weights []float64
}

const (
	gpuCount    = schemas.BillingMode_BILLING_MODE_GPU_COUNT
	maxTRES     = schemas.BillingMode_BILLING_MODE_MAX_TRES
	sum         = schemas.BillingMode_BILLING_MODE_SUM
	maxTRESGRES = schemas.BillingMode_BILLING_MODE_MAX_TRES_GRES
)

// modes are in the order in which they are preferred, the simplest first.
var modes = []schemas.BillingMode{gpuCount, maxTRES, sum, maxTRESGRES}

func (m *model) explains(s *shape) bool {
	if m.mode == gpuCount {
		return s.gpus == 0 || s.billing == s.gpus
	}
	cpu, mem, gpu := m.weights[cpuWeight]*s.cpus, m.weights[memWeight]*s.memGiB, m.weights[s.gpuWeight]*s.gpus
	total := cpu + mem + gpu
	switch m.mode {
	case maxTRES:
		total = max(cpu, mem, gpu)
	case maxTRESGRES:
		total = max(cpu, mem) + gpu
	}
	return total >= s.billing-2*tolerance && total <= s.ceiling()+2*tolerance
}

func (m *model) explainsAll(shapes []*shape) bool {
	return !slices.ContainsFunc(shapes, func(s *shape) bool { return !m.explains(s) })
}

// fit returns some model with so many weights that explains every shape, or nil.
func fit(shapes []*shape, weights int) *model {
	for _, mode := range modes {
		if m := fitMode(mode, shapes, make([]float64, weights)); m != nil {
			return m
		}
	}
	return nil
}

// fitMode returns a model of one mode that explains every shape, or nil. In the
// modes that add terms, it is the best for the objective.
func fitMode(mode schemas.BillingMode, shapes []*shape, objective []float64) *model {
	m := &model{mode: mode}
	switch mode {
	case maxTRES:
		// Under a maximum, each weight can be as large as every shape allows.
		m.weights = slices.Repeat([]float64{largestWeight}, len(objective))
		for _, s := range shapes {
			for i, count := range s.counts {
				if count > 0 {
					m.weights[i] = min(m.weights[i], s.ceiling()/count)
				}
			}
		}
	case sum:
		var constraints []constraint
		for _, s := range shapes {
			row := s.row(len(objective), s.cpus, s.memGiB)
			constraints = append(constraints, s.atMost(row), s.atLeast(row))
		}
		m.weights = maximise(objective, constraints)
	case maxTRESGRES:
		return fitCPUOrMemory(shapes, objective)
	}
	if mode != gpuCount && m.weights == nil || !m.explainsAll(shapes) {
		return nil
	}
	return m
}

// counts yields how much of each weight's resource the shape has.
func (s *shape) counts(yield func(weight int, count float64) bool) {
	_ = yield(cpuWeight, s.cpus) && yield(memWeight, s.memGiB) && yield(s.gpuWeight, s.gpus)
}

func (s *shape) row(weights int, cpus, memGiB float64) []float64 {
	row := make([]float64, weights)
	row[cpuWeight], row[memWeight], row[s.gpuWeight] = cpus, memGiB, s.gpus
	return row
}

func (s *shape) atMost(row []float64) constraint { return constraint{row, s.ceiling()} }

func (s *shape) atLeast(row []float64) constraint {
	negated := make([]float64, len(row))
	for i, x := range row {
		negated[i] = -x
	}
	return constraint{negated, -s.billing}
}

// fitCPUOrMemory fits max(CPUs, memory) + GPUs. In order of memory per CPU, the
// CPUs decide up to some shape and memory from there on; it searches for that shape.
func fitCPUOrMemory(shapes []*shape, objective []float64) *model {
	shapes = slices.Clone(shapes)
	slices.SortFunc(shapes, func(a, b *shape) int { return cmp.Compare(a.memGiB*b.cpus, b.memGiB*a.cpus) })
	var ceilings, byCPU, byMemory []constraint
	for _, s := range shapes {
		cpu, mem := s.row(len(objective), s.cpus, 0), s.row(len(objective), 0, s.memGiB)
		// The larger of two terms is at most their sum.
		ceilings = append(ceilings, s.atMost(cpu), s.atMost(mem), s.atLeast(s.row(len(objective), s.cpus, s.memGiB)))
		byCPU, byMemory = append(byCPU, s.atLeast(cpu)), append(byMemory, s.atLeast(mem))
	}
	var best *model
	bestValue := math.Inf(-1)
	// search takes the shapes before low as decided by CPUs, and those from high on by memory.
	var search func(low, high int)
	search = func(low, high int) {
		m := &model{maxTRESGRES, maximise(objective, slices.Concat(ceilings, byCPU[:low], byMemory[high:]))}
		switch {
		case m.weights == nil || dot(objective, m.weights) <= bestValue+tolerance:
		case m.explainsAll(shapes):
			best, bestValue = m, dot(objective, m.weights)
		case low < high:
			middle := (low + high) / 2
			search(middle+1, high)
			search(low, middle)
		}
	}
	search(0, len(shapes))
	return best
}
