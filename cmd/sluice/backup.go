package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/pipeline/stream"
)

func init() { register(groupOperate, backupCommand) }

func backupCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the streams, which are the whole truth, to a new file",
		Long: "Backup runs beside ingestion. The file holds every job, the rates and the checkpoints, and only\n" +
			"its owner can read it. `sluice restore` rebuilds the ledger from it.",
		Example: "  sluice backup /backups/sluice-$(date +%F).zip",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			var manifest stream.Manifest
			err := writeNewFile(args[0], 0o600, func(w io.Writer) error {
				streams, err := a.streams(command.Context())
				if err == nil {
					manifest, err = streams.Backup(command.Context(), w)
				}
				return err
			})
			if err == nil {
				fmt.Fprintln(a.stdout, "Saved", describeBackup(manifest))
			}
			return err
		},
	}
}

func describeBackup(manifest stream.Manifest) string {
	return prose.Sprintf("the streams as of %s (messages: %d of jobs, %d of rates)",
		manifest.Taken.Format(time.RFC3339), manifest.Messages(stream.JobsStream), manifest.Messages(stream.RatesStream))
}

// writeNewFile makes a file appear whole and on disk, or not at all. It replaces none.
func writeNewFile(path string, mode os.FileMode, write func(io.Writer) error) error {
	exists := fmt.Errorf("%s exists already; name a new file", path)
	if _, err := os.Lstat(path); err == nil {
		return exists
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	file, err := os.CreateTemp(folder.Name(), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	if _, err := os.Lstat(path); err == nil {
		return exists
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return folder.Sync()
}
