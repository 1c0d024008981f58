package convert

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// gpuRequest is what a job asked for through the site's resource that stands for GPUs.
type gpuRequest struct {
	name string
	// global holds for the tasks whose scope has no request of its own.
	global, master, slave *uint64
	// total is for the job as a whole.
	total        *uint64
	slots, nodes uint64
	// ambiguous says that the job has a request that may or may not be for GPUs, or several that are.
	ambiguous bool
}

// gpuRequestIn finds the request in a list of resources.
func (p *Price) gpuRequestIn(list string) (r gpuRequest) {
	epoch, stated := p.Epoch, p.Epoch.Settings.GPUConsumable
	var hinted bool
	for tres, count := range schemas.EachTRES(list) {
		complexName, isComplex := strings.CutPrefix(tres, schemas.TRESComplex)
		scope := &r.global
		if base, found := strings.CutSuffix(complexName, schemas.ScopeMaster); found {
			complexName, scope = base, &r.master
		} else if base, found := strings.CutSuffix(complexName, schemas.ScopeSlave); found {
			complexName, scope = base, &r.slave
		} else if base, found := strings.CutSuffix(complexName, schemas.ScopeJob); found {
			complexName, scope = base, &r.total
		}
		switch {
		case tres == schemas.TRESCPU:
			r.slots = count
		case tres == schemas.TRESNode:
			r.nodes = count
		case !isComplex:
		case stated.Counts(complexName):
			r.ambiguous = r.ambiguous || r.name != "" && r.name != complexName
			r.name, *scope = complexName, &count
		case stated.Name == "" && count > 0:
			// Some sites have a resource for each model.
			hinted = hinted || schemas.HintsAtGPUs(complexName) || len(epoch.RGU.Suggest(complexName)) > 0 ||
				p.mayHoldGPUsUnderAnyName()
		}
	}
	r.ambiguous = r.ambiguous || hinted && r.name == ""
	return r
}

// mayHoldGPUsUnderAnyName reports whether the run holds some resource of the site's on its nodes, while no node is
// known to have GPUs under a usual name.
func (p *Price) mayHoldGPUsUnderAnyName() bool {
	return p.resources.Traits.Has(schemas.TraitSiteResourceOnNodes) &&
		!slices.ContainsFunc(p.Epoch.Nodes.GetNodes().GetGroups(), (*schemas.NodeGroup).GetGpusTracked)
}

// count multiplies the request by what it is per: "slot", "job", "host", or "" if that is not known. The master task
// has the job's first slot.
func (r gpuRequest) count(per string) (count uint64, known bool) {
	none := new(uint64)
	master, slave := *cmp.Or(r.master, r.global, none), *cmp.Or(r.slave, r.global, none)
	switch {
	case r.ambiguous || max(master, slave, r.slots) > math.MaxInt32:
		return 0, false
	case r.total != nil:
		return *r.total, *r.total <= math.MaxUint32
	case slave == 0 || r.slots <= 1:
		return master, true
	case per == "slot":
		count = master + slave*(r.slots-1)
		return count, count <= math.MaxUint32
	case per == "job" && r.slave == nil, per == "host" && r.nodes == 1:
		return master, true
	case per == "host" && r.nodes > 1 && r.nodes <= r.slots && master == slave:
		return master * r.nodes, master*r.nodes <= math.MaxUint32
	}
	return 0, false
}

// typed returns the part of the job's GPUs for which it asked for a model, given how many they come to in all.
func (r gpuRequest) typed(list string, stated site.GPUConsumable, total uint64) (typed []*schemas.GpuCount) {
	asked, left := *cmp.Or(r.total, r.global, new(uint64)), total
	for tres, count := range schemas.EachTRES(list) {
		counted, resource, label, isLabel := schemas.SplitLabelTRES(tres)
		if !isLabel || counted != r.name || !stated.NamesModel(resource) || count > asked || asked == 0 {
			continue
		}
		if count = min(count*(total/asked), left); count > 0 {
			typed, left = append(typed, &schemas.GpuCount{Type: label, Count: narrow(count)}), left-count
		}
	}
	return typed
}

// consumedGPUs returns the GPUs that a list of resources asks for through the site's consumable, and those of them
// that have a type. It returns 0 for any other list, and false if the number cannot be told.
func (p *Price) consumedGPUs(list string) (count uint64, typed []*schemas.GpuCount, known bool) {
	if !strings.Contains(list, schemas.TRESComplex) {
		return 0, nil, true
	}
	stated := p.Epoch.Settings.GPUConsumable
	request := p.gpuRequestIn(list)
	per := stated.Per
	for _, consumable := range p.Epoch.Consumables.GetConsumables() {
		if consumable.Name == request.name {
			per = cmp.Or(per, consumable.Per)
		}
	}
	if count, known = request.count(per); !known && p.resources.started && (per == "" || request.ambiguous) {
		p.Notes |= schemas.NoteGPUConsumableUnknown
	}
	return count, request.typed(list, stated, count), known
}
