package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/ops/service"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/schemas/site"
)

func init() { register(groupOperate, runCommand) }

func runCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "run",
		Short: "Scrape, work and serve in one process",
		Long: "Run follows the clusters of the site file, or with no site file the Slurm cluster that this machine\n" +
			"belongs to. It applies the settings of a cluster that has none yet, and otherwise only reports\n" +
			"differences: `sluice apply` alone restates history. After a cluster's first backfill, it prices the\n" +
			"earlier runs by the first snapshot for as long as their billing confirms it.",
		Example: "  sluice run\n  sluice run --config site.yaml",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return a.run(command.Context()) },
	}
	a.httpAddrFlag(command)
	return command
}

func (a *app) run(ctx context.Context) error {
	siteFile, err := a.site()
	if err != nil {
		return err
	}
	sendNotices, err := a.noticeService(ctx, siteFile.Notices)
	if err != nil {
		return err
	}
	services := []func(context.Context) error{
		a.work, sendNotices,
		func(ctx context.Context) error { return a.serveHTTP(ctx, true) },
		func(ctx context.Context) error { return a.measure(ctx, siteFile) },
		func(ctx context.Context) error { return a.syncPeople(ctx, siteFile) },
	}
	switch scraped, err := a.scrapedSite(ctx, ""); {
	case errors.Is(err, service.ErrNothingToScrape):
		a.log.Warn("only working and serving", "reason", err)
	case err != nil:
		return err
	default:
		if a.env.Config == "" {
			siteFile = scraped
		}
		services = append(services, func(ctx context.Context) error { return a.scrape(ctx, scraped) })
		for name := range scraped.Clusters {
			services = append(services, func(ctx context.Context) error {
				a.stores().FollowFirstScrape(ctx, name, a.log)
				return nil
			})
		}
	}
	if _, err := a.worker(ctx); err != nil {
		return err
	}
	if err := a.applyWhatIsNew(ctx, siteFile); err != nil {
		return err
	}
	return together(ctx, services...)
}

func (a *app) applyWhatIsNew(ctx context.Context, siteFile *site.Site) error {
	book, err := a.book(ctx)
	if err != nil {
		return err
	}
	change, ignored, err := settings.ApplyWhatIsNew(book, siteFile, cmp.Or(a.env.Config, "the local cluster"))
	if err = cmp.Or(err, a.checkClusterCase(ctx, clusterNames(siteFile)...)); err != nil {
		return err
	}
	if a.env.Config != "" {
		for _, diff := range ignored {
			a.log.Warn("the site file differs from the applied settings, which stay; `sluice apply` changes them",
				"difference", diff)
		}
	}
	streams, err := a.streams(ctx)
	if err == nil {
		_, err = change.Publish(ctx, streams)
	}
	return err
}
