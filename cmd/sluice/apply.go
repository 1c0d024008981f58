package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

func init() { register(groupLoad, applyCommand) }

func applyCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "apply [SITE.yaml]",
		Short: "Publish the site file's accounting settings",
		Long: "Apply shows what differs from the settings in the stream, publishes that, and re-prices the runs.\n" +
			"Clusters that the file leaves out keep their settings. How to reach a cluster is never published.",
		Example: "  sluice apply --dry-run site.yaml\n  sluice apply site.yaml",
		Args:    cobra.MaximumNArgs(1),
	}
	preview := dryRunFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		path := cmp.Or(append(args, a.env.Config)...)
		if path == "" {
			return usageError(errors.New("name the site file, or set SLUICE_CONFIG"))
		}
		siteFile, err := readSite(path)
		if err != nil {
			return err
		}
		// A file that was cut to nothing must not put the RGU scale back to its default.
		if len(siteFile.Clusters)+len(siteFile.RGU.Models) == 0 && siteFile.RGU.Scale == "" {
			return fmt.Errorf("site file %s sets nothing; to return to the default scale, name it under rgu", path)
		}
		book, err := a.book(command.Context())
		if err != nil {
			return err
		}
		differences, err := compareSite(book, siteFile)
		if err != nil {
			return err
		}
		changes, shown := []ratesChange{}, "The settings are unchanged.\n"
		for i, difference := range differences {
			if changes = append(changes, difference.change); i == 0 {
				shown = ""
			}
			shown += difference.diff
		}
		if _, err := withChanges(book, changes); err != nil {
			return fmt.Errorf("site file %s: %w", path, err)
		}
		out := a.stdout
		if preview.format.format != "table" {
			out = a.stderr // standard output is for a program
		}
		fmt.Fprint(out, shown)
		if err = a.change(command.Context(), preview, changes...); err == nil && !preview.on && len(changes) > 0 {
			fmt.Fprintln(a.stderr, "The settings are applied.")
		}
		return err
	}
	return command
}

// difference is a section of the site file that is not what the stream has.
type difference struct {
	change ratesChange
	diff   string
	// isNew says that the stream has nothing for the section.
	isNew bool
}

func compareSite(book *rates.Book, siteFile *site.Site) ([]difference, error) {
	const empty = "{}\n"
	var differences []difference
	add := func(section, applied, written string, isNew bool, change ratesChange) {
		diff := udiff.Unified(section+", as applied", section+", in the file", applied, written)
		differences = append(differences, difference{change, diff, isNew})
	}
	written, err := site.EncodeYAML(siteFile.RGU)
	if err != nil {
		return nil, err
	}
	if written != cmp.Or(book.RGUSettings, empty) {
		// Once any file was applied, its silence on RGUs was a choice of the defaults.
		untouched := book.RGUSettings == "" && !slices.ContainsFunc(book.Clusters(), func(c string) bool { return book.Cluster(c).SettingsYAML != "" })
		add("rgu", book.RGUSettings, written, untouched, ratesChange{site: &schemas.SiteEvent{Rgu: new(written)}})
	}
	for _, name := range slices.Sorted(maps.Keys(siteFile.Clusters)) {
		written, err := site.EncodeYAML(siteFile.Clusters[name].Settings)
		if err != nil {
			return nil, err
		}
		if applied := book.Cluster(name).SettingsYAML; written != applied {
			add("clusters."+name, applied, written, applied == "", changeTo(name, &schemas.RatesEvent{Settings: &written}))
		}
	}
	return differences, nil
}
