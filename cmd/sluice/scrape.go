package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/ops/service"
	"github.com/sluice-hpc/sluice/pipeline/scrape"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

func init() { register(groupOperate, scrapeCommand) }

func scrapeCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "scrape",
		Short: "Publish the clusters' jobs and rates, continuously",
		Long: "Scrape runs one scraper for each cluster of the site file, or with no site file for the Slurm,\n" +
			"PBS or LSF cluster that this machine belongs to. It fetches history from the cluster's `start`\n" +
			"(by default 30 days; for PBS, LSF and Grid Engine, all that their logs hold).",
		Example: "  sluice scrape --once\n  sluice scrape --config site.yaml --cluster beluga",
		Args:    cobra.NoArgs,
	}
	cluster := optionalCluster(command)
	once := command.Flags().Bool("once", false, "catch up, backfill included, and exit")
	a.httpAddrFlag(command)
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

// scrapedSite returns the site file with only the clusters that can be scraped, or only the named one. With no site
// file it describes the local cluster.
func (a *app) scrapedSite(ctx context.Context, only string) (*site.Site, error) {
	siteFile, err := a.site()
	if a.env.Config == "" {
		siteFile, err = service.LocalSite(ctx)
	}
	if err != nil {
		return nil, err
	}
	scraped, err := service.Reachable(ctx, siteFile, only, a.log)
	if errors.Is(err, service.ErrNoSuchCluster) {
		return nil, usageError(err)
	} else if err != nil {
		return nil, err
	}
	scrapers, err := a.scrapers(ctx, scraped)
	if err != nil {
		return nil, err
	}
	return scraped, scrapers.VerifyLocal(ctx, clusterNames(scraped))
}

// scrapers takes what scrapedSite returned.
func (a *app) scrapers(ctx context.Context, scraped *site.Site) (service.Scrapers, error) {
	whole, err := a.site()
	if err != nil {
		return service.Scrapers{}, err
	}
	// The entries in use stay as they were first read, should the file have changed since.
	clusters := map[string]site.Cluster{}
	maps.Copy(clusters, whole.Clusters)
	maps.Copy(clusters, scraped.Clusters)
	streams, err := a.streams(ctx)
	return service.Scrapers{Streams: streams, Site: &site.Site{Clusters: clusters}, Log: a.log}, err
}

// scrape runs the site's scrapers until ctx ends.
func (a *app) scrape(ctx context.Context, scraped *site.Site) error {
	a.log.Info("scraping", "clusters", clusterNames(scraped))
	return a.eachScraper(ctx, scraped, func(scraper *scrape.Scraper) error {
		scraper.Run(ctx)
		return nil
	})
}

// scrapeOnce returns when the site's clusters are caught up and can be queried.
func (a *app) scrapeOnce(ctx context.Context, scraped *site.Site) error {
	var rejected atomic.Int64
	err := a.publish(ctx, func(*stream.Streams) error {
		return a.eachScraper(ctx, scraped, func(scraper *scrape.Scraper) error {
			defer func() { rejected.Add(int64(scraper.Rejected())) }()
			return scraper.Once(ctx)
		})
	})
	if err == nil && rejected.Load() > 0 {
		return exitError{fmt.Errorf("records rejected: %d", rejected.Load()), exitRejected}
	}
	return err
}

func (a *app) eachScraper(ctx context.Context, scraped *site.Site, work func(*scrape.Scraper) error) error {
	scrapers, err := a.scrapers(ctx, scraped)
	if err != nil {
		return err
	}
	return scrapers.Each(clusterNames(scraped), scrape.NewMetrics(service.Registry()), work)
}

// fetchRuns reads the runs that touch [from, to) from a cluster of scrapedSite, as scrape.Fetch does.
func (a *app) fetchRuns(
	ctx context.Context, scraped *site.Site, name string, from, to time.Time, into schemas.Receiver,
) error {
	scrapers, err := a.scrapers(ctx, scraped)
	if err != nil {
		return err
	}
	source, err := scrapers.Source(name)
	if err != nil {
		return err
	}
	return scrape.Fetch(ctx, source, from, to, into)
}
