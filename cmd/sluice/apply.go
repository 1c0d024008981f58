package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/pipeline/settings"
)

func init() { register(groupLoad, applyCommand) }

func applyCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "apply [SITE.yaml]",
		Short: "Publish the site file's accounting settings",
		Long: "Apply shows what differs from the settings in the stream, publishes that, and re-prices the runs.\n" +
			"Clusters that the file leaves out keep their settings. How to reach a cluster is never published.\n" +
			"The file is by default that of SLUICE_CONFIG, or else " + usualSiteFile + ".",
		Example: "  sluice apply --dry-run site.yaml\n  sluice apply site.yaml",
		Args:    cobra.MaximumNArgs(1),
	}
	preview := dryRunFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		path := cmp.Or(append(args, a.env.Config)...)
		if path == "" {
			if _, err := os.Stat(usualSiteFile); err != nil {
				return usageError(errors.New("name the site file, or set SLUICE_CONFIG; " +
					"`sluice init` writes a first one"))
			}
			path = usualSiteFile
		}
		siteFile, err := readSite(path)
		if err != nil {
			return err
		}
		ctx := command.Context()
		book, err := a.book(ctx)
		if err != nil {
			return err
		}
		change, diff, err := settings.Apply(book, siteFile, path)
		if err == nil {
			err = a.checkClusterCase(ctx, clusterNames(siteFile)...)
		}
		if err == nil && len(siteFile.Prices) > 0 {
			clusters, listErr := a.publishedClusters(ctx, book)
			err = cmp.Or(listErr, settings.CheckPrices(book, siteFile, clusters))
		}
		if err != nil {
			return fmt.Errorf("site file %s: %w", path, err)
		}
		fmt.Fprint(preview.prose(a), cmp.Or(diff, "The settings are unchanged.\n"))
		if err = a.change(ctx, preview, change); err == nil && !preview.on && diff != "" {
			fmt.Fprintln(a.stderr, "The settings are applied.")
		}
		return err
	}
	return command
}
