package convert

import (
	"slices"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

// mayHoldMoreThanListed reports a run on nodes that are exclusive by their own setting, of which only the request is
// known. The record that opened it tells what it got.
func (p *Price) mayHoldMoreThanListed() bool {
	return p.resources.Traits.Has(schemas.TraitStartUnseen) &&
		slices.ContainsFunc(p.hosts, func(hosts rates.Hosts) bool { return hosts.Group.GetExclusive() })
}

// holdWholeNodes sizes a run that had its nodes to itself, and whose record lists only what it asked for.
func (p *Price) holdWholeNodes() {
	p.CPUs, p.MemMiB = nil, nil
	if cpus, sized := p.nodeCPUs(); sized && len(p.hosts) > 0 {
		p.CPUs = &cpus
	}
	installed, known := p.installed()
	if !known {
		p.Notes |= schemas.NoteGPUCountUnknown | schemas.NoteNodeSizeUnknown
		return
	}
	if _, _, counted := p.consumedGPUs(p.resources.Allocated); !counted && len(installed) == 0 {
		p.Notes |= schemas.NoteGPUCountUnknown // the nodes were read under the wrong name too
	}
	var memory uint64
	for _, hosts := range p.hosts {
		memory += hosts.Group.GetMemMib() * uint64(hosts.Count)
	}
	if p.Holdings = installed; memory > 0 {
		p.MemMiB = &memory
	}
}
