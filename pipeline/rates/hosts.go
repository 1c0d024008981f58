package rates

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/hostlist"
)

// Hosts is a number of nodes that are alike to the snapshot and the settings.
type Hosts struct {
	Count uint32
	// Group is nil for nodes that no snapshot knows.
	Group *schemas.NodeGroup
	// Kind is equal for hosts that are alike within one epoch.
	Kind uint64

	lists []string
}

// In reports whether the hosts are in a hostlist of the cluster's settings.
func (h Hosts) In(list string) bool { return slices.Contains(h.lists, list) }

// Census sorts the nodes of a hostlist into kinds. A node that the epoch's snapshot lacks is taken from the first later
// one that knows it. It returns nothing for a hostlist that is empty or malformed.
func (e *Epoch) Census(list string) []Hosts {
	return e.hosts.census(list, e.Nodes.GetNodes(), e.laterNodes)
}

// PartitionHosts is the census of a partition's nodes. It is remembered, since a partition may have thousands.
func (e *Epoch) PartitionHosts(name string) []Hosts {
	key, x := partitionKey{e.Partition(name), e.Nodes.GetNodes()}, e.hosts
	x.mu.Lock()
	census, known := x.partitions[key]
	x.mu.Unlock()
	if !known {
		census = e.Census(key.partition.GetNodes())
		x.mu.Lock()
		x.partitions[key] = census
		x.mu.Unlock()
	}
	return census
}

type partitionKey struct {
	partition *schemas.Partition
	nodes     *schemas.Nodes
}

// AllHosts is the census of every node in the epoch's snapshot.
func (e *Epoch) AllHosts() []Hosts {
	var lists []string
	for _, group := range e.Nodes.GetNodes().GetGroups() {
		lists = append(lists, group.Nodes)
	}
	return e.Census(strings.Join(lists, ","))
}

// hostIndex numbers a cluster's nodes once, so that each snapshot of them costs
// four bytes a node rather than a map.
type hostIndex struct {
	mu  sync.Mutex
	ids map[string]int
	// classOf gives, by id, an index into classes: the settings' hostlists that
	// the node is in. Nodes past its end are in class 0, which is in none.
	classOf []uint32
	classes [][]string
	// groupOf gives, by id, one more than the index of the node's group.
	groupOf    map[*schemas.Nodes][]uint32
	partitions map[partitionKey][]Hosts
}

func newHostIndex(lists []string) *hostIndex {
	x := &hostIndex{
		ids: map[string]int{}, classes: [][]string{nil}, groupOf: map[*schemas.Nodes][]uint32{},
		partitions: map[partitionKey][]Hosts{},
	}
	for _, list := range lists {
		joined := map[uint32]uint32{}
		x.mark(list, &x.classOf, func(class uint32) uint32 {
			if _, found := joined[class]; !found {
				joined[class] = uint32(len(x.classes))
				x.classes = append(x.classes, append(slices.Clip(x.classes[class]), list))
			}
			return joined[class]
		})
	}
	return x
}

// mark updates the entry of each node in a list, numbering the nodes that are new.
func (x *hostIndex) mark(list string, byID *[]uint32, update func(uint32) uint32) {
	_ = hostlist.Each(list, func(name []byte) { // the nodes of a malformed list stay unknown
		id, found := x.ids[string(name)]
		if !found {
			id = len(x.ids)
			x.ids[string(name)] = id
		}
		if id >= len(*byID) {
			*byID = append(*byID, make([]uint32, id+1-len(*byID))...)
		}
		(*byID)[id] = update((*byID)[id])
	})
}

// groupsIn returns a snapshot's entry in groupOf, which it makes if need be.
func (x *hostIndex) groupsIn(nodes *schemas.Nodes) []uint32 {
	groupOf, indexed := x.groupOf[nodes]
	if !indexed {
		for i, group := range nodes.GetGroups() {
			x.mark(group.Nodes, &groupOf, func(uint32) uint32 { return uint32(i + 1) })
		}
		x.groupOf[nodes] = groupOf
	}
	return groupOf
}

// lookUp returns a node's entry in a list that is by id; 0 if it has none.
func (x *hostIndex) lookUp(byID []uint32, name []byte) uint32 {
	if id, found := x.ids[string(name)]; found {
		return entry(byID, id)
	}
	return 0
}

func (x *hostIndex) census(list string, nodes *schemas.Nodes, later []*schemas.Nodes) []Hosts {
	x.mu.Lock()
	defer x.mu.Unlock()
	groupOf := x.groupsIn(nodes)
	var census []Hosts
	err := hostlist.Each(list, func(name []byte) {
		var group, class uint32
		if id, found := x.ids[string(name)]; found {
			group, class = entry(groupOf, id), entry(x.classOf, id)
		}
		source, step := nodes, 0
		for ; group == 0 && step < len(later); step++ {
			source = later[step]
			group = x.lookUp(x.groupsIn(source), name)
		}
		// A snapshot has at most hostlist.MaxHosts groups, which 21 bits hold.
		kind := uint64(step)<<43 | uint64(group)<<22 | uint64(class)
		i, found := slices.BinarySearchFunc(census, kind, func(h Hosts, kind uint64) int {
			return cmp.Compare(h.Kind, kind)
		})
		if !found {
			census = slices.Insert(census, i, Hosts{Kind: kind, lists: x.classes[class]})
			if group > 0 {
				census[i].Group = source.Groups[group-1]
			}
		}
		census[i].Count++
	})
	if err != nil {
		return nil
	}
	return census
}

func entry(byID []uint32, id int) uint32 {
	if id < len(byID) {
		return byID[id]
	}
	return 0
}
