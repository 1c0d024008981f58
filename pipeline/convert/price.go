package convert

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

// Resources is what a record says of a run's resources. With the start and the
// nodes, it is all that a price depends on. The fields are schemas.Job's.
type Resources struct {
	Traits                          schemas.Traits
	Partition, Allocated, Requested string
	ResourceIDs, GPUModel           string
	GPUsUnlisted                    bool

	started bool
}

// ResourcesOf returns what a job's record says of its resources.
func ResourcesOf(job *schemas.Job) Resources {
	return Resources{
		Traits: job.Traits(), Partition: job.Partition, Allocated: job.Allocated, Requested: job.Requested,
		ResourceIDs: job.ResourceIds, GPUModel: job.GpuModel, GPUsUnlisted: job.GpusUnlisted,
	}
}

func (r Resources) clone() Resources {
	for _, text := range []*string{&r.Partition, &r.Allocated, &r.Requested, &r.ResourceIDs, &r.GPUModel} {
		*text = strings.Clone(*text)
	}
	return r
}

// Price is a run's figures with the working that led to them.
type Price struct {
	*schemas.Figures
	Notes    schemas.Notes
	Epoch    *rates.Epoch
	Holdings []Holding
	Bill     Bill

	resources Resources
	hosts     []rates.Hosts
}

func (c *Converter) newPrice(epoch *rates.Epoch, hosts []rates.Hosts, resources Resources) *Price {
	p := &Price{Figures: &schemas.Figures{Scaling: 1}, Epoch: epoch, resources: resources, hosts: hosts}
	if resources.Traits.Has(schemas.TraitUnproven) {
		p.Notes |= schemas.NoteRecordUnproven
	}
	if resources.Requested != "" {
		p.readRequest()
	}
	if !resources.started {
		p.CPUs, p.NodeCount, p.MemMiB = new(uint32), new(uint32), new(uint64)
		p.holdNoGPUs()
		return p
	}
	p.readAllocation()
	switch {
	case resources.Traits.Has(schemas.TraitUnproven):
	case resources.Traits.Has(schemas.TraitResourceIDs):
		p.holdResources(c.oarGPUs)
	case resources.Traits.Has(schemas.TraitWholeNodes):
		p.holdWholeNodes()
	case p.mayHoldMoreThanListed():
		p.CPUs, p.MemMiB = nil, nil
		p.Notes |= schemas.NoteGPUCountUnknown | schemas.NoteNodeSizeUnknown
	default:
		p.holdGPUs()
	}
	p.Scaling = Scaling(epoch, hosts)
	p.sumHoldings()
	p.charge()
	p.ratePower()
	return p
}

// readRequest counts and names the GPUs that the run asked for. A request has no nodes yet, so only the cluster's
// own mappings and the catalogue can name them.
func (p *Price) readRequest() {
	total, typed, known := p.listedGPUs(p.resources.Requested)
	if !known || total == 0 && listedUnits(p.resources.Requested).total > 0 {
		return // what part of a GPU a shard is depends on the node that the run gets
	}
	p.RequestedGPUs = &total
	var asked []Holding
	for _, gpus := range typed {
		asked = append(asked, Name(p.Epoch, rates.Hosts{}, gpus.Type))
		asked[len(asked)-1].Count = float64(gpus.Count)
	}
	if untyped := float64(total) - countOf(asked); untyped > 0 {
		asked = append(asked, p.nameByPartition(untyped))
	}
	sum := sumOf(asked)
	p.QueuedModel, p.QueuedRGU = sum.model, sum.rgu
}

// nameByPartition names GPUs that were asked for without a type, if all those of the partition are worth the same.
func (p *Price) nameByPartition(count float64) Holding {
	var options []Holding
	for _, hosts := range p.Epoch.PartitionHosts(p.resources.Partition) {
		options = append(options, Installed(p.Epoch, hosts)...)
	}
	if len(options) == 0 {
		options = append(options, Name(p.Epoch, rates.Hosts{}, ""))
	}
	return agreed(options, count)
}

