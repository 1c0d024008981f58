package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/ops/service"
	"github.com/sluice-hpc/sluice/pipeline/gpumetrics"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sinks/table"
)

func init() { register(groupOperate, measureCommand) }

func measureCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "measure",
		Short: "Fetch from Prometheus what runs made of their GPUs",
		Long: "Measure covers every run, scraped or imported, of each cluster that has a prometheus entry in the\n" +
			"site file. It goes on from where it stopped. It takes a run two minutes after its end, and one that\n" +
			"holds GPUs also while it runs. `sluice run` does this too.",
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
		measurers, err := service.Measurers(ctx, siteFile, a.streams, a.log)
		if err != nil {
			return err
		}
		measurers = slices.DeleteFunc(measurers, func(m *gpumetrics.Measurer) bool {
			return cluster.name != "" && m.Cluster != cluster.name
		})
		if len(measurers) == 0 {
			return usageError(errors.New("there is nothing to measure: " +
				"give the cluster `prometheus: {url: ...}` in a site file, and name that with --config"))
		}
		for _, m := range measurers {
			m.Again = *again
		}
		if *once {
			return a.measureOnce(ctx, measurers)
		}
		service.RunMeasurers(ctx, measurers)
		return nil
	}
	return command
}

// measure measures until ctx ends. It returns at once if no cluster has a Prometheus.
func (a *app) measure(ctx context.Context, siteFile *site.Site) error {
	measurers, err := service.Measurers(ctx, siteFile, a.streams, a.log)
	service.RunMeasurers(ctx, measurers)
	return err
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
			table.Prose.Fprintf(a.stdout, "%s: %d runs measured, %d with too few samples\n",
				m.Cluster, counts.Measured, counts.Asked-counts.Measured)
		}
		return failures
	})
}
