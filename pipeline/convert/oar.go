package convert

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// holdResources turns an OAR run's resource ids into cores and GPUs. Resources that have only just been added are
// looked up in the first later snapshot that has them.
func (p *Price) holdResources(sizes oarGPUSizes) {
	for nodes := range p.Epoch.NodesFromHereOn {
		if resources, found := findResources(nodes.GetResources(), p.resources.ResourceIDs); found {
			inventory := takeInventory(p.Epoch, resources, sizes.of(p.Epoch, nodes))
			p.CPUs, p.NodeCount, p.Holdings = &inventory.Cores, &inventory.Nodes, inventory.GPUs
			return
		}
	}
	p.Notes |= schemas.NoteResourcesUnknown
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
		from, _ := slices.BinarySearchFunc(all, uint32(low), func(r *schemas.Resource, id uint32) int {
			return cmp.Compare(r.Id, id)
		})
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

// onHost is a core, a GPU or a GPU's label on one host. Some sites number cores and GPUs within each host.
type onHost struct{ host, name string }

// oarResource is what a resource's properties say under the site's names for them.
type oarResource struct {
	core, gpu onHost
	label     string
}

// readResource returns false for what is no part of a node: a licence, a disk or a subnet.
func readResource(names site.OARProperties, resource *schemas.Resource) (oarResource, bool) {
	property := func(name string) string {
		for _, property := range resource.Properties {
			if property.Name == name {
				return property.Value
			}
		}
		return ""
	}
	host := cmp.Or(property(cmp.Or(names.Host, "host")), property("network_address"))
	// Without a property for cores, a resource is the smallest unit there is.
	core := cmp.Or(property(cmp.Or(names.Core, "core")), "#"+strconv.Itoa(int(resource.Id)))
	read := oarResource{core: onHost{host, core}}
	if gpu := property(cmp.Or(names.GPU, "gpu")); gpu != "" && !strings.EqualFold(gpu, "no") {
		read.gpu, read.label = onHost{host, gpu}, property(cmp.Or(names.GPUModel, "gpu_model"))
	}
	return read, cmp.Or(property("type"), "default") == "default"
}

// oarGPUSizes remembers, for each snapshot, how many resources belong to each of its GPUs.
type oarGPUSizes map[*schemas.Nodes]map[onHost]int

func (s oarGPUSizes) of(epoch *rates.Epoch, nodes *schemas.Nodes) map[onHost]int {
	if s[nodes] == nil {
		s[nodes] = map[onHost]int{}
		for _, resource := range nodes.GetResources() {
			if read, ofNode := readResource(epoch.Settings.OARProperties, resource); ofNode {
				s[nodes][read.gpu]++
			}
		}
	}
	return s[nodes]
}

// TakeInventory counts the distinct hosts, cores and GPUs among all the resources of a snapshot.
func TakeInventory(epoch *rates.Epoch, resources []*schemas.Resource) Inventory {
	return takeInventory(epoch, resources, oarGPUSizes{}.of(epoch, &schemas.Nodes{Resources: resources}))
}

// takeInventory counts each GPU by the part of its resources that are among the given ones.
func takeInventory(epoch *rates.Epoch, resources []*schemas.Resource, gpuSizes map[onHost]int) Inventory {
	hosts, cores := map[string]bool{}, map[onHost]bool{}
	held, labels := map[onHost]int{}, map[onHost]string{}
	for _, resource := range resources {
		read, ofNode := readResource(epoch.Settings.OARProperties, resource)
		if !ofNode {
			continue
		}
		hosts[read.core.host], cores[read.core] = true, true
		if read.gpu.name != "" {
			held[read.gpu]++
			labels[read.gpu] = read.label
		}
	}
	inOrder := func(a, b onHost) int { return cmp.Or(strings.Compare(a.host, b.host), strings.Compare(a.name, b.name)) }
	counts := map[onHost]float64{}
	for _, gpu := range slices.SortedFunc(maps.Keys(held), inOrder) { // a sum of fractions depends on its order
		counts[onHost{gpu.host, labels[gpu]}] += float64(held[gpu]) / float64(gpuSizes[gpu])
	}
	inventory := Inventory{Nodes: uint32(len(hosts)), Cores: uint32(len(cores))}
	for _, label := range slices.SortedFunc(maps.Keys(counts), inOrder) {
		var on rates.Hosts
		if census := epoch.Census(label.host); len(census) == 1 {
			on = census[0]
		}
		holding := Name(epoch, on, label.name)
		holding.Count, holding.FromNodes = counts[label], true
		inventory.GPUs = append(inventory.GPUs, holding)
	}
	return inventory
}
