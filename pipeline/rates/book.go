// Package rates folds the rates stream into dated timelines: what each
// cluster's weights, nodes and settings were at any instant.
package rates

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice-hpc/sluice/pipeline/rgu"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// Book is all rates as of one revision. Once it is shared it never changes: to
// go on from it, Clone it and apply events to the clone.
type Book struct {
	// Revision is the sequence of the last event applied.
	Revision uint64
	RGU      *rgu.Table
	// RGUSettings is the published YAML, and RGURevision its event; 0 if none.
	RGUSettings string
	RGURevision uint64
	People      *schemas.People
	Awards      *schemas.Awards
	// Changes are the events that re-price runs, oldest first.
	Changes []Change
	// SetAside are the events that could not be applied.
	SetAside []SetAside

	clusters map[string]*Cluster
}

// Change says that a revision re-prices the runs that start at From or later.
type Change struct {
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
	return &Book{RGU: table, clusters: map[string]*Cluster{}}
}

// Clone returns a book that events can be applied to.
func (b *Book) Clone() *Book {
	clone := *b
	clone.clusters = maps.Clone(b.clusters)
	clone.Changes, clone.SetAside = slices.Clip(b.Changes), slices.Clip(b.SetAside)
	return &clone
}

// Cluster returns a cluster's rates, which are empty if it has published none.
func (b *Book) Cluster(name string) *Cluster {
	if cluster, found := b.clusters[name]; found {
		return cluster
	}
	return b.newCluster(History{Name: name})
}

// Clusters returns the names of the clusters that have rates, in order.
func (b *Book) Clusters() []string { return slices.Sorted(maps.Keys(b.clusters)) }

// Apply adds a cluster's event. A faulty event leaves the book as it was.
func (b *Book) Apply(revision uint64, cluster string, event *schemas.RatesEvent) error {
	if err := schemas.CheckClusterName(cluster); err != nil {
		return err
	}
	history := b.Cluster(cluster).History
	from, err := history.apply(revision, event)
	if err != nil {
		return err
	}
	b.Revision = revision
	if event.ForgetThrough != nil {
		b.SetAside = slices.DeleteFunc(slices.Clone(b.SetAside), func(s SetAside) bool { return s.Cluster == cluster })
	}
	b.clusters[cluster] = b.newCluster(history)
	if from < schemas.LatestTime {
		b.Changes = append(b.Changes, Change{Revision: revision, Cluster: cluster, From: from})
	}
	return nil
}

// ApplySite adds a site-wide event. A faulty event leaves the book as it was.
func (b *Book) ApplySite(revision uint64, event *schemas.SiteEvent) error {
	if event.Rgu != nil {
		settings, err := site.DecodeYAML[site.RGUSettings](*event.Rgu)
		if err = errors.Join(err, settings.Validate()); err != nil {
			return fmt.Errorf("rgu: %w", err)
		}
		table, err := rgu.New(settings)
		if err != nil {
			return fmt.Errorf("rgu: %w", err)
		}
		if !slices.Equal(table.Values(), b.RGU.Values()) {
			b.Changes = append(b.Changes, Change{Revision: revision})
		}
		b.RGU, b.RGUSettings, b.RGURevision = table, *event.Rgu, revision
		for name, cluster := range b.clusters {
			b.clusters[name] = b.newCluster(cluster.History)
		}
	}
	if event.People != nil {
		b.People = event.People
	}
	if event.Awards != nil {
		b.Awards = event.Awards
	}
	b.Revision = revision
	return nil
}

// Reach gives, by cluster, the earliest start that some changes re-price. The
// empty name stands for all clusters.
type Reach map[string]int64

// ReachSince returns the reach of the changes after a revision.
func (b *Book) ReachSince(revision uint64) Reach {
	reach := Reach{}
	for _, change := range slices.Backward(b.Changes) {
		if change.Revision <= revision {
			break
		}
		reach[change.Cluster] = min(reach.From(change.Cluster), change.From)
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
