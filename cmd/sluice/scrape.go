package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/pipeline/scrape"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/slurm"
)

func init() { register(groupOperate, scrapeCommand) }

func scrapeCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "scrape",
		Short: "Publish the clusters' jobs and rates, continuously",
		Long: "Scrape runs one scraper for each cluster of the site file, or with no site file for the Slurm cluster\n" +
			"that this machine belongs to. It fetches history from the cluster's `start` (by default 30 days;\n" +
			"for Grid Engine, all that its files hold).",
		Example: "  sluice scrape --once\n  sluice scrape --config site.yaml --cluster beluga",
		Args:    cobra.NoArgs,
	}
	cluster := optionalCluster(command)
	once := command.Flags().Bool("once", false, "catch up, backfill included, and exit")
	httpAddrFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx := command.Context()
		siteFile, err := a.scrapedSite(ctx, cluster.name)
		if err != nil {
			return err
		}
		if *once {
			return a.scrapeOnce(ctx, siteFile)
		}
		return together(ctx,
			func(ctx context.Context) error { return a.scrape(ctx, siteFile) },
			func(ctx context.Context) error { return a.serveHTTP(ctx, false) })
	}
	return command
}

// errNothingToScrape lets `run` go on without a scraper.
var errNothingToScrape = errors.New("nothing to scrape")

// scrapedSite returns the site file, with only the named cluster if one is
// named. With no site file it describes the local Slurm cluster.
func (a *app) scrapedSite(ctx context.Context, only string) (*site.Site, error) {
	siteFile, err := a.site()
	if a.env.Config == "" {
		siteFile, err = localSite(ctx)
	}
	if err != nil {
		return nil, err
	}
	a.dropStrangers(ctx, siteFile)
	if only != "" {
		cluster, found := siteFile.Clusters[only]
		if !found {
			names := strings.Join(slices.Sorted(maps.Keys(siteFile.Clusters)), ", ")
			return nil, usageError(fmt.Errorf("there is no way to reach %s: the clusters are [%s]", only, names))
		}
		siteFile.Clusters = map[string]site.Cluster{only: cluster}
	}
	if len(siteFile.Clusters) == 0 {
		return nil, fmt.Errorf("%w: %s has no cluster that can be reached", errNothingToScrape, a.env.Config)
	}
	return siteFile, nil
}

// dropStrangers handles a site file in which several clusters of one scheduler have
// no way to be reached. At most one is this machine's; its jobs must not be booked to the others.
func (a *app) dropStrangers(ctx context.Context, siteFile *site.Site) {
	local := map[string][]string{}
	for name, c := range siteFile.Clusters {
		scheduler := cmp.Or(c.Scheduler, site.Slurm)
		path := map[string]string{site.Slurm: c.Commands["sacct"], site.GridEngine: c.AccountingFile, site.OAR: c.Commands["oarstat"]}[scheduler]
		if c.SSH == "" && len(c.Exec) == 0 && path == "" {
			local[scheduler] = append(local[scheduler], name)
		}
	}
	for scheduler, names := range local {
		if len(names) < 2 {
			continue
		}
		var own string // only Slurm tells its name; with no answer, none is known to be it
		if scheduler == site.Slurm {
			own, _ = slurm.NewController("", site.Access{}).ClusterName(ctx)
		}
		for _, name := range names {
			if !strings.EqualFold(name, own) {
				delete(siteFile.Clusters, name)
				a.log.Warn("not scraped: it has neither ssh nor exec, nor a path of its own, and is not known to be the local cluster", "cluster", name)
			}
		}
	}
}

func localSite(ctx context.Context) (*site.Site, error) {
	name, err := slurm.NewController("", site.Access{}).ClusterName(ctx)
	if errors.Is(err, exec.ErrNotFound) {
		return nil, fmt.Errorf("%w: this machine has no scontrol, and no site file is named (--config)", errNothingToScrape)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: no site file is named (--config), and the local Slurm does not answer: %w", errNothingToScrape, err)
	}
	name = strings.ReplaceAll(name, ".", "-") // a dot would split a NATS subject
	cluster := site.Cluster{Settings: site.Settings{Timezone: localZoneName()}}
	return &site.Site{Clusters: map[string]site.Cluster{name: cluster}}, schemas.CheckClusterName(name)
}

// localZoneName is empty if the machine's zone has no name. A local sacct gives
// epoch times, so the zone matters only to reports.
func localZoneName() string {
	link, _ := os.Readlink("/etc/localtime")
	name := strings.TrimPrefix(cmp.Or(os.Getenv("TZ"), link), ":")
	if _, below, isPath := strings.Cut(name, "zoneinfo/"); isPath {
		name = below
	}
	if _, err := schemas.LoadZone(name); err != nil {
		return ""
	}
	return name
}

// scrape runs the site's scrapers until ctx ends.
func (a *app) scrape(ctx context.Context, siteFile *site.Site) error {
	a.log.Info("scraping", "clusters", slices.Sorted(maps.Keys(siteFile.Clusters)))
	return a.eachScraper(ctx, siteFile, func(ctx context.Context, scraper *scrape.Scraper) error {
		scraper.Run(ctx)
		return nil
	})
}

// scrapeOnce returns when the site's clusters are caught up and can be queried.
func (a *app) scrapeOnce(ctx context.Context, siteFile *site.Site) error {
	var rejected atomic.Int64
	err := a.publish(ctx, func(*stream.Streams) error {
		return a.eachScraper(ctx, siteFile, func(ctx context.Context, scraper *scrape.Scraper) error {
			defer func() { rejected.Add(int64(scraper.Rejected())) }()
			return scraper.Once(ctx)
		})
	})
	if err == nil && rejected.Load() > 0 {
		return exitError{fmt.Errorf("records rejected: %d", rejected.Load()), exitRejected}
	}
	return err
}

// eachScraper works on all the site's clusters side by side, so that none delays another.
func (a *app) eachScraper(ctx context.Context, siteFile *site.Site, work func(context.Context, *scrape.Scraper) error) error {
	streams, err := a.streams(ctx)
	if err != nil {
		return err
	}
	metrics := scrape.NewMetrics(a.registry())
	var scrapers []*scrape.Scraper
	for _, name := range slices.Sorted(maps.Keys(siteFile.Clusters)) {
		cluster := siteFile.Clusters[name]
		source, sourceErr := sourceOf(name, cluster)
		zone, zoneErr := cluster.Location()
		start, startErr := cluster.Start.In(zone)
		if err := cmp.Or(sourceErr, zoneErr, startErr); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		scrapers = append(scrapers, scrape.New(streams, scrape.Config{
			Cluster: name, Source: source, Start: start, Interval: cluster.Interval, Accounts: cluster.Accounts, Log: a.log, Metrics: metrics,
		}))
	}
	faults := make([]error, len(scrapers))
	var working sync.WaitGroup
	for i, scraper := range scrapers {
		working.Go(func() {
			if err := work(ctx, scraper); err != nil {
				faults[i] = fmt.Errorf("%s: %w", scraper.Cluster, err)
			}
		})
	}
	working.Wait()
	return errors.Join(faults...)
}

// fetchRuns reads the runs that touch [from, to) from a cluster of scrapedSite, as scrape.Fetch does.
func fetchRuns(ctx context.Context, siteFile *site.Site, name string, from, to time.Time, into schemas.Receiver) error {
	source, err := sourceOf(name, siteFile.Clusters[name])
	if err != nil {
		return err
	}
	return scrape.Fetch(ctx, source, from, to, into)
}
