package convert

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

// holdResources turns an OAR run's resource ids into cores and GPUs.
func (p *Price) holdResources() {
	resources, found := findResources(p.Epoch.Nodes.GetNodes().GetResources(), p.resources.ResourceIDs)
	if !found {
		p.Notes |= schemas.NoteResourcesUnknown
		return
	}
	inventory := TakeInventory(p.Epoch, resources)
	p.CPUs, p.NodeCount, p.Holdings = &inventory.Cores, &inventory.Nodes, inventory.GPUs
}

// findResources returns the resources in ranges such as "1-4,9", if all are there.
func findResources(all []*schemas.Resource, ranges string) (found []*schemas.Resource, ok bool) {
	next := uint64(0)
	for span := range strings.SplitSeq(ranges, ",") {
		first, last, _ := strings.Cut(span, "-")
		low, lowErr := strconv.ParseUint(first, 10, 32)
		high, highErr := strconv.ParseUint(cmp.Or(last, first), 10, 32)
		if lowErr != nil || highErr != nil || low < next || high < low {
			return nil, false
		}
		next = high + 1
		from, _ := slices.BinarySearchFunc(all, uint32(low), func(r *schemas.Resource, id uint32) int { return cmp.Compare(r.Id, id) })
		to := from + int(high-low)
		if to >= len(all) || all[to].Id != uint32(high) {
			return nil, false
		}
		found = append(found, all[from:to+1]...)
	}
	return found, true
}

// Inventory is what some OAR resources amount to.
type Inventory struct {
	Nodes, Cores uint32
	GPUs         []Holding
}

// TakeInventory counts the distinct hosts, cores and GPUs among resources.
func TakeInventory(epoch *rates.Epoch, resources []*schemas.Resource) Inventory {
	names := epoch.Settings.OARProperties
	// Some sites number cores and GPUs within each host.
	type part struct{ host, id string }
	hosts, cores, gpus := map[string]bool{}, map[part]bool{}, map[part]string{}
	for _, resource := range resources {
		property := func(name string) string {
			if i := slices.IndexFunc(resource.Properties, func(p *schemas.Property) bool { return p.Name == name }); i >= 0 {
				return resource.Properties[i].Value
			}
			return ""
		}
		if kind := property("type"); kind != "" && kind != "default" {
			continue // a licence, a disk or a subnet
		}
		host := cmp.Or(property(cmp.Or(names.Host, "host")), property("network_address"))
		hosts[host] = true
		// Without a property for cores, a resource is the smallest unit there is.
		cores[part{host, cmp.Or(property(cmp.Or(names.Core, "core")), "#"+strconv.Itoa(int(resource.Id)))}] = true
		if gpu := property(cmp.Or(names.GPU, "gpu")); gpu != "" && !strings.EqualFold(gpu, "no") {
			gpus[part{host, gpu}] = property(cmp.Or(names.GPUModel, "gpu_model"))
		}
	}
	inventory := Inventory{Nodes: uint32(len(hosts)), Cores: uint32(len(cores))}
	counts := map[part]uint32{}
	for gpu, label := range gpus {
		counts[part{gpu.host, label}]++
	}
	for _, kind := range slices.SortedFunc(maps.Keys(counts), func(a, b part) int {
		return cmp.Or(strings.Compare(a.host, b.host), strings.Compare(a.id, b.id))
	}) {
		var on rates.Hosts
		if census := epoch.Census(kind.host); len(census) == 1 {
			on = census[0]
		}
		holding := Name(epoch, on, kind.id)
		holding.Count, holding.FromNodes = counts[kind], true
		inventory.GPUs = append(inventory.GPUs, holding)
	}
	return inventory
}
