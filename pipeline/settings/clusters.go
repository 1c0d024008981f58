package settings

import (
	"context"
	"slices"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// PublishedClusters returns, in order, the clusters that the streams hold anything of, even if it was all undone.
func PublishedClusters(ctx context.Context, streams *stream.Streams, book *rates.Book) ([]string, error) {
	clusters, err := streams.Clusters(ctx)
	clusters = append(clusters, book.ConfiguredClusters()...)
	for _, change := range book.History() {
		if change.Kind != schemas.KindForget {
			clusters = append(clusters, change.Clusters...)
		}
	}
	for _, event := range book.SetAside {
		if event.Cluster != "" {
			clusters = append(clusters, event.Cluster)
		}
	}
	slices.Sort(clusters)
	return slices.Compact(clusters), err
}
