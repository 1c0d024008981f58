package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/pipeline/backup"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/sinks/table"
)

func init() { register(groupOperate, backupCommand) }

func backupCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the streams, which are the whole truth, to a new file",
		Long: "Backup runs beside ingestion. It verifies both stores, and fails if anything is lost. The file holds\n" +
			"every job, the rates and the checkpoints, and only its owner can read it. `sluice restore` rebuilds\n" +
			"the ledger from it, on any supported NATS.",
		Example: "  sluice backup /backups/sluice-$(date +%F).zip",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.saveBackup(args[0], func(w io.Writer) (backup.Manifest, error) {
				return a.stores().BackUp(command.Context(), w)
			})
		},
	}
}

// saveBackup gives a backup its name only once it has been read back from the file.
func (a *app) saveBackup(path string, write func(io.Writer) (backup.Manifest, error)) error {
	var manifest backup.Manifest
	err := createFile(path, 0o600, func(file *os.File) (err error) {
		if manifest, err = write(file); err == nil {
			_, err = backup.OpenFile(file)
		}
		return err
	})
	if err == nil {
		fmt.Fprintln(a.stdout, "Saved", describeBackup(manifest))
	}
	return err
}

func describeBackup(manifest backup.Manifest) string {
	return table.Prose.Sprintf("the streams as of %s (messages: %d of jobs, %d of rates)",
		manifest.Taken.Format(time.RFC3339),
		manifest.Messages(stream.JobsStream), manifest.Messages(stream.RatesStream))
}
