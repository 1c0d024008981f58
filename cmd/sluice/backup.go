package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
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

// writeNewFile makes a file appear whole and on disk, or not at all. It replaces none.
func writeNewFile(path string, mode os.FileMode, write func(io.Writer) error) error {
	return createFile(path, mode, func(file *os.File) error { return write(file) })
}

// createFile is writeNewFile for a writer that also reads the file.
func createFile(path string, mode os.FileMode, write func(*os.File) error) error {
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
