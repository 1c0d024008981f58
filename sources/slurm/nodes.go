package slurm

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/hostlist"
)

// nodeKind is what the nodes of one line have in common.
type nodeKind struct {
	group    *schemas.NodeGroup
	features []string
	// key is the same for kinds whose groups are alike.
	key string
}

func (c *Config) addNodes(p pairs) error {
	state := strings.Split(strings.ToUpper(p["state"]), "+")
	if strings.HasPrefix(state[0], "FUTURE") {
		return nil
	}
	cpus, cpuErr := nodeCPUs(p)
	memory, memoryErr := p.count(0, "realmemory")
	group, gresErr := parseNodeGres(p.first("gres"))
	names, namesErr := hostlist.Expand(p["nodename"])
	configured, tresErr := parseTRES(p.first("cfgtres"))
	if err := cmp.Or(cpuErr, memoryErr, gresErr, namesErr, tresErr, c.countHosts(len(names))); err != nil {
		return fmt.Errorf("node %.80s: %w", p["nodename"], err)
	}
	for name, count := range schemas.EachTRES(configured) {
		if name == schemas.TRESCPU { // without the cores kept for the system
			cpus = int64(count)
		}
	}
	group.Cpus, group.MemMib, group.GpusTracked = uint32(cpus), uint64(memory), hasGPU(configured)
	group.PoweredDown, group.UnevenUnits = isPoweredDownCloud(state), isUneven(group, unitsInGresUsed(p["gresused"]))
	if len(group.Gpus) > 0 {
		group.GpuPeaks = gpuPeaksOf(p["version"])
	}
	kind := &nodeKind{
		group:    group,
		features: strings.Split(p.first("features", "availablefeatures"), ","),
	}
	key, err := kind.group.MarshalVT()
	kind.key = string(key)
	for _, name := range names {
		c.nodes[name] = kind
	}
	return err
}

// isPoweredDownCloud takes the words of a node's state. In slurm.conf that is CLOUD alone, and such a node starts
// powered down. A node of the site's own that is off to save power still exists, so it does not count here.
func isPoweredDownCloud(state []string) bool {
	off := len(state) == 1 || slices.Contains(state, "POWERED_DOWN") || slices.Contains(state, "POWER")
	return off && slices.Contains(state, "CLOUD")
}

// gpuPeaksOf says what gres/gpuutil is worth under a release of slurmd, such as "24.05.1". It came with 23.02, whose
// first releases added it up wrongly. Before 24.05.1, only the last of a process's GPUs counted.
func gpuPeaksOf(release string) schemas.GpuPeaks {
	var year, month, patch int
	_, _ = fmt.Sscanf(release, "%d.%d.%d", &year, &month, &patch) // what is missing stays 0
	switch {
	case slices.Compare([]int{year, month, patch}, []int{24, 5, 1}) >= 0:
		return schemas.GpuPeaks_GPU_PEAKS_OF_ALL
	case year == 23 && month == 2 && patch < 3:
		return schemas.GpuPeaks_GPU_PEAKS_WRONG
	}
	return schemas.GpuPeaks_GPU_PEAKS_OF_ONE
}

// nodeCPUs returns the CPUs that jobs can have, or 0 if the settings do not say.
func nodeCPUs(p pairs) (int64, error) {
	stated, statedErr := p.count(0, "cpus", "cputot")
	boards, boardsErr := p.count(1, "boards")
	perBoard, perBoardErr := p.count(1, "socketsperboard")
	sockets, socketsErr := p.count(boards*perBoard, "sockets")
	cores, coresErr := p.count(1, "corespersocket")
	threads, threadsErr := p.count(1, "threadspercore")
	kept, keptErr := p.count(0, "corespeccount")
	product := float64(sockets) * float64(cores) * float64(threads)
	if stated == 0 && product <= math.MaxInt32 && p.first("sockets", "socketsperboard", "corespersocket") != "" {
		stated = int64(product)
	}
	if float64(stated) == product {
		kept *= threads
	}
	return max(stated-kept, 0), cmp.Or(statedErr, boardsErr, perBoardErr, socketsErr, coresErr, threadsErr, keptErr)
}

func (c *Config) nodeGroups() []*schemas.NodeGroup {
	type likeness struct {
		kind   string
		uneven bool
	}
	alike := map[likeness][]string{}
	for name, kind := range c.nodes {
		uneven := isUneven(kind.group, c.unitsPerGPU[name]) || isUneven(kind.group, c.unitsPerGPU[""])
		key := likeness{kind.key, uneven || kind.group.UnevenUnits}
		alike[key] = append(alike[key], name)
	}
	var groups []*schemas.NodeGroup
	for key, names := range alike {
		group := proto.CloneOf(c.nodes[names[0]].group)
		group.Nodes, group.UnevenUnits = hostlist.Compress(names), key.uneven
		groups = append(groups, group)
	}
	slices.SortFunc(groups, func(a, b *schemas.NodeGroup) int { return strings.Compare(a.Nodes, b.Nodes) })
	return groups
}
