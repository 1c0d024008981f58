package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sinks/notify"
	"github.com/sluice-hpc/sluice/sources"
)

func readSite(path string) (*site.Site, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	siteFile, err := sources.ReadSite(file)
	if err == nil {
		err = notify.CheckTemplates(siteFile.Notices)
	}
	if err != nil {
		return nil, fmt.Errorf("site file %s:\n%s", path, indent("  ", err.Error()))
	}
	return siteFile, nil
}

// site returns the local site file, which is empty if none is named.
func (a *app) site() (*site.Site, error) {
	if a.env.Config == "" {
		return &site.Site{}, nil
	}
	return readSite(a.env.Config)
}

// clusterZone returns the zone that --timezone names, or else the cluster's own,
// as applied or in the site file. It is nil if there is none.
func (a *app) clusterZone(ctx context.Context, cluster, flag string) (*time.Location, error) {
	if flag != "" {
		zone, err := schemas.LoadZone(flag)
		return zone, usageError(err)
	}
	siteFile, err := a.site()
	if err != nil {
		return nil, err
	}
	local, err := siteFile.Clusters[cluster].Location()
	if err != nil || local != nil && !a.hasLedger() { // a scraper's login cannot read the rates
		return local, err
	}
	book, err := a.book(ctx)
	if err != nil {
		return nil, err
	}
	return cmp.Or(book.Cluster(cluster).Zone(), local), nil
}

// siteZoneFlag gives a command the --timezone that siteZone takes.
func siteZoneFlag(command *cobra.Command, of string) *string {
	return command.Flags().String("timezone", "", "`zone` "+of+" (default: the site's, or UTC)")
}

// siteZone returns the zone that --timezone names, or else the site's as it was applied, or else UTC.
func (a *app) siteZone(ctx context.Context, flag string) (*time.Location, error) {
	if flag != "" {
		zone, err := schemas.LoadZone(flag)
		if err != nil {
			return nil, usageError(fmt.Errorf("--timezone: %w", err))
		}
		return zone, nil
	}
	book, err := a.book(ctx)
	if err != nil {
		return nil, err
	}
	return schemas.LoadZone(cmp.Or(book.Timezone, "UTC"))
}

// gpuConsumable returns the cluster's names for its GPU resources: the site file's, or else those that were applied.
func (a *app) gpuConsumable(ctx context.Context, cluster string) (site.GPUConsumable, error) {
	siteFile, err := a.site()
	if err != nil {
		return site.GPUConsumable{}, err
	}
	if entry, listed := siteFile.Clusters[cluster]; listed {
		return entry.GPUConsumable, nil
	}
	book, err := a.book(ctx)
	if err != nil {
		return site.GPUConsumable{}, err
	}
	return book.Cluster(cluster).Settings.GPUConsumable, nil
}

func clusterNames(siteFile *site.Site) []string { return slices.Sorted(maps.Keys(siteFile.Clusters)) }
