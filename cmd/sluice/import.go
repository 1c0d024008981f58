package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sources"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/sarc"
	"github.com/sluice-hpc/sluice/sources/slurm"
)

func init() { register(groupLoad, importCommand) }

func importCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "import {--cluster NAME FILE... | --sarc-cache DIR}",
		Short: "Load job records from files",
		Long: "Import reads sacct text and JSON, slurmrestd's jobs, Grid Engine's accounting, oarstat's JSON and\n" +
			"SARC's rows. A FILE may be compressed (.gz, .zst), a folder, or - for standard input.\n" +
			"Importing a run again changes nothing. The exit status is 3 if some records were rejected.",
		Example: "  " + slurm.DumpCommand + " > jobs.txt\n" +
			"  sluice import --cluster beluga jobs.txt\n" +
			"  sluice import --sarc-cache /srv/sarc/cache",
	}
	cluster, zone := new(clusterName), clusterZoneFlag(command)
	command.Flags().Var(cluster, "cluster", "the cluster's name in the ledger; with --sarc-cache, only this cluster")
	cache := command.Flags().String("sarc-cache", "", "`folder` of SARC's raw cache, whose jobs and slurm.conf files name their clusters")
	columns := command.Flags().StringSlice("columns", nil, "sacct's `fields`, in order, for text without a header")
	command.MarkFlagsMutuallyExclusive("sarc-cache", "columns")
	command.MarkFlagsMutuallyExclusive("sarc-cache", "timezone")
	command.Args = func(_ *cobra.Command, files []string) error {
		switch {
		case (*cache == "") == (len(files) == 0):
			return errors.New("name the files to import, or else give --sarc-cache")
		case *cache == "" && cluster.name == "":
			return errors.New("say with --cluster which cluster the files are from")
		}
		return nil
	}
	command.RunE = func(command *cobra.Command, files []string) error {
		ctx := command.Context()
		return a.importJobs(ctx, func(imports *imports) (err error) {
			if *cache != "" {
				return a.importSARCCache(ctx, imports, *cache, cluster.name)
			}
			options := input.Options{Cluster: cluster.name, Columns: *columns}
			if options.Zone, err = a.clusterZone(ctx, cluster.name, *zone); err != nil {
				return err
			}
			bar := a.progressBar("importing", sources.Size(files), progressbar.OptionShowBytes(true))
			defer func() { _ = bar.Finish() }()
			options.Progress = func(bytes int) { _ = bar.Add(bytes) }
			return sources.ImportJobs(files, a.stdin, options, imports.into(cluster.name))
		})
	}
	return command
}

// importSARCCache publishes the rates ahead of the jobs, so that few are priced twice.
func (a *app) importSARCCache(ctx context.Context, imports *imports, dir, cluster string) error {
	book, err := a.book(ctx)
	if err != nil {
		return err
	}
	bar := a.progressBar("importing", sources.Size([]string{dir}), progressbar.OptionShowBytes(true))
	added := 0
	addRates := func(cluster string, snapshot *schemas.Snapshot) error {
		if slices.ContainsFunc(book.Cluster(cluster).Snapshots, func(s *schemas.Snapshot) bool { return proto.Equal(s, snapshot) }) {
			return nil // publishing it again would re-price all that came after it
		}
		change := []ratesChange{changeTo(cluster, &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{snapshot}})}
		if _, err := withChanges(book, change); err != nil {
			return fmt.Errorf("%s: %w", snapshot.Source, err)
		}
		added++
		return publishChanges(ctx, imports.streams, change)
	}
	err = sarc.ReadCache(dir, imports.into, addRates, input.Options{Cluster: cluster, Progress: func(bytes int) { _ = bar.Add(bytes) }})
	if _ = bar.Finish(); err == nil || added > 0 {
		prose.Fprintf(a.stdout, "%d snapshots of rates added\n", added)
	}
	return err
}

