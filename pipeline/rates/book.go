// Package rates folds the rates stream into dated timelines: what each cluster's weights, nodes and settings were at
// any instant. It also keeps the history of changes, and which of them are undone. It does no I/O.
package rates

import (
	"maps"
	"slices"

	"github.com/sluice-hpc/sluice/pipeline/rgu"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// Book is all rates as of one revision. Once it is shared it never changes: to go on from it, Clone it and apply
// events to the clone.
type Book struct {
	// Revision is the sequence of the last event applied.
	Revision uint64
	RGU      *rgu.Table
	// RGUSettings is the published YAML; empty if none is.
	RGUSettings string
	// RGURevision is that of the last event that changed what GPUs are worth, or the edition; 0 if none did.
	RGURevision uint64
	// Edition is the newest that was announced; 0 if none was.
	Edition uint32
	People  *schemas.People
	Awards  *schemas.Awards
	Prices  PriceList
	// HasHadPrices stays set when Prices are removed or undone.
	HasHadPrices bool
	// Closings and Credits are oldest first. Entries counts both: a new one counts only if it follows them all.
	Closings []Closing
	Credits  []Credit
	Entries  uint32
	// Timezone is the default zone of reports and pages; empty for UTC.
	Timezone string
	// Repricings are the events that re-price runs, oldest first.
	Repricings []Repricing
	// SetAside are the events that could not be applied.
	SetAside []SetAside

	clusters map[string]*Cluster
	// ownsSnapshots holds the clusters whose list of snapshots no other book appends to.
	ownsSnapshots map[string]bool
	// events are all that were applied and not forgotten. An undo works from them.
	events []Event
	// changes are in order of number. undone gives, by number, the revision since which a change has been undone.
	changes []Change
	undone  map[uint64]uint64
	// reversals are the imports that were undone or brought back, oldest first.
	reversals []reversal
}

// Repricing says that a revision re-prices the runs that start at From or later.
type Repricing struct {
	Revision uint64
	// Cluster is empty for all clusters.
	Cluster string
	From    int64
}

// SetAside is an event that changed nothing because it is faulty.
type SetAside struct {
	Revision uint64 `json:"revision"`
	Cluster  string `json:"cluster"`
	Received int64  `json:"received"`
	Reason   string `json:"reason"`
}

// NewBook returns the rates of a site that has published none.
func NewBook() *Book {
	table, _ := rgu.New(site.RGUSettings{}) // the defaults are valid
	return &Book{RGU: table, clusters: map[string]*Cluster{}, ownsSnapshots: map[string]bool{}}
}

// Clone returns a book that events can be applied to.
func (b *Book) Clone() *Book {
	clone := *b
	clone.ownsSnapshots = map[string]bool{}
	clone.clusters, clone.changes = maps.Clone(b.clusters), slices.Clone(b.changes)
	clone.Repricings, clone.SetAside = slices.Clip(b.Repricings), slices.Clip(b.SetAside)
	clone.events, clone.reversals = slices.Clip(b.events), slices.Clip(b.reversals)
	return &clone
}

// Cluster returns a cluster's rates, which are empty if it has published none.
func (b *Book) Cluster(name string) *Cluster {
	if cluster, found := b.clusters[name]; found {
		return cluster
	}
	return b.newCluster(History{Name: name})
}

// Clusters returns, in order, the names of the clusters that have or ever had rates.
func (b *Book) Clusters() []string { return slices.Sorted(maps.Keys(b.clusters)) }

// ConfiguredClusters returns, in order, the names of the clusters that have settings or snapshots now.
func (b *Book) ConfiguredClusters() []string {
	return slices.DeleteFunc(b.Clusters(), func(name string) bool {
		return b.clusters[name].SettingsYAML == "" && len(b.clusters[name].Snapshots) == 0
	})
}

// Reach gives, by cluster, the earliest start that some events re-price. The
// empty name stands for all clusters.
type Reach map[string]int64

// ReachSince returns the reach of the events after a revision.
func (b *Book) ReachSince(revision uint64) Reach {
	reach := Reach{}
	for _, repricing := range slices.Backward(b.Repricings) {
		if repricing.Revision <= revision {
			break
		}
		reach[repricing.Cluster] = min(reach.From(repricing.Cluster), repricing.From)
	}
	return reach
}

// From returns the earliest start re-priced in a cluster, or LatestTime.
func (r Reach) From(cluster string) int64 {
	from := int64(schemas.LatestTime)
	for _, name := range []string{cluster, ""} {
		if t, found := r[name]; found {
			from = min(from, t)
		}
	}
	return from
}
