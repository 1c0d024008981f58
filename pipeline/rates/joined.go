package rates

import (
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/hostlist"
)

// A node may run jobs before any snapshot has it, so such runs take its GPUs from the first snapshot that does. Runs
// from before the first snapshot of the nodes do not: a name may then have stood for other hardware.

// joinWindow is how long, in seconds, a scraper may take to see a node once it has seen the nodes change. Without this
// bound, each new cloud node would re-price all history.
const joinWindow = 24 * 3600

// laterNodes returns, in order, the nodes of those of some later snapshots in which a joined node is looked up.
func laterNodes(later []*schemas.Snapshot) (nodes []*schemas.Nodes) {
	var firstChange int64
	for _, snapshot := range later {
		if snapshot.Nodes == nil {
			continue
		}
		if nodes == nil {
			firstChange = snapshot.Since
		}
		if snapshot.Origin != schemas.Origin_ORIGIN_SCRAPE || snapshot.Since-firstChange < joinWindow {
			nodes = append(nodes, snapshot.Nodes)
		}
	}
	return nodes
}

// NodesFromHereOn yields the epoch's nodes, and then those of the later snapshots in which a joined node is looked up.
func (e *Epoch) NodesFromHereOn(yield func(*schemas.Nodes) bool) {
	if !yield(e.Nodes.GetNodes()) {
		return
	}
	for _, nodes := range e.laterNodes {
		if !yield(nodes) {
			return
		}
	}
}

// firstJoined returns the earliest start whose nodes may be looked up differently once a history's last snapshots
// are replaced by others, or LatestTime. The kept ones precede both.
func firstJoined(kept, removed, added []*schemas.Snapshot) int64 {
	withNodes := func(snapshots []*schemas.Snapshot) []*schemas.Snapshot {
		return slices.DeleteFunc(slices.Clone(snapshots), func(s *schemas.Snapshot) bool { return s.Nodes == nil })
	}
	kept, removed, added = withNodes(kept), withNodes(removed), withNodes(added)
	switch {
	case len(kept) == 0 || slices.Equal(removed, added):
		return schemas.LatestTime
	case len(removed) > 0 || len(added) > 1:
		return kept[0].Since
	case !gainsNodes(kept[len(kept)-1], added[0]):
		return schemas.LatestTime
	case added[0].Origin != schemas.Origin_ORIGIN_SCRAPE:
		return kept[0].Since
	}
	first := len(kept) - 1
	for first > 0 && added[0].Since-kept[first].Since < joinWindow {
		first--
	}
	return kept[first].Since
}

// gainsNodes reports whether a snapshot has a node or an OAR resource that the one before it does not supply.
func gainsNodes(before, after *schemas.Snapshot) bool {
	// A file's nodes reach further back than a scraper's.
	if before.Origin == schemas.Origin_ORIGIN_SCRAPE && after.Origin != schemas.Origin_ORIGIN_SCRAPE {
		return true
	}
	names, ids := map[string]bool{}, map[uint32]bool{}
	for _, group := range before.Nodes.Groups {
		_ = hostlist.Each(group.Nodes, func(name []byte) { names[string(name)] = true })
	}
	for _, resource := range before.Nodes.Resources {
		ids[resource.Id] = true
	}
	gains := slices.ContainsFunc(after.Nodes.Resources, func(r *schemas.Resource) bool { return !ids[r.Id] })
	for _, group := range after.Nodes.Groups {
		_ = hostlist.Each(group.Nodes, func(name []byte) { gains = gains || !names[string(name)] })
	}
	return gains
}
