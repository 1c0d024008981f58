package infer

import (
	"maps"
	"slices"
)

// point is one run.
type point struct {
	start int64
	// job is shared by the tasks of an array that start on one day, which are one piece of evidence.
	job   uint64
	shape *shape
}

// leastEvidence is how many jobs must contradict some weights before that counts
// as a change. Fewer are outliers, such as requeued runs whose first run is not on
// record.
const leastEvidence = 3

// segment is a stretch of a partition's runs under one model.
type segment struct {
	from, to int // indexes of points
	// shapes are those that the model explains, which leaves out outliers.
	shapes []*shape
	has    map[*shape]bool
	model  *model
	// lastOld is the start of the last run before the segment that contradicts it.
	lastOld int64
}

type segmenter struct {
	points  []point
	weights int
}

// Billing that follows none of the modes, such as one with a weight for nodes,
// falls apart into stretches too short to be real.
const (
	mostShortSegments = 20
	shortSegmentRuns  = 30
)

// segments splits the points where the billing changes. It returns nil if the
// billing follows none of the modes.
func (g *segmenter) segments() []*segment {
	var stack []*segment
	for from := 0; from < len(g.points); {
		next := g.longestFrom(from)
		for from = next.to; len(stack) > 0; stack = stack[:len(stack)-1] {
			merged := g.merge(stack[len(stack)-1], next)
			if merged == nil {
				break
			}
			next = merged
		}
		stack = append(stack, next)
		if len(stack) > mostShortSegments && from < len(stack)*shortSegmentRuns {
			return nil
		}
	}
	for i := 1; i < len(stack); i++ {
		g.placeBoundary(stack[i-1], stack[i])
	}
	return stack
}

// longestFrom returns the longest stretch that one model explains without exception.
func (g *segmenter) longestFrom(from int) *segment {
	s := &segment{from: from, to: from, has: map[*shape]bool{}}
	for s.to < len(g.points) && (g.admit(s, g.points[s.to].shape) || s.to == from) {
		s.to++
	}
	return s
}

// admit adds a shape to a segment, if some model explains them all.
func (g *segmenter) admit(s *segment, shape *shape) bool {
	if s.has[shape] {
		return true
	}
	m := g.modelWith(s, shape)
	if m != nil {
		s.model, s.shapes, s.has[shape] = m, append(s.shapes, shape), true
	}
	return m != nil
}

func (g *segmenter) modelWith(s *segment, shape *shape) *model {
	if s.model != nil && s.model.explains(shape) {
		return s.model
	}
	return fit(append(slices.Clip(s.shapes), shape), g.weights)
}

// merge joins neighbours if one of them contradicts the other only by outliers.
func (g *segmenter) merge(a, b *segment) *segment {
	larger, smaller := a, b
	if len(b.shapes) > len(a.shapes) {
		larger, smaller = b, a
	}
	merged := g.absorb(larger, smaller)
	if merged == nil {
		merged = g.absorb(smaller, larger)
	}
	if merged != nil {
		merged.from, merged.to = a.from, b.to
	}
	return merged
}

// absorb returns host with the guest's shapes, or nil if too many do not fit.
func (g *segmenter) absorb(host, guest *segment) *segment {
	joined := &segment{shapes: slices.Clip(host.shapes), has: maps.Clone(host.has), model: host.model}
	refused, outliers := map[*shape]bool{}, map[uint64]bool{}
	for _, p := range g.points[guest.from:guest.to] {
		if guest.has[p.shape] && (refused[p.shape] || !g.admit(joined, p.shape)) {
			refused[p.shape], outliers[p.job] = true, true
			if len(outliers) == leastEvidence {
				return nil
			}
		}
	}
	return joined
}

// placeBoundary moves the start of a segment back over runs that were taken for
// outliers of the one before it, where that leaves fewer outliers.
func (g *segmenter) placeBoundary(before, after *segment) {
	fits := map[*shape]bool{}
	gain, bestGain := 0, 0
	for i := before.to - 1; i > before.from && gain > bestGain-leastEvidence; i-- {
		p := g.points[i]
		if _, known := fits[p.shape]; !known {
			fits[p.shape] = g.modelWith(after, p.shape) != nil
		}
		switch old := before.has[p.shape]; {
		case old && !fits[p.shape]:
			gain--
			if after.lastOld == 0 {
				after.lastOld = p.start
			}
		case !old && fits[p.shape]:
			if gain++; gain > bestGain {
				bestGain, after.from, after.lastOld = gain, i, 0
			}
		}
	}
	// The change shows at the first run that the old weights cannot have billed.
	for after.from < after.to-1 && g.modelWith(before, g.points[after.from].shape) != nil {
		after.from++
	}
	before.to = after.from
}

// needsWeight reports whether enough jobs need one weight of a maximum to be explained. It takes several, because
// a single outlier can always be put down to a resource that no other run was billed by.
func (g *segmenter) needsWeight(s *segment, weight int) bool {
	without := fitMode(maxTRES, s.shapes, make([]float64, g.weights))
	if without == nil {
		return false
	}
	without.weights[weight] = 0
	return g.enoughJobs(s, func(run *shape) bool { return !without.explains(run) })
}

// countsGPUs reports whether enough jobs show that billing is the number of GPUs. A run with one CPU for each GPU
// does not show it, because Slurm bills the number of CPUs where there are no weights.
func (g *segmenter) countsGPUs(s *segment) bool {
	return g.enoughJobs(s, func(run *shape) bool { return run.gpus > 0 && run.cpus != run.gpus })
}

// enoughJobs reports whether at least leastEvidence of the jobs that a segment explains meet a condition.
func (g *segmenter) enoughJobs(s *segment, condition func(*shape) bool) bool {
	jobs := map[uint64]bool{}
	for _, p := range g.points[s.from:s.to] {
		if s.has[p.shape] && condition(p.shape) {
			if jobs[p.job] = true; len(jobs) == leastEvidence {
				return true
			}
		}
	}
	return false
}
