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
		site, err := a.scrapedSite(ctx, cluster.name)
		if err != nil {
			return err
		}
		if *once {
			return a.scrapeOnce(ctx, site)
		}
		return together(ctx,
			func(ctx context.Context) error { return a.scrape(ctx, site) },
			func(ctx context.Context) error { return a.serveHTTP(ctx, false) })
	}
	return command
}

// errNothingToScrape lets `run` go on without a scraper.
var errNothingToScrape = errors.New("nothing to scrape")

// scrapedSite returns the site file, with only the named cluster if one is
// named. With no site file it describes the local Slurm cluster.
func (a *app) scrapedSite(ctx context.Context, only string) (*schemas.Site, error) {
	site, err := a.site()
	if a.env.Config == "" {
		site, err = localSite(ctx)
	}
	if err != nil {
		return nil, err
	}
	a.dropStrangers(ctx, site)
	if only != "" {
		cluster, found := site.Clusters[only]
		if !found {
			names := strings.Join(slices.Sorted(maps.Keys(site.Clusters)), ", ")
			return nil, usageError(fmt.Errorf("there is no way to reach %s: the clusters are [%s]", only, names))
		}
		site.Clusters = map[string]schemas.Cluster{only: cluster}
	}
	if len(site.Clusters) == 0 {
		return nil, fmt.Errorf("%w: %s has no cluster that can be reached", errNothingToScrape, a.env.Config)
	}
	return site, nil
}

// dropStrangers handles a site file in which several clusters of one scheduler have
// no way to be reached. At most one is this machine's; its jobs must not be booked to the others.
func (a *app) dropStrangers(ctx context.Context, site *schemas.Site) {
	local := map[string][]string{}
	for name, c := range site.Clusters {
		scheduler := cmp.Or(c.Scheduler, schemas.Slurm)
		path := map[string]string{schemas.Slurm: c.Commands["sacct"], schemas.GridEngine: c.AccountingFile, schemas.OAR: c.Commands["oarstat"]}[scheduler]
		if c.SSH == "" && len(c.Exec) == 0 && path == "" {
			local[scheduler] = append(local[scheduler], name)
		}
	}
	for scheduler, names := range local {
		if len(names) < 2 {
			continue
		}
		var own string // only Slurm tells its name; with no answer, none is known to be it
		if scheduler == schemas.Slurm {
			own, _ = slurm.NewController("", schemas.Access{}).ClusterName(ctx)
		}
		for _, name := range names {
			if !strings.EqualFold(name, own) {
				delete(site.Clusters, name)
				a.log.Warn("not scraped: it has neither ssh nor exec, nor a path of its own, and is not known to be the local cluster", "cluster", name)
			}
		}
	}
}

func localSite(ctx context.Context) (*schemas.Site, error) {
	name, err := slurm.NewController("", schemas.Access{}).ClusterName(ctx)
	if errors.Is(err, exec.ErrNotFound) {
		return nil, fmt.Errorf("%w: this machine has no scontrol, and no site file is named (--config)", errNothingToScrape)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: no site file is named (--config), and the local Slurm does not answer: %w", errNothingToScrape, err)
	}
	name = strings.ReplaceAll(name, ".", "-") // a dot would split a NATS subject
	cluster := schemas.Cluster{Settings: schemas.Settings{Timezone: localZoneName()}}
	return &schemas.Site{Clusters: map[string]schemas.Cluster{name: cluster}}, schemas.CheckClusterName(name)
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
func (a *app) scrape(ctx context.Context, site *schemas.Site) error {
	a.log.Info("scraping", "clusters", slices.Sorted(maps.Keys(site.Clusters)))
	return a.eachScraper(ctx, site, func(ctx context.Context, scraper *scrape.Scraper) error {
		scraper.Run(ctx)
		return nil
	})
}

// scrapeOnce returns when the site's clusters are caught up and can be queried.
func (a *app) scrapeOnce(ctx context.Context, site *schemas.Site) error {
	var rejected atomic.Int64
	err := a.publish(ctx, func(*stream.Streams) error {
		return a.eachScraper(ctx, site, func(ctx context.Context, scraper *scrape.Scraper) error {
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
func (a *app) eachScraper(ctx context.Context, site *schemas.Site, work func(context.Context, *scrape.Scraper) error) error {
	streams, err := a.streams(ctx)
	if err != nil {
		return err
	}
	metrics := scrape.NewMetrics(a.registry())
	var scrapers []*scrape.Scraper
	for _, name := range slices.Sorted(maps.Keys(site.Clusters)) {
		cluster := site.Clusters[name]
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
func fetchRuns(ctx context.Context, site *schemas.Site, name string, from, to time.Time, into schemas.Receiver) error {
	source, err := sourceOf(name, site.Clusters[name])
	if err != nil {
		return err
	}
	return scrape.Fetch(ctx, source, from, to, into)
}
