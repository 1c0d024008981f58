package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/pipeline/backup"
)

func init() { register(groupOperate, restoreCommand) }

func restoreCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "restore FILE",
		Short: "Rebuild the streams and the ledger from a backup",
		Long: "Restore needs empty streams and an empty database, with no scraper or worker running on them.\n" +
			"It returns once the ledger is filled. If it is interrupted before it prints \"Restored\",\n" +
			"run it again; after that, any worker fills the rest.",
		Example: "  sluice restore --data-dir /srv/sluice-new /backups/sluice-2026-10-01.zip",
		Args:    cobra.ExactArgs(1),
	}
	acceptLoss := command.Flags().Bool("accept-loss", false, "restore a backup of format 1 although it lacks messages")
	command.RunE = func(command *cobra.Command, args []string) error {
		return withArchive(args[0], func(archive *backup.Archive) error {
			if err := a.stores().Restore(command.Context(), archive, *acceptLoss); err != nil {
				return err
			}
			fmt.Fprintln(a.stdout, "Restored", describeBackup(archive.Manifest))
			return a.catchUp(command.Context())
		})
	}
	return command
}

// withArchive calls use once a backup has been read through and found whole.
func withArchive(path string, use func(*backup.Archive) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	archive, err := backup.OpenFile(file)
	if err != nil {
		return err
	}
	return use(archive)
}
