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

// pool is a set of like nodes, numbered from 1.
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

// slot is a fixed piece of hardware that takes one run at a time, which is what
// keeps every node within its capacity.
type slot struct {
	pool     *pool
	hostlist string
	// The slot is part `part` of `parts` on each of its nodes.
	firstNode, nodes, part, parts int
}

// queue is a set of like slots, for which runs wait in turn.
type queue struct {
	slots       []slot
	meanSeconds float64
	// untyped runs name no GPU type.
	untyped bool
}

// division divides a number of nodes into slots: `parts` to a node, or `span` nodes to a slot.
type division struct{ nodes, parts, span int }

// layout is the smallest cluster.
var layout = []struct {
	pool      pool
	divisions []division
}{
	{pool{"gv", "volta", 40, 191000, v100, 0}, []division{{2, 4, 1}, {1, 2, 1}, {1, 1, 1}, {2, 1, 2}}},
	{pool{"ga", "gpu", 48, 510000, a100, 0}, []division{{2, 4, 1}, {1, 2, 1}, {1, 1, 1}}},
	{pool{"gh", "gpu", 48, 510000, h100, 0}, []division{{1, 4, 1}, {1, 1, 1}}},
	{pool{"gl", "infer", 32, 256000, l40s, 0}, []division{{1, 4, 1}}},
	{pool{"gm", "mig", 24, 256000, mig3g, 0}, []division{{1, 4, 1}}},
	{pool{"gs", "mig", 14, 126000, mig1g, 0}, []division{{1, 7, 1}}},
	{pool{"c", "cpu", 64, 256000, nil, 0}, []division{{1, 8, 1}, {1, 2, 1}, {2, 1, 2}}},
}

const (
	// offeredLoad is the share of time that slots would be busy if no run ended early.
	offeredLoad = 0.85
	// The cluster grows to keep the mean run near usualSeconds.
	usualSeconds       = 3 * 3600
	longestMeanSeconds = 24 * 3600
	baseSlots          = 53
	queueDraws         = 1000
)

func (c *Cluster) buildHardware(random *rand.Rand) {
	gap := c.seconds() / float64(c.Jobs)
	// A short period needs short runs, or none would end in it.
	scale := min(usualSeconds, c.seconds()/20) / gap / offeredLoad / baseSlots
	slots := 0
	for _, row := range layout {
		p := row.pool
		c.pools = append(c.pools, &p)
		copies := max(1, int(math.Round(scale*(0.5+random.Float64()))))
		for _, division := range row.divisions {
			var s queue
			for range copies * division.nodes / division.span {
				for part := range division.parts {
					s.slots = append(s.slots, slot{
						pool: &p, hostlist: p.hostlist(p.nodes+1, division.span),
						firstNode: p.nodes + 1, nodes: division.span, part: part, parts: division.parts,
					})
				}
				p.nodes += division.span
			}
			slots += len(s.slots)
			c.queues = append(c.queues, s)
		}
	}
	for i := range c.queues {
		s := &c.queues[i]
		s.meanSeconds = min(offeredLoad*float64(slots)*gap, longestMeanSeconds)
		for range max(1, len(s.slots)*queueDraws/slots) {
			c.queueDraw = append(c.queueDraw, i)
		}
	}
	if c.WideNodes > 0 {
		c.addWidePartition(gap)
	}
}

func (c *Cluster) addWidePartition(gap float64) {
	p := &pool{"gw", "wide", 48, 510000, a100, c.WideNodes}
	c.pools = append(c.pools, p)
	// The node list has many ranges, as those of large jobs do.
	var ranges []string
	for first := 1; first <= p.nodes; first += 8 {
		ranges = append(ranges, fmt.Sprintf("%04d-%04d", first, min(first+7, p.nodes)))
	}
	c.queueDraw = append(c.queueDraw, len(c.queues))
	c.queues = append(c.queues, queue{
		slots:       []slot{{p, p.prefix + "[" + strings.Join(ranges, ",") + "]", 1, p.nodes, 0, 1}},
		meanSeconds: min(offeredLoad*queueDraws*gap, longestMeanSeconds),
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
