package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sources"
	"github.com/sluice-hpc/sluice/sources/input"
)

func init() { register(groupLoad, ratesCommand) }

func ratesCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:     "rates",
		Short:   "Keep the dated timeline of billing weights and nodes",
		Long:    "A run is priced by the rates in force at its start. Rates that reach into the past re-price it.",
		Example: "  sluice rates add --cluster beluga --since 2024-04-01 slurm.conf\n  sluice rates list",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usageError(errors.New("say what to do: rates add, list, remove or infer"))
		},
	}
	command.AddCommand(ratesAddCommand(a), ratesListCommand(a), ratesRemoveCommand(a), ratesInferCommand(a))
	return command
}

func ratesAddCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "add [--cluster NAME] --since TIME FILE...",
		Short: "Add one snapshot of a cluster's configuration",
		Long: "The files make one snapshot. They may be slurm.conf, a CSV of gpu_type,billing[,partition], or the\n" +
			"output of `scontrol show config|partition|node`, `sacctmgr -P show assoc|qos` or `oarnodes -J`.\n" +
			"The snapshot replaces the weights, flags and nodes that it contains, and leaves the others in force.",
		Example: "  sluice rates add --cluster beluga --since 2024-04-01 --timezone America/Montreal slurm.conf\n" +
			"  sluice rates add --cluster beluga --since 2024-04-01T04:00:00Z --dry-run weights.csv",
		Args: cobra.MinimumNArgs(1),
	}
	cluster, zoneName, preview := requiredCluster(command), clusterZoneFlag(command), dryRunFlags(command)
	since := command.Flags().String("since", "",
		"the `time` from which it holds (required, unless a CSV has a since column)")
	command.RunE = func(command *cobra.Command, files []string) error {
		ctx := command.Context()
		zone, err := a.clusterZone(ctx, cluster.name, *zoneName)
		if err != nil {
			return err
		}
		from, err := parseInstant("since", *since, zone)
		if err != nil {
			return err
		}
		options := input.Options{Cluster: cluster.name, Zone: zone}
		if options.GPUConsumable, err = a.gpuConsumable(ctx, cluster.name); err != nil {
			return err
		}
		if cluster.implied {
			if other := sources.OtherClusterIn(files, cluster.name); other != "" {
				return usageError(fmt.Errorf(
					"the files are of cluster %s, and the ledger has only %s, so give --cluster", other, cluster.name))
			}
		}
		snapshots, err := sources.ReadRates(files, a.stdin, options)
		if err != nil {
			return err
		}
		for _, snapshot := range snapshots {
			if (snapshot.Since == 0) == from.IsZero() {
				return usageError(errors.New("give the time from which the rates hold once: " +
					"with --since, or in a CSV's since column"))
			}
			if !from.IsZero() {
				snapshot.Since = max(from.Unix(), 0)
			}
		}
		if err := a.noteUnknownCluster(ctx, cluster.name); err != nil {
			return err
		}
		event := &schemas.RatesEvent{Snapshots: snapshots}
		change := ratesChange(schemas.KindRatesAdd, strings.Join(files, ", "), cluster.name, event)
		if err := a.change(ctx, preview, change); err != nil || preview.on {
			return err
		}
		for _, snapshot := range snapshots {
			fmt.Fprintf(a.stdout, "%s: added %s\n", cluster.name, describeSnapshot(snapshot))
		}
		return nil
	}
	return command
}

func ratesListCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "Show the timeline of GPU weights",
		Example: "  sluice rates list --cluster beluga\n  sluice rates list --snapshots",
		Args:    cobra.NoArgs,
	}
	cluster, format := optionalCluster(command), outputFlag(command)
	all := command.Flags().Bool("all", false, "show the weights of CPUs, memory and other resources too")
	snapshots := command.Flags().Bool("snapshots", false, "show the snapshots that the weights come from")
	command.MarkFlagsMutuallyExclusive("all", "snapshots")
	command.RunE = func(command *cobra.Command, _ []string) error {
		list := report.GPUWeights
		if *all {
			list = report.Weights
		} else if *snapshots {
			list = report.Snapshots
		}
		return a.printReport(command.Context(), format, list, url.Values{"cluster": {cluster.name}})
	}
	return command
}

func ratesRemoveCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "remove [--cluster NAME] --since TIME",
		Short: "Take a snapshot out of the timeline",
		Long: "Of several snapshots at one time, the one added last goes. The snapshot before it then holds until\n" +
			"the one after it. `sluice snapshots` shows the times.",
		Example: "  sluice rates remove --cluster beluga --since 2024-04-01T04:00:00Z",
		Args:    cobra.NoArgs,
	}
	cluster, zoneName, preview := requiredCluster(command), clusterZoneFlag(command), dryRunFlags(command)
	since := nonEmptyFlag(command, "since", "the snapshot's `time` (required)")
	_ = command.MarkFlagRequired("since") // the flag exists
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx := command.Context()
		zone, err := a.clusterZone(ctx, cluster.name, *zoneName)
		if err != nil {
			return err
		}
		at, err := parseInstant("since", *since, zone)
		if err != nil {
			return err
		}
		book, err := a.book(ctx)
		if err != nil {
			return err
		}
		if err := a.requireKnownCluster(ctx, cluster.name); err != nil {
			return err
		}
		snapshot := book.Cluster(cluster.name).LastSnapshotAt(at.Unix())
		if snapshot == nil {
			return fmt.Errorf("%s has no snapshot from %s; see `sluice snapshots --cluster %[1]s`",
				cluster.name, table.UnixInstant(at.Unix()))
		}
		event := &schemas.RatesEvent{RemoveLastSince: &snapshot.Since}
		err = a.change(ctx, preview, ratesChange(schemas.KindRatesRemove, snapshot.Source, cluster.name, event))
		if err == nil && !preview.on {
			fmt.Fprintf(a.stdout, "%s: removed %s (%s)\n",
				cluster.name, describeSnapshot(snapshot), oneLine(cmp.Or(snapshot.Source, snapshot.Origin.Word())))
		}
		return err
	}
	return command
}

func describeSnapshot(snapshot *schemas.Snapshot) string {
	return strings.Join(snapshot.Parts(), ", ") + " from " + table.UnixInstant(snapshot.Since)
}
