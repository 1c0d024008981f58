package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/sluice-hpc/sluice/pipeline/scrape"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources"
	"github.com/sluice-hpc/sluice/sources/scheduler"
)

var (
	// ErrNothingToScrape means that no cluster can be reached.
	ErrNothingToScrape = errors.New("nothing to scrape")
	// ErrNoSuchCluster means that the cluster that was asked for is not among those that can be reached.
	ErrNoSuchCluster = errors.New("there is no way to reach")
)

// LocalSite stands in for a site file. It has the one cluster that this machine belongs to.
func LocalSite(ctx context.Context) (*site.Site, error) {
	found, err := sources.DiscoverLocal(ctx, false)
	if errors.Is(err, schemas.ErrWrongCluster) {
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("%w: no site file is named (--config), and no local cluster answers: %w",
			ErrNothingToScrape, err)
	}
	clusters := map[string]site.Cluster{found.Name: {Settings: found.Settings}}
	return &site.Site{Clusters: clusters}, schemas.CheckClusterName(found.Name)
}

// Reachable returns a copy of a site file with only the clusters that can be scraped, or only the named one.
func Reachable(ctx context.Context, siteFile *site.Site, only string, log *slog.Logger) (*site.Site, error) {
	unreachable, err := sources.Unreachable(ctx, siteFile.Clusters)
	if err != nil {
		return nil, err
	}
	reachable := *siteFile
	reachable.Clusters = maps.Clone(siteFile.Clusters)
	for _, name := range unreachable {
		delete(reachable.Clusters, name)
		log.Warn("not scraped: it has neither ssh nor exec, nor a path of its own, "+
			"and is not known to be the local cluster", "cluster", name)
	}
	if only != "" {
		cluster, found := reachable.Clusters[only]
		if !found {
			names := strings.Join(slices.Sorted(maps.Keys(reachable.Clusters)), ", ")
			return nil, fmt.Errorf("%w %s: the clusters are [%s]", ErrNoSuchCluster, only, names)
		}
		reachable.Clusters = map[string]site.Cluster{only: cluster}
	}
	if len(reachable.Clusters) == 0 {
		return nil, fmt.Errorf("%w: the site file has no cluster that can be reached", ErrNothingToScrape)
	}
	return &reachable, nil
}

// Scrapers connects the clusters of a site file to the streams.
type Scrapers struct {
	Streams *stream.Streams
	// Site is the whole site file, with the clusters that are not scraped here.
	Site *site.Site
	Log  *slog.Logger
}

// Source returns a cluster's source, which refuses to answer for another cluster.
func (s Scrapers) Source(name string) (schemas.Source, error) {
	check := &scrape.NameCheck{Streams: s.Streams, Cluster: name, Site: s.Site, Log: s.Log}
	return sources.Connect(scheduler.Target{Name: name, Cluster: s.Site.Clusters[name], CheckName: check.Check})
}

// VerifyLocal returns an error if the cluster of this machine is among the named ones under the wrong name. It lets a
// service refuse to start before it has published anything. Other failures are left for the scraper to report.
func (s Scrapers) VerifyLocal(ctx context.Context, names []string) error {
	s.Log = slog.New(slog.DiscardHandler) // The scraper tells of an alias.
	for _, name := range names {
		source, err := s.Source(name)
		if err != nil || source.Verify == nil || !sources.IsLocal(s.Site.Clusters[name]) {
			continue
		}
		if err := source.Verify(ctx); errors.Is(err, schemas.ErrWrongCluster) {
			return err
		}
	}
	return nil
}

// Each works on the named clusters side by side, so that none delays another, and returns all their errors.
func (s Scrapers) Each(names []string, metrics *scrape.Metrics, work func(*scrape.Scraper) error) error {
	var scrapers []*scrape.Scraper
	for _, name := range names {
		cluster := s.Site.Clusters[name]
		source, sourceErr := s.Source(name)
		zone, zoneErr := cluster.Location()
		start, startErr := cluster.Start.In(zone)
		if err := cmp.Or(sourceErr, zoneErr, startErr); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		scrapers = append(scrapers, scrape.New(s.Streams, scrape.Config{
			Cluster: name, Source: source, Start: start, Interval: cluster.Interval, Accounts: cluster.Accounts,
			Log: s.Log, Metrics: metrics,
		}))
	}
	failures := make([]error, len(scrapers))
	var working sync.WaitGroup
	for i, scraper := range scrapers {
		working.Go(func() {
			if err := work(scraper); err != nil {
				failures[i] = fmt.Errorf("%s: %w", scraper.Cluster, err)
			}
		})
	}
	working.Wait()
	return errors.Join(failures...)
}
