package convert

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// listedGPUs returns the whole GPUs in a list of resources: their total, and those of them that have a type.
// It returns false if the total cannot be told.
func (p *Price) listedGPUs(list string) (total uint32, typed []*schemas.GpuCount, known bool) {
	var untyped, typedSum uint64
	for name, count := range schemas.EachTRES(list) {
		if label, isTyped := strings.CutPrefix(name, schemas.TRESTypedGPU); isTyped && count > 0 {
			typed = append(typed, &schemas.GpuCount{Type: label, Count: narrow(count)})
			typedSum += count
		} else if name == schemas.TRESGPU {
			untyped = count
		}
	}
	consumed, labelled, known := p.consumedGPUs(list)
	// The untyped entry is the total, and the typed ones break it down, so they are not added.
	return narrow(max(untyped, typedSum, consumed)), append(typed, labelled...), known
}

// holdGPUs counts and names the GPUs of a run whose record has a list of resources.
func (p *Price) holdGPUs() {
	total, typed, known := p.listedGPUs(p.resources.Allocated)
	switch units := listedUnits(p.resources.Allocated); {
	case !known:
		p.Notes |= schemas.NoteGPUCountUnknown
	case total > 0:
		p.holdListedGPUs(float64(total), typed)
	case units.total > 0:
		p.holdSharedGPUs(units)
	default:
		p.holdUntracked()
	}
}

func (p *Price) holdListedGPUs(total float64, typed []*schemas.GpuCount) {
	if p.resources.GPUModel != "" {
		holding := Holding{Count: total, NamedBy: "the record's own model"}
		holding.GPU = p.Epoch.RGU.Resolve(p.resources.GPUModel, p.Epoch.Since)
		if holding.Label = p.resources.GPUModel; len(typed) == 1 {
			holding.Label = typed[0].Type
		}
		if holding.Model != "" && len(typed) <= 1 {
			holding.billedAs = holding.Label
			p.Holdings = []Holding{holding}
			return
		}
	}
	rest := total
	for _, gpus := range typed {
		holding := p.name(gpus.Type, float64(gpus.Count))
		if p.bookedUnderAnotherType(gpus.Type) {
			holding = p.nameByNodes(holding.Count, nil)
		}
		holding.billedAs = gpus.Type
		p.Holdings = append(p.Holdings, holding)
		rest -= holding.Count
	}
	switch installed, known := p.installed(); {
	case rest <= 0:
	case rest == total && known && total == countOf(installed):
		p.Holdings = installed // every GPU of its nodes, however mixed they are
	default:
		p.Holdings = append(p.Holdings, p.nameByNodes(rest, typed))
	}
}

// bookedUnderAnotherType reports whether the record's label is one that none of the run's nodes has. Where only
// typed GPUs are tracked, Slurm books an untyped request under any one of the types.
func (p *Price) bookedUnderAnotherType(label string) bool {
	for name := range schemas.EachTRES(p.resources.Allocated) {
		if name == schemas.TRESGPU {
			return false
		}
	}
	for _, hosts := range p.hosts {
		gpus := hosts.Group.GetGpus()
		if len(gpus) == 0 || slices.ContainsFunc(gpus, func(g *schemas.GpuCount) bool {
			return g.Type == "" || strings.EqualFold(g.Type, label)
		}) {
			return false
		}
	}
	return len(p.hosts) > 0
}

// installed returns all the GPUs in the run's nodes, and whether every node is known.
func (p *Price) installed() (holdings []Holding, known bool) {
	known = len(p.hosts) > 0
	for _, hosts := range p.hosts {
		holdings = append(holdings, Installed(p.Epoch, hosts)...)
		known = known && (hosts.Group != nil || untrackedMapping(p.Epoch, hosts) != nil)
	}
	return holdings, known
}

// Installed returns the GPUs in some nodes, by the site file or the snapshot.
func Installed(epoch *rates.Epoch, hosts rates.Hosts) []Holding {
	if mapping := untrackedMapping(epoch, hosts); mapping != nil {
		return []Holding{{
			Label: mapping.Type, billedAs: mapping.Type, FromNodes: true,
			Count:   float64(mapping.PerNode) * float64(hosts.Count),
			NamedBy: "the site file, for nodes " + mapping.Nodes, GPU: epoch.RGU.Resolve(mapping.Model, epoch.Since),
		}}
	}
	var holdings []Holding
	for _, gpus := range hosts.Group.GetGpus() {
		holding := Name(epoch, hosts, gpus.Type)
		holding.Count, holding.FromNodes = float64(gpus.Count)*float64(hosts.Count), true
		holdings = append(holdings, holding)
	}
	return holdings
}

func untrackedMapping(epoch *rates.Epoch, hosts rates.Hosts) *site.GPUMapping {
	for i, mapping := range slices.Backward(epoch.GPUs) {
		if mapping.PerNode > 0 && hosts.In(mapping.Nodes) {
			return &epoch.GPUs[i]
		}
	}
	return nil
}

func countOf(holdings []Holding) (total float64) {
	for _, holding := range holdings {
		total += holding.Count
	}
	return total
}

// holdUntracked prices a run whose record lists no GPU. It held none, unless
// the scheduler does not track the GPUs of its nodes.
func (p *Price) holdUntracked() {
	untracked := slices.ContainsFunc(p.hosts, func(hosts rates.Hosts) bool {
		return untrackedMapping(p.Epoch, hosts) != nil || len(hosts.Group.GetGpus()) > 0 && !p.tracksGPUs(hosts.Group)
	})
	if !untracked && !p.resources.GPUsUnlisted {
		return
	}
	installed, known := p.installed()
	switch size, sized := p.nodeCPUs(); {
	case !known || len(installed) == 0:
		p.Notes |= schemas.NoteGPUCountUnknown
	case !untracked && p.Billing != nil:
		// GPUs are tracked here and the list is there, so whole nodes prove nothing.
		p.Notes |= schemas.NoteGPUCountUnknown
	case p.Epoch.Partition(p.resources.Partition).GetExclusive():
		p.Holdings = installed
	case !sized || p.CPUs == nil:
		p.Notes |= schemas.NoteGPUCountUnknown | schemas.NoteNodeSizeUnknown
	case *p.CPUs >= size:
		p.Holdings = installed
	default:
		p.Notes |= schemas.NoteGPUCountUnknown
	}
}

// tracksGPUs reports whether jobs' records would list the GPUs of these nodes.
func (p *Price) tracksGPUs(group *schemas.NodeGroup) bool {
	if group.GpusTracked {
		return true
	}
	if flags := p.Epoch.Flags.GetFlags(); flags != nil && flags.TracksGpus {
		return true
	}
	// Slurm refuses a weight for a resource that it does not track.
	return slices.ContainsFunc(p.Epoch.Partition(p.resources.Partition).GetWeights(), func(w *schemas.Weight) bool {
		return isGPU(w.Tres)
	})
}

func isGPU(tres string) bool {
	return tres == schemas.TRESGPU || strings.HasPrefix(tres, schemas.TRESTypedGPU)
}

// nodeCPUs returns the CPUs in all the run's nodes, if each node's are known.
func (p *Price) nodeCPUs() (total uint32, known bool) {
	for _, hosts := range p.hosts {
		cpus := hosts.Group.GetCpus()
		if mapping := untrackedMapping(p.Epoch, hosts); mapping != nil {
			cpus = cmp.Or(mapping.CPUs, cpus)
		}
		if cpus == 0 {
			return 0, false
		}
		total += cpus * hosts.Count
	}
	return total, true
}
