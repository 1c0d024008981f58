package main

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/pipeline/imports"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/sources"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/sarc"
	"github.com/sluice-hpc/sluice/sources/slurm"
)

func init() { register(groupLoad, importCommand) }

func importCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "import {[--cluster NAME] FILE... | --sarc-cache DIR}",
		Short: "Load job records from files",
		Long: "Import reads sacct text and JSON, slurmrestd's jobs, the accounting logs of PBS, Torque, LSF and\n" +
			"Grid Engine, oarstat's JSON and SARC's rows.\n" +
			"A FILE may be compressed (.gz, .zst), a folder, or - for standard input.\n" +
			"A record corrects the stored run, unless it shows an earlier stage of it or states fewer facts.\n" +
			"The exit status is 3 if some records were rejected.",
		Example: "  " + slurm.DumpCommand + " > jobs.txt\n" +
			"  sluice import --cluster beluga --dry-run jobs.txt\n" +
			"  sluice import --cluster beluga jobs.txt\n" +
			"  sluice import --sarc-cache /srv/sarc/cache",
	}
	flags := command.Flags()
	cluster, zone, preview := new(clusterName), clusterZoneFlag(command), dryRunFlags(command)
	flags.Var(cluster, "cluster", "the cluster's name in the ledger (default: the one that each record names); "+
		"with --sarc-cache, only this cluster")
	cache := flags.String("sarc-cache", "", "`folder` of SARC's raw cache, with its jobs and slurm.conf files")
	columns := flags.StringSlice("columns", nil, "sacct's `fields`, in order, for text without a header")
	replace := flags.Bool("replace", false, "let the records win even over stored ones that state more facts")
	command.MarkFlagsMutuallyExclusive("sarc-cache", "columns")
	command.MarkFlagsMutuallyExclusive("sarc-cache", "timezone")
	command.Args = func(_ *cobra.Command, files []string) error {
		if (*cache == "") == (len(files) == 0) {
			return errors.New("name the files to import, or else give --sarc-cache")
		}
		return nil
	}
	command.RunE = func(command *cobra.Command, files []string) error {
		ctx := command.Context()
		config := imports.Config{
			Cluster: cluster.name, Replace: *replace, DryRun: preview.on,
			ZoneOf: func(cluster string) (*time.Location, error) { return a.clusterZone(ctx, cluster, *zone) },
		}
		options := input.Options{Cluster: cluster.name, Columns: *columns}
		read := func(into *imports.Import) error { return sources.ImportJobs(files, a.stdin, options, into) }
		var err error
		if *cache != "" {
			files, config.Cluster = []string{*cache}, ""
			read = func(into *imports.Import) error {
				return sarc.ReadCache(*cache, into.Of, into.AddSnapshot, options)
			}
			config.Book, err = a.book(ctx)
		} else if cluster.name != "" || *zone != "" {
			options.Zone, err = config.ZoneOf(cluster.name)
		}
		if err != nil {
			return err
		}
		config.Source = strings.Join(files, ", ")
		result, err := a.runImport(ctx, config, func(into *imports.Import) error {
			bar := a.progressBar("importing", sources.Size(files), progressbar.OptionShowBytes(true))
			defer func() { _ = bar.Finish() }()
			options.Progress = func(bytes int) { _ = bar.Add(bytes) }
			return read(into)
		})
		if result == nil {
			return err
		}
		return a.printImport(ctx, result, preview, err)
	}
	return command
}

// runImport publishes what read finds, and waits until it can be queried. What was read before a failure is kept, so
// there may be both a result and an error.
func (a *app) runImport(
	ctx context.Context, config imports.Config, read func(*imports.Import) error,
) (*imports.Import, error) {
	siteFile, err := a.site()
	if err != nil {
		return nil, err
	}
	config.KnownAs = siteFile.Clusters[config.Cluster].KnownAs
	if a.hasLedger() {
		// The records are compared with the ledger, so that must be current.
		if err := a.catchUp(ctx); err != nil {
			return nil, err
		}
		if config.Ledger, err = a.ledger(ctx); err == nil {
			config.Book, err = a.book(ctx)
		}
	} else if config.DryRun {
		err = usageError(errors.New("--dry-run compares with the ledger: set SLUICE_CLICKHOUSE_URL as well"))
	}
	if err != nil {
		return nil, err
	}
	var result *imports.Import
	var readErr error
	err = a.publish(ctx, func(streams *stream.Streams) (err error) {
		config.Streams = streams
		if result, err = imports.Begin(ctx, config); err != nil {
			return err
		}
		readErr = read(result)
		return result.Finish(readErr)
	})
	if err == nil {
		return result, readErr
	}
	if result != nil && !errors.Is(err, imports.ErrRefused) {
		printChangeNumber(a.stderr, result.Number())
	}
	return nil, err
}