// imports are the records that one command publishes, by cluster.
type imports struct {
	ctx      context.Context
	streams  *stream.Streams
	clusters []*clusterImport
}

// clusterImport publishes one cluster's records and counts them.
type clusterImport struct {
	publisher    *stream.Publisher
	name         string
	runs         int
	rejected     int
	firstRejects []string
	// The range of the runs' submit times.
	earliest, latest int64
}

func (i *imports) into(cluster string) schemas.Receiver {
	for _, c := range i.clusters {
		if c.name == cluster {
			return c
		}
	}
	c := &clusterImport{publisher: i.streams.Publisher(i.ctx, cluster), name: cluster, earliest: schemas.LatestTime}
	i.clusters = append(i.clusters, c)
	return c
}

func (c *clusterImport) Job(job *schemas.Job) error {
	c.runs++
	c.earliest, c.latest = min(c.earliest, job.Submit), max(c.latest, job.Submit)
	return c.publisher.Job(job)
}

func (c *clusterImport) Reject(reject *schemas.Reject) error {
	const shown = 5
	if c.rejected++; c.rejected <= shown {
		c.firstRejects = append(c.firstRejects, fmt.Sprintf("%s:%d: %s", reject.Source, reject.Line, reject.Reason))
	}
	return c.publisher.Reject(reject)
}

// importJobs publishes what read finds, waits until it can be queried, and
// prints a summary. What was read before a failure is kept.
func (a *app) importJobs(ctx context.Context, read func(*imports) error) error {
	all := &imports{ctx: ctx}
	var readErr error
	err := a.publish(ctx, func(streams *stream.Streams) error {
		all.streams = streams
		readErr = read(all)
		for _, c := range all.clusters {
			if err := c.publisher.Flush(); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	rejected := 0
	for _, c := range all.clusters {
		if rejected += c.rejected; readErr == nil || c.runs+c.rejected > 0 {
			if err := a.summarise(ctx, c); err != nil {
				return errors.Join(readErr, err)
			}
		}
	}
	if readErr == nil && rejected > 0 {
		return exitError{errors.New("some records were rejected; `sluice sql 'SELECT * FROM rejects'` shows them"), exitRejected}
	}
	return readErr
}

func (a *app) summarise(ctx context.Context, c *clusterImport) error {
	prose.Fprintf(a.stdout, "%s: %s read, %d rejected\n", c.name, audit.Count(c.runs, "run"), c.rejected)
	for _, reject := range c.firstRejects {
		fmt.Fprintln(a.stderr, indent("  ", printable(reject)))
	}
	if c.runs == 0 || !a.hasLedger() {
		return nil
	}
	reader, err := a.currentReader(ctx)
	if err != nil {
		return err
	}
	tallies, err := audit.ReadTallies(ctx, reader, audit.Extent{Cluster: c.name, From: c.earliest, To: c.latest + 1})
	if err != nil {
		return err
	}
	book, err := a.book(ctx)
	if err != nil {
		return err
	}
	var runs uint64
	var gpuHours, rguHours float64
	for _, tally := range tallies {
		runs, gpuHours, rguHours = runs+tally.Runs, gpuHours+tally.GPUHours, rguHours+tally.RGUHours
	}
	fmt.Fprintf(a.stdout, "The ledger has %s submitted %s: %s GPU-hours, %s RGU-hours\n",
		audit.Count(runs, "run"), audit.Days(c.earliest, c.latest), hours(gpuHours), hours(rguHours))
	for _, unknown := range audit.Noted(book, tallies, audit.Unknown) {
		code := unknown.Code()
		fmt.Fprintf(a.stdout, "\nUnknown in %s, %s GPU-hours (%s):\n  %s\n",
			audit.Count(unknown.Runs, "run"), hours(unknown.GPUHours), code.Code, code.Meaning)
		if unknown.Remedy != "" {
			fmt.Fprintln(a.stdout, indent("  ", "To mend it, "+printable(unknown.Remedy)))
		}
	}
	return nil
}
