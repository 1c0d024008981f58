package infer

import (
	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/schemas"
)

// Backdated is a change of weights that was in force before a scraper saw it.
type Backdated struct {
	// Since is the start, in Unix seconds, of the first run that was billed by the new weights.
	Since int64
	// Snapshot is what the scraper saw.
	Snapshot *schemas.Snapshot

	// isFirst says that the snapshot has the cluster's first weights, so that no scrape saw older ones.
	isFirst bool
}

// covers reports whether an instant lies between the scrape that saw the old weights and the one that saw the new.
func (b Backdated) covers(t int64) bool {
	return !b.isFirst && b.Snapshot.PreviousSeen <= t && t < b.Snapshot.Since
}

// backdate carries the first scraped snapshot back, and dates each scraped change of weights by the runs that started
// between the two scrapes. Both sets of weights are then known, so one run is proof enough.
func backdate(converter *convert.Converter, cluster string, samples []Sample) []Backdated {
	var changes []Backdated
	first, carried := carryFirstSnapshot(converter, cluster, samples)
	if carried {
		changes = append(changes, first)
	}
	for _, snapshot := range converter.Book.Cluster(cluster).Snapshots {
		changesBilling := snapshot.Weights != nil || snapshot.Flags != nil
		if !changesBilling || snapshot == first.Snapshot || snapshot.PreviousSeen == 0 {
			continue
		}
		change := Backdated{Snapshot: snapshot}
		var onlyNew []int64
		lastOld := int64(0)
		for _, sample := range samples {
			for _, start := range sample.Starts {
				if start := int64(start); change.covers(start) {
					fitsOld := sample.matches(converter, cluster, start)
					fitsNew := sample.matches(converter, cluster, snapshot.Since)
					switch {
					case fitsOld && !fitsNew:
						lastOld = max(lastOld, start)
					case fitsNew && !fitsOld:
						onlyNew = append(onlyNew, start)
					}
				}
			}
		}
		for _, start := range onlyNew {
			if start > lastOld && (change.Since == 0 || start < change.Since) {
				change.Since = start
			}
		}
		if change.Since != 0 {
			changes = append(changes, change)
		}
	}
	return changes
}

// matches reports whether the rates of some instant give the sample's billing.
func (s Sample) matches(converter *convert.Converter, cluster string, at int64) bool {
	figures, notes := s.price(converter, cluster, at)
	return figures.ExpectedBilling != nil && notes&schemas.NoteBillingMismatch == 0
}

func (s Sample) price(converter *convert.Converter, cluster string, at int64) (*schemas.Figures, schemas.Notes) {
	held := []schemas.TRES{
		{Name: schemas.TRESBilling, Count: s.Billing}, {Name: schemas.TRESCPU, Count: uint64(s.CPUs)},
		{Name: schemas.TRESMem, Count: s.MemMiB}, {Name: schemas.TRESGPU, Count: uint64(s.GPUs)},
	}
	if s.GPUType != "" {
		held = append(held, schemas.TRES{Name: schemas.TRESTypedGPU + s.GPUType, Count: uint64(s.GPUs)})
	}
	return converter.Figures(cluster, at, "", convert.Resources{
		Partition: s.Partition, Allocated: schemas.FormatTRES(held),
	})
}
