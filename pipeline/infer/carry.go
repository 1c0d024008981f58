package infer

import (
	"slices"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

// A scraper's first snapshot is dated when it was taken, after all the runs that its backfill fetches. Those runs'
// billing shows for how long the same weights had been in force.

// CarryBack returns the event that dates a cluster's first scraped snapshot back for as long as the runs' billing
// confirms it. It returns nil if no run does, or if the cluster has earlier weights, whether real or inferred.
func CarryBack(book *rates.Book, cluster string, samples []Sample) *schemas.RatesEvent {
	carried, found := carryFirstSnapshot(convert.New(book), cluster, samples)
	if !found {
		return nil
	}
	return &schemas.RatesEvent{Snapshots: snapshots(book.Cluster(cluster), nil, []Backdated{carried})}
}

// FirstScrapedWeights returns the snapshot that has a cluster's first weights if a scraper took it, and else nil.
func FirstScrapedWeights(cluster *rates.Cluster) *schemas.Snapshot {
	i := slices.IndexFunc(cluster.Snapshots, func(s *schemas.Snapshot) bool { return s.Weights != nil })
	if i < 0 || cluster.Snapshots[i].Origin != schemas.Origin_ORIGIN_SCRAPE {
		return nil
	}
	return cluster.Snapshots[i]
}

// firstScrapedNodes returns the nodes that a scraper saw along with its first weights, or nil. It asks for them
// separately, so they may be in a slightly later snapshot.
func firstScrapedNodes(cluster *rates.Cluster, weights *schemas.Snapshot) *schemas.Nodes {
	const sameVisit = 3600 // seconds
	i := slices.IndexFunc(cluster.Snapshots, func(s *schemas.Snapshot) bool {
		return s.Nodes != nil && s.Origin == schemas.Origin_ORIGIN_SCRAPE && s.Since < weights.Since+sameVisit
	})
	if i < 0 {
		return nil
	}
	return cluster.Snapshots[i].Nodes
}

func carryFirstSnapshot(converter *convert.Converter, cluster string, samples []Sample) (Backdated, bool) {
	first := FirstScrapedWeights(converter.Book.Cluster(cluster))
	if first == nil {
		return Backdated{}, false
	}
	var lastRefuting int64
	var confirming, confirmingGPUs []int64
	for _, sample := range samples {
		figures, notes := sample.price(converter, cluster, first.Since)
		for _, start := range sample.Starts {
			switch start := int64(start); {
			case start >= first.Since || figures.ExpectedBilling == nil:
			case notes&schemas.NoteBillingMismatch != 0:
				lastRefuting = max(lastRefuting, start)
			case sample.GPUs > 0 && (figures.BilledBy == "gpu" || figures.BilledBy == "sum"):
				confirmingGPUs = append(confirmingGPUs, start)
			default:
				confirming = append(confirming, start)
			}
		}
	}
	// Once the weights are known to have changed, only a bill that GPUs went into shows that the change was over.
	starts := slices.DeleteFunc(confirmingGPUs, func(start int64) bool { return start <= lastRefuting })
	if lastRefuting == 0 {
		starts = append(starts, confirming...)
	}
	if len(starts) == 0 {
		return Backdated{}, false
	}
	return Backdated{Since: slices.Min(starts), Snapshot: first, isFirst: true}, true
}