func (p *Price) readAllocation() {
	for name, count := range schemas.EachTRES(p.resources.Allocated) {
		switch name {
		case schemas.TRESCPU:
			p.CPUs = new(narrow(count))
		case schemas.TRESNode:
			p.NodeCount = new(narrow(count))
		case schemas.TRESMem:
			p.MemMiB = new(count)
		case schemas.TRESBilling:
			p.Billing = new(count)
		}
	}
	var named uint32
	for _, hosts := range p.hosts {
		named += hosts.Count
	}
	switch {
	case named == 0 || p.resources.Traits.Has(schemas.TraitMasterNodeOnly):
	case p.NodeCount == nil:
		p.NodeCount = &named
	case *p.NodeCount < named:
		p.Notes |= schemas.NoteAllocationTooSmall
	}
}

func narrow(count uint64) uint32 { return uint32(min(count, math.MaxUint32)) }

func (p *Price) holdNoGPUs() {
	p.GPUs, p.RGU, p.BilledGPUs, p.BilledRGU = new(float64), new(float64), new(float64), new(float64)
}

// countUnknown are the notes that leave the number of a run's GPUs unknown.
const countUnknown = schemas.NoteGPUCountUnknown | schemas.NoteNodeSizeUnknown | schemas.NoteResourcesUnknown |
	schemas.NoteGPUShareUnknown | schemas.NoteRecordUnproven

// sumHoldings sets GPUs, RGU and the GPUs' names.
func (p *Price) sumHoldings() {
	if p.Notes&countUnknown != 0 {
		return
	}
	if len(p.Holdings) == 0 {
		p.holdNoGPUs()
		return
	}
	sum := sumOf(p.Holdings)
	p.GPUs, p.GPUType, p.GPUModel, p.RGU = &sum.gpus, sum.label, sum.model, sum.rgu
	p.Notes |= sum.unknown
	p.GPUParts = partsOf(p.Holdings)
}

// holdingSum is some holdings together. Its model is empty, and its worth nil, unless that of each is known.
type holdingSum struct {
	gpus         float64
	label, model string
	rgu          *float64
	unknown      schemas.Notes
}

func sumOf(holdings []Holding) (sum holdingSum) {
	var worth float64
	var labels, models []string
	for _, holding := range holdings {
		sum.gpus += holding.Count
		worth += holding.Count * holding.RGU
		labels, models = append(labels, holding.Label), append(models, holding.Model)
		sum.unknown |= holding.unknown()
	}
	if sum.label = joinNames(labels); !slices.Contains(models, "") {
		sum.model = joinNames(models)
	}
	if sum.unknown == 0 {
		sum.rgu = &worth
	}
	return sum
}

// partsOf returns the JSON of a schemas.GPUParts, or nothing if the holdings are all of one model.
func partsOf(holdings []Holding) string {
	byModel := map[string][]Holding{}
	for _, holding := range holdings {
		byModel[holding.Model] = append(byModel[holding.Model], holding)
	}
	if len(byModel) < 2 {
		return ""
	}
	parts := schemas.GPUParts{Models: slices.Sorted(maps.Keys(byModel))}
	for _, model := range parts.Models {
		sum := sumOf(byModel[model])
		parts.GPUs, parts.RGU = append(parts.GPUs, sum.gpus), append(parts.RGU, sum.rgu)
	}
	encoded, _ := json.Marshal(parts) // the numbers are finite
	return string(encoded)
}

func joinNames(names []string) string {
	slices.Sort(names)
	return strings.Join(slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" }), " + ")
}

// Scaling returns the mean, over some nodes, of what an hour on each is worth.
// An entry for a node range outranks one for the cluster, and a later entry in
// the site file an earlier one.
func Scaling(epoch *rates.Epoch, census []rates.Hosts) float64 {
	general := 1.0
	for _, scaling := range epoch.Scaling {
		if scaling.Nodes == "" {
			general = scaling.Factor
		}
	}
	var sum, nodes float64
	for _, hosts := range census {
		factor := general
		for _, scaling := range epoch.Scaling {
			if hosts.In(scaling.Nodes) {
				factor = scaling.Factor
			}
		}
		if len(census) == 1 {
			return factor
		}
		sum += factor * float64(hosts.Count)
		nodes += float64(hosts.Count)
	}
	if nodes == 0 {
		return general
	}
	return sum / nodes
}
