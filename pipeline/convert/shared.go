package convert

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

// Slurm lets jobs share a GPU through the GRES `shard` and `mps`. A node has a number of units of one of them, which
// Slurm spreads evenly over its GPUs unless it is told otherwise. A job holds some of those units.

// sharedUnits is the shards, or the MPS units, in a list of resources.
type sharedUnits struct {
	// tres is schemas.TRESShard or schemas.TRESMPS.
	tres  string
	total uint64
	// typed are those of the total that the list gives a type of GPU, by label.
	typed map[string]uint64
}

func isSharedGPU(tres string) bool {
	kind, _, _ := strings.Cut(tres, ":")
	return kind == schemas.TRESShard || kind == schemas.TRESMPS
}

func listedUnits(list string) (units sharedUnits) {
	var typedSum uint64
	for name, count := range schemas.EachTRES(list) {
		if count == 0 || !isSharedGPU(name) {
			continue
		}
		tres, label, isTyped := strings.Cut(name, ":")
		if units.tres = tres; !isTyped {
			units.total = count
			continue
		}
		if units.typed == nil {
			units.typed = map[string]uint64{}
		}
		units.typed[label], typedSum = count, typedSum+count
	}
	units.total = max(units.total, typedSum)
	return units
}

// holdSharedGPUs turns a run's shards or MPS units into parts of GPUs.
func (p *Price) holdSharedGPUs(units sharedUnits) {
	hold := func(label string, count uint64) {
		holding, known := p.partOfGPUs(units.tres, label, count)
		if p.Holdings = append(p.Holdings, holding); !known {
			p.Notes |= schemas.NoteGPUShareUnknown
		}
	}
	untyped := units.total
	for _, label := range slices.Sorted(maps.Keys(units.typed)) {
		hold(label, units.typed[label])
		untyped -= units.typed[label]
	}
	if untyped > 0 {
		hold("", untyped)
	}
	if p.Notes&schemas.NoteGPUShareUnknown != 0 {
		p.Holdings = nil
	}
}

// partOfGPUs returns the GPUs that some units amount to. The label is empty for units of any type. The answer is
// known only if a GPU has the same number of units wherever they may have been.
func (p *Price) partOfGPUs(tres, label string, count uint64) (holding Holding, known bool) {
	var options []Holding
	var unitsPerGPU float64
	for _, hosts := range p.hosts {
		if hosts.Group == nil || hosts.Group.UnevenUnits {
			return Holding{}, false
		}
		for _, pool := range poolsOf(hosts, tres) {
			if label != "" && pool.Type != "" && !strings.EqualFold(pool.Type, label) {
				continue
			}
			gpus := ofType(Installed(p.Epoch, hosts), pool.Type)
			if len(gpus) == 0 {
				return Holding{}, false
			}
			perGPU := float64(pool.Count) * float64(hosts.Count) / countOf(gpus)
			if perGPU != math.Trunc(perGPU) || unitsPerGPU != 0 && perGPU != unitsPerGPU {
				return Holding{}, false
			}
			unitsPerGPU, options = perGPU, append(options, ofType(gpus, label)...)
		}
	}
	if len(options) == 0 {
		return Holding{}, false
	}
	return agreed(options, float64(count)/unitsPerGPU), true
}

func poolsOf(hosts rates.Hosts, tres string) []*schemas.GpuCount {
	if tres == schemas.TRESMPS {
		return hosts.Group.Mps
	}
	return hosts.Group.Shards
}

// ofType returns the holdings that may be of a label. An empty label, on either side, rules nothing out.
func ofType(holdings []Holding, label string) []Holding {
	return slices.DeleteFunc(slices.Clone(holdings), func(h Holding) bool {
		return label != "" && h.Label != "" && !strings.EqualFold(h.Label, label)
	})
}
