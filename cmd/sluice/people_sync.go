package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/pipeline/people"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/ldap"
)

func syncOf(siteFile *site.Site) people.Sync {
	return people.Sync{Directory: ldap.Directory{LDAP: siteFile.LDAP}, Settings: siteFile.LDAP}
}

func peopleSyncCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "sync",
		Short: "Date what LDAP says today into the people list",
		Long: "Sync reads the directory that the site file names under ldap. It ends the rows of those who have\n" +
			"left or changed, and opens new ones. An answer that is empty or cut short changes nothing.\n" +
			"`sluice run` does this every hour.",
		Example: "  sluice people sync --config site.yaml --dry-run",
		Args:    cobra.NoArgs,
	}
	force := command.Flags().Bool("force", false, "go on even if more than half of the logins would leave")
	preview := dryRunFlags(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx := command.Context()
		siteFile, err := a.site()
		if err != nil {
			return err
		}
		if siteFile.LDAP.URL == "" {
			return usageError(errors.New("there is no directory to read: " +
				"put `ldap: {url: ..., base: ...}` in a site file, and name that with --config"))
		}
		book, err := a.book(ctx)
		if err != nil {
			return err
		}
		sync := syncOf(siteFile)
		sync.Force = *force
		change, tally, err := sync.Plan(ctx, book, time.Now())
		if err != nil {
			return err
		}
		fmt.Fprintf(a.stderr, "Logins: %s.\n", tally)
		return a.change(ctx, preview, change)
	}
	return command
}

// syncPeople follows the site file's directory, if it has one, until ctx ends.
func (a *app) syncPeople(ctx context.Context, siteFile *site.Site) error {
	if siteFile.LDAP.URL == "" {
		<-ctx.Done()
		return nil
	}
	streams, err := a.streams(ctx)
	if err == nil {
		syncOf(siteFile).Run(ctx, streams, a.log)
	}
	return err
}
