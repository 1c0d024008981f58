package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sources"
	"github.com/sluice-hpc/sluice/sources/input"
)

func init() { register(groupReport, outagesCommand) }

func outagesCommand(a *app) *cobra.Command {
	command := a.catalogueCommand(report.Outages)
	command.AddCommand(outagesLoadCommand(a))
	return command
}

func outagesLoadCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "load --cluster NAME --from TIME --to TIME FILE...",
		Short: "Add node events and reservations from files",
		Long: "The files are the output of `sacctmgr -P show event` and `show reservation`, and both are needed.\n" +
			"--from and --to are the Start= and End= that sacctmgr was given: in that time, a node that the files\n" +
			"do not list counts as up. A scraper fetches all this by itself.",
		Example: "  sluice outages load --cluster beluga --from 30d --to now events.txt reservations.txt",
		Args:    cobra.MinimumNArgs(1),
	}
	cluster, zoneName := requiredCluster(command), clusterZoneFlag(command)
	fromText := nonEmptyFlag(command, "from", "the `time` from which the files list everything (required)")
	toText := nonEmptyFlag(command, "to", "the `time` up to which they do (required)")
	_, _ = command.MarkFlagRequired("from"), command.MarkFlagRequired("to") // the flags exist
	command.RunE = func(command *cobra.Command, files []string) error {
		ctx := command.Context()
		zone, err := a.clusterZone(ctx, cluster.name, *zoneName)
		if err != nil {
			return err
		}
		from, fromErr := parseInstant("from", *fromText, zone)
		to, toErr := parseInstant("to", *toText, zone)
		if err := errors.Join(fromErr, toErr); err != nil {
			return err
		}
		since, until := max(from.Unix(), schemas.EarliestTime), min(to.Unix(), time.Now().Unix())
		if until <= since {
			return usageError(errors.New("--from must be before --to, and in the past"))
		}
		outages, err := sources.ReadOutages(files, a.stdin, input.Options{Cluster: cluster.name, Zone: zone})
		if err != nil {
			return err
		}
		if err := a.noteUnknownCluster(ctx, cluster.name); err != nil {
			return err
		}
		change := settings.NewDraft(schemas.KindOutagesLoad, strings.Join(files, ", "))
		err = a.publish(ctx, func(streams *stream.Streams) error {
			publisher, err := change.Publisher(ctx, streams, cluster.name)
			if err != nil {
				return err
			}
			return publisher.Outages(outages, since, until)
		})
		if printChangeNumber(a.stderr, change.Number); err == nil {
			fmt.Fprintf(a.stdout, "%s: %s, from %s to %s\n",
				cluster.name, table.Counted(len(outages), "outage"), instant(since), instant(until))
		}
		return err
	}
	return command
}
