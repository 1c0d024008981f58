package simulate

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
)

// gpu is a kind of GPU or of MIG instance.
type gpu struct {
	label, model string
	// rgu is IGUANE's figure on its scale 1.0; for an instance, the MIG rule's share of it.
	rgu     float64
	perNode int
}

var (
	v100  = &gpu{"v100", "V100-SXM2-16GB", 2.2490780141843976, 4}
	a100  = &gpu{"a100", "A100-SXM4-40GB", 4, 4}
	h100  = &gpu{"h100", "H100-SXM5-80GB", 12.168321513002363, 4}
	l40s  = &gpu{"l40s", "L40S", 10.35952718676123, 4}
	mig3g = &gpu{"a100_3g.20gb", "A100-SXM4-40GB : 3g.20gb", 4.0 / 2, 4}
	mig1g = &gpu{"a100_1g.5gb", "A100-SXM4-40GB : 1g.5gb", 4.0 / 7, 7}

	allGPUs = []*gpu{v100, a100, h100, l40s, mig3g, mig1g}
)

// pool is a row of like nodes, numbered from 1.
type pool struct {
	prefix, partition string
	cpus, memMiB      int
	gpu               *gpu
	nodes             int
}

func (p *pool) host(number int) string { return fmt.Sprintf("%s%04d", p.prefix, number) }

func (p *pool) hostlist(first, count int) string {
	if count == 1 {
		return p.host(first)
	}
	return fmt.Sprintf("%s[%04d-%04d]", p.prefix, first, first+count-1)
}

// lane is a fixed piece of hardware that takes one run at a time, which is what
// keeps every node within its capacity.
type lane struct {
	pool     *pool
	hostlist string
	// The lane is part `part` of `parts` on each of its nodes.
	firstNode, nodes, part, parts int
}

// shape is a set of like lanes, with one queue.
type shape struct {
	lanes       []lane
	meanSeconds float64
	// untyped runs name no GPU type.
	untyped bool
}

// cut divides a number of nodes into lanes: `parts` to a node, or `span` nodes to a lane.
type cut struct{ nodes, parts, span int }

// layout is the smallest cluster.
var layout = []struct {
	pool pool
	cuts []cut
}{
	{pool{"gv", "volta", 40, 191000, v100, 0}, []cut{{2, 4, 1}, {1, 2, 1}, {1, 1, 1}, {2, 1, 2}}},
	{pool{"ga", "gpu", 48, 510000, a100, 0}, []cut{{2, 4, 1}, {1, 2, 1}, {1, 1, 1}}},
	{pool{"gh", "gpu", 48, 510000, h100, 0}, []cut{{1, 4, 1}, {1, 1, 1}}},
	{pool{"gl", "infer", 32, 256000, l40s, 0}, []cut{{1, 4, 1}}},
	{pool{"gm", "mig", 24, 256000, mig3g, 0}, []cut{{1, 4, 1}}},
	{pool{"gs", "mig", 14, 126000, mig1g, 0}, []cut{{1, 7, 1}}},
	{pool{"c", "cpu", 64, 256000, nil, 0}, []cut{{1, 8, 1}, {1, 2, 1}, {2, 1, 2}}},
}

const (
	// offeredLoad is the share of time that lanes would be busy if no run ended early.
	offeredLoad = 0.85
	// The cluster grows to keep the mean run near usualSeconds.
	usualSeconds       = 3 * 3600
	longestMeanSeconds = 24 * 3600
	baseLanes          = 53
	shapeDraws         = 1000
)

func (c *Cluster) buildHardware(random *rand.Rand) {
	gap := c.seconds() / float64(c.Jobs)
	// A short period needs short runs, or none would end in it.
	scale := min(usualSeconds, c.seconds()/20) / gap / offeredLoad / baseLanes
	lanes := 0
	for _, row := range layout {
		p := row.pool
		c.pools = append(c.pools, &p)
		copies := max(1, int(math.Round(scale*(0.5+random.Float64()))))
		for _, cut := range row.cuts {
			var s shape
			for range copies * cut.nodes / cut.span {
				for part := range cut.parts {
					s.lanes = append(s.lanes, lane{&p, p.hostlist(p.nodes+1, cut.span), p.nodes + 1, cut.span, part, cut.parts})
				}
				p.nodes += cut.span
			}
			lanes += len(s.lanes)
			c.shapes = append(c.shapes, s)
		}
	}
	for i := range c.shapes {
		s := &c.shapes[i]
		s.meanSeconds = min(offeredLoad*float64(lanes)*gap, longestMeanSeconds)
		for range max(1, len(s.lanes)*shapeDraws/lanes) {
			c.shapeDraw = append(c.shapeDraw, i)
		}
	}
	if c.WideNodes > 0 {
		c.addWidePartition(gap)
	}
}

func (c *Cluster) addWidePartition(gap float64) {
	p := &pool{"gw", "wide", 48, 510000, a100, c.WideNodes}
	c.pools = append(c.pools, p)
	// In many ranges, as the node lists of large jobs are.
	var ranges []string
	for first := 1; first <= p.nodes; first += 8 {
		ranges = append(ranges, fmt.Sprintf("%04d-%04d", first, min(first+7, p.nodes)))
	}
	c.shapeDraw = append(c.shapeDraw, len(c.shapes))
	c.shapes = append(c.shapes, shape{
		lanes:       []lane{{p, p.prefix + "[" + strings.Join(ranges, ",") + "]", 1, p.nodes, 0, 1}},
		meanSeconds: min(offeredLoad*shapeDraws*gap, longestMeanSeconds),
		untyped:     true,
	})
}

// GPUs returns how many GPUs and MIG instances the cluster has.
func (c *Cluster) GPUs() int {
	total := 0
	for _, p := range c.pools {
		if p.gpu != nil {
			total += p.nodes * p.gpu.perNode
		}
	}
	return total
}
