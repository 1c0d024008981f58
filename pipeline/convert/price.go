package convert

import (
	"math"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

// Claim is what a record says of a run's resources. With the start and the
// nodes, it is all that a price depends on. The fields are schemas.Job's.
type Claim struct {
	Format                          schemas.Format
	Partition, Allocated, Requested string
	ResourceIDs, GPUModel           string
	GPUsUnlisted                    bool

	started bool
}

// ClaimOf returns a job's claim.
func ClaimOf(job *schemas.Job) Claim {
	return Claim{
		Format: job.Format, Partition: job.Partition, Allocated: job.Allocated, Requested: job.Requested,
		ResourceIDs: job.ResourceIds, GPUModel: job.GpuModel, GPUsUnlisted: job.GpusUnlisted,
	}
}

func (c Claim) clone() Claim {
	for _, text := range []*string{&c.Partition, &c.Allocated, &c.Requested, &c.ResourceIDs, &c.GPUModel} {
		*text = strings.Clone(*text)
	}
	return c
}

// Price is a run's figures with the working that led to them.
type Price struct {
	*schemas.Figures
	Notes    schemas.Notes
	Epoch    *rates.Epoch
	Holdings []Holding
	Bill     Bill

	claim Claim
	hosts []rates.Hosts
}

func newPrice(epoch *rates.Epoch, hosts []rates.Hosts, claim Claim) *Price {
	p := &Price{Figures: &schemas.Figures{Scaling: 1}, Epoch: epoch, claim: claim, hosts: hosts}
	if claim.Requested != "" {
		requested, _ := p.listedGPUs(claim.Requested)
		p.RequestedGPUs = &requested
	}
	if !claim.started {
		p.CPUs, p.NodeCount, p.MemMiB = new(uint32), new(uint32), new(uint64)
		p.holdNoGPUs()
		return p
	}
	p.readAllocation()
	if claim.Format == schemas.Format_FORMAT_OAR {
		p.holdResources()
	} else {
		p.holdGPUs()
	}
	p.Scaling = Scaling(epoch, hosts)
	p.sumHoldings()
	p.charge()
	return p
}

func (p *Price) readAllocation() {
	for name, count := range schemas.EachTRES(p.claim.Allocated) {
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
	// Grid Engine names only the master node of a parallel job.
	if p.NodeCount == nil && len(p.hosts) > 0 && p.claim.Format != schemas.Format_FORMAT_GRIDENGINE {
		p.NodeCount = new(uint32)
		for _, hosts := range p.hosts {
			*p.NodeCount += hosts.Count
		}
	}
}

func narrow(count uint64) uint32 { return uint32(min(count, math.MaxUint32)) }

func (p *Price) holdNoGPUs() {
	p.GPUs, p.RGU, p.BilledGPUs, p.BilledRGU = new(uint32), new(float64), new(float64), new(float64)
}

// sumHoldings sets the held pair and the GPUs' names.
func (p *Price) sumHoldings() {
	if p.Notes&(schemas.NoteGPUCountUnknown|schemas.NoteNodeSizeUnknown|schemas.NoteResourcesUnknown) != 0 {
		return
	}
	if len(p.Holdings) == 0 {
		p.holdNoGPUs()
		return
	}
	var gpus uint32
	var worth float64
	var labels, models []string
	var unknown schemas.Notes
	for _, holding := range p.Holdings {
		gpus += holding.Count
		worth += float64(holding.Count) * holding.RGU
		labels, models = append(labels, holding.Label), append(models, holding.Model)
		unknown |= holding.unknown()
	}
	p.GPUs, p.GPUType = &gpus, joinNames(labels)
	if !slices.Contains(models, "") {
		p.GPUModel = joinNames(models)
	}
	if p.Notes |= unknown; unknown == 0 {
		p.RGU = &worth
	}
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
