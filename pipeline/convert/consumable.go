package convert

import (
	"cmp"
	"math"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
)

// gpuRequest is what a Grid Engine job asked for through the consumable that stands for GPUs.
type gpuRequest struct {
	name string
	// global holds for the tasks whose scope has no request of its own.
	global, master, slave *uint64
	slots, nodes          uint64
	// doubtful says that the job has a request that may or may not be for GPUs, or several that are.
	doubtful bool
}

// gpuRequestIn finds the request in a list of resources. name is the site file's, or empty.
func gpuRequestIn(list, name string) (r gpuRequest) {
	var hinted bool
	for tres, count := range schemas.EachTRES(list) {
		complexName, isComplex := strings.CutPrefix(tres, schemas.TRESComplex)
		scope := &r.global
		if base, found := strings.CutSuffix(complexName, schemas.ScopeMaster); found {
			complexName, scope = base, &r.master
		} else if base, found := strings.CutSuffix(complexName, schemas.ScopeSlave); found {
			complexName, scope = base, &r.slave
		}
		switch {
		case tres == schemas.TRESCPU:
			r.slots = count
		case tres == schemas.TRESNode:
			r.nodes = count
		case !isComplex:
		case strings.EqualFold(complexName, name) || name == "" && schemas.IsUsualGPUComplex(complexName):
			r.doubtful = r.doubtful || r.name != "" && r.name != complexName
			r.name, *scope = complexName, &count
		case name == "" && count > 0:
			lower := strings.ToLower(complexName)
			hinted = hinted || strings.Contains(lower, "gpu") || strings.Contains(lower, "cuda")
		}
	}
	r.doubtful = r.doubtful || hinted && r.name == ""
	return r
}

// count multiplies the request by what it is per: "slot", "job", "host", or "" if that is not known. The master task
// has the job's first slot.
func (r gpuRequest) count(per string) (count uint64, known bool) {
	none := new(uint64)
	master, slave := *cmp.Or(r.master, r.global, none), *cmp.Or(r.slave, r.global, none)
	switch {
	case r.doubtful || max(master, slave, r.slots) > math.MaxInt32:
		return 0, false
	case slave == 0 || r.slots <= 1:
		return master, true
	case per == "slot":
		count = master + slave*(r.slots-1)
		return count, count <= math.MaxUint32
	case per == "job" && r.slave == nil, per == "host" && r.nodes == 1:
		return master, true
	}
	return 0, false
}

// consumedGPUs returns the GPUs that a Grid Engine job's list of resources asks for through the site's consumable.
// It returns 0 for any other list, and false if the number cannot be told.
func (p *Price) consumedGPUs(list string) (count uint64, known bool) {
	if !strings.Contains(list, schemas.TRESComplex) {
		return 0, true
	}
	stated := p.Epoch.Settings.GPUConsumable
	request := gpuRequestIn(list, stated.Name)
	per := stated.Per
	for _, consumable := range p.Epoch.Consumables.GetConsumables() {
		if consumable.Name == request.name {
			per = cmp.Or(per, consumable.Per)
		}
	}
	if count, known = request.count(per); !known && p.resources.started && (per == "" || request.doubtful) {
		p.Notes |= schemas.NoteGPUConsumableUnknown
	}
	return count, known
}
