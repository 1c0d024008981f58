package service

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/sluice-hpc/sluice/pipeline/gpumetrics"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/prometheus"
)

// Measurers returns a measurer for each cluster that has a Prometheus, in order of name. It opens the streams only
// if there is one.
func Measurers(
	ctx context.Context, siteFile *site.Site, open func(context.Context) (*stream.Streams, error), log *slog.Logger,
) (measurers []*gpumetrics.Measurer, err error) {
	sources, err := prometheus.ForClusters(siteFile.Clusters)
	if err != nil || len(sources) == 0 {
		return nil, err
	}
	streams, err := open(ctx)
	if err != nil {
		return nil, err
	}
	rates := settings.Follow(streams)
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		measurers = append(measurers, &gpumetrics.Measurer{
			Streams: streams, Rates: rates, Cluster: name, Source: sources[name],
			Delay: siteFile.Clusters[name].Prometheus.Delay, Log: log,
		})
	}
	return measurers, nil
}

// RunMeasurers measures side by side until ctx ends.
func RunMeasurers(ctx context.Context, measurers []*gpumetrics.Measurer) {
	var running sync.WaitGroup
	for _, m := range measurers {
		m.Log.Info("measuring", "cluster", m.Cluster)
		running.Go(func() { m.Run(ctx) })
	}
	running.Wait()
}
