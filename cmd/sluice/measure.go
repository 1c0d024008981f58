package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/pipeline/gpumetrics"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/prometheus"
)

func init() { register(groupOperate, measureCommand) }

func measureCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "measure",
		Short: "Fetch from Prometheus what ended runs made of their GPUs",
		Long: "Measure covers every ended run, scraped or imported, of each cluster that has a prometheus entry in\n" +
			"the site file. It goes on from where it stopped, and takes a run two minutes after its end.\n" +
			"`sluice run` does this too.",
		Example: "  sluice measure --config site.yaml\n  sluice measure --config site.yaml --cluster beluga --once",
		Args:    cobra.NoArgs,
	}
	cluster := optionalCluster(command)
	once := command.Flags().Bool("once", false, "stop when the runs that have ended by now are measured")
	again := command.Flags().Bool("again", false, "start over from the first run")
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx := command.Context()
		siteFile, err := a.site()
		if err != nil {
			return err
		}
		measurers, err := a.measurers(ctx, siteFile)
		if err != nil {
			return err
		}
		measurers = slices.DeleteFunc(measurers, func(m *gpumetrics.Measurer) bool { return cluster.name != "" && m.Cluster != cluster.name })
		if len(measurers) == 0 {
			return usageError(errors.New("there is nothing to measure: give the cluster `prometheus: {url: ...}` in a site file, and name that with --config"))
		}
		for _, m := range measurers {
			m.Again = *again
		}
		if *once {
			return a.measureOnce(ctx, measurers)
		}
		runMeasurers(ctx, measurers)
		return nil
	}
	return command
}

// measure measures until ctx ends. It returns at once if no cluster has a Prometheus.
func (a *app) measure(ctx context.Context, siteFile *site.Site) error {
	measurers, err := a.measurers(ctx, siteFile)
	runMeasurers(ctx, measurers)
	return err
}

func runMeasurers(ctx context.Context, measurers []*gpumetrics.Measurer) {
	var running sync.WaitGroup
	for _, m := range measurers {
		m.Log.Info("measuring", "cluster", m.Cluster)
		running.Go(func() { m.Run(ctx) })
	}
	running.Wait()
}

// measureOnce goes on to the next cluster when one fails.
func (a *app) measureOnce(ctx context.Context, measurers []*gpumetrics.Measurer) error {
	return a.publish(ctx, func(*stream.Streams) (failures error) {
		for _, m := range measurers {
			counts, err := m.Once(ctx)
			if err != nil {
				failures = errors.Join(failures, fmt.Errorf("cluster %s: %w", m.Cluster, err))
				continue
			}
			prose.Fprintf(a.stdout, "%s: %d runs measured, %d with too few samples\n", m.Cluster, counts.Measured, counts.Asked-counts.Measured)
		}
		return failures
	})
}

func (a *app) measurers(ctx context.Context, siteFile *site.Site) (measurers []*gpumetrics.Measurer, err error) {
	readers := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(siteFile.Clusters)) {
		access := siteFile.Clusters[name].Prometheus
		if access.URL == "" {
			continue
		}
		source, err := prometheus.New(access)
		if err != nil {
			return nil, fmt.Errorf("clusters.%s: prometheus: %w", name, err)
		}
		// Other credentials may mean another tenant of the same server.
		series := fmt.Sprintln(source.Identity(), access.Username, access.HeadersFile)
		if other, taken := readers[series]; taken {
			return nil, fmt.Errorf("clusters %s and %s would read the same series of Prometheus, and their job ids would mix; give each its `labels`", other, name)
		}
		readers[series] = name
		streams, err := a.streams(ctx)
		if err != nil {
			return nil, err
		}
		measurers = append(measurers, &gpumetrics.Measurer{
			Streams: streams, Rates: settings.Follow(streams), Cluster: name, Source: source, Delay: access.Delay, Log: a.log,
		})
	}
	return measurers, nil
}
