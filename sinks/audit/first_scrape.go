package audit

import (
	"context"
	"slices"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/infer"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// InferenceSamples is readBillingSamples in the form that package infer takes.
func InferenceSamples(ctx context.Context, r *report.Reader, cluster string) ([]infer.Sample, error) {
	stored, err := readBillingSamples(ctx, r, cluster)
	samples := make([]infer.Sample, len(stored))
	for i := range stored {
		samples[i] = infer.Sample(stored[i])
	}
	return samples, err
}

// FirstScrape is what remains to be done about the runs that a scraper fetched from before its first snapshot.
type FirstScrape struct {
	// CarryBack dates that snapshot back. It is nil if no run's billing confirms it.
	CarryBack *schemas.RatesEvent
	// Unpriced counts the runs with GPUs that are older still, and Remedy gives the commands that price them.
	Unpriced int
	Remedy   string
}

// ReviewFirstScrape looks at a cluster whose backfill is over. It finds nothing once weights have been inferred for
// the cluster, even if that was undone.
func ReviewFirstScrape(ctx context.Context, r *report.Reader, book *rates.Book, cluster string) (FirstScrape, error) {
	first := infer.FirstScrapedWeights(book.Cluster(cluster))
	if first == nil || slices.ContainsFunc(book.History(), func(c rates.Change) bool {
		return c.Kind == schemas.KindRatesInfer && slices.Contains(c.Clusters, cluster)
	}) {
		return FirstScrape{}, nil
	}
	samples, err := InferenceSamples(ctx, r, cluster)
	if err != nil {
		return FirstScrape{}, err
	}
	review := FirstScrape{CarryBack: infer.CarryBack(book, cluster, samples)}
	pricedFrom := first.Since
	if review.CarryBack != nil {
		pricedFrom = review.CarryBack.Snapshots[0].Since
	}
	earliest := pricedFrom
	for _, sample := range samples {
		for _, start := range sample.Starts {
			if start := int64(start); sample.GPUs > 0 && start < pricedFrom &&
				!book.Cluster(cluster).At(start).BillingIsGPU {
				review.Unpriced, earliest = review.Unpriced+1, min(earliest, start)
			}
		}
	}
	review.Remedy = schemas.NoteNoRates.Codes()[0].RemedyFor(cluster, earliest)
	return review, nil
}

// UnknownLabels returns, in order, the labels of a cluster's present GPUs whose model is not known.
func UnknownLabels(book *rates.Book, cluster string) (labels []string) {
	now := book.Cluster(cluster).At(schemas.LatestTime - 1)
	holdings := convert.TakeInventory(now, now.Nodes.GetNodes().GetResources()).GPUs
	for _, hosts := range now.AllHosts() {
		holdings = append(holdings, convert.Installed(now, hosts)...)
	}
	for _, holding := range holdings {
		if holding.Model == "" {
			labels = append(labels, holding.Label)
		}
	}
	slices.Sort(labels)
	return slices.Compact(labels)
}
