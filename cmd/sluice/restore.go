package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/ops/embedded"
	"github.com/sluice-hpc/sluice/pipeline/stream"
)

func init() { register(groupOperate, restoreCommand) }

func restoreCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "restore FILE",
		Short: "Rebuild the streams and the ledger from a backup",
		Long: "Restore needs empty streams and an empty database, with no scraper or worker running on them.\n" +
			"It returns once the ledger is filled. If it is interrupted before it prints \"Restored\", run it again;\n" +
			"after that, any worker fills the rest.",
		Example: "  sluice restore --data-dir /srv/sluice-new /backups/sluice-2026-10-01.zip",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			info, err := file.Stat()
			if err != nil {
				return err
			}
			archive, err := stream.OpenArchive(file, info.Size())
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			if err := a.restore(command.Context(), archive); err != nil {
				return err
			}
			fmt.Fprintln(a.stdout, "Restored", describeBackup(archive.Manifest))
			return a.publish(command.Context(), func(*stream.Streams) error { return nil })
		},
	}
}

// restore has a connection of its own, because a.streams refuses streams that an
// interrupted restore left behind.
func (a *app) restore(ctx context.Context, archive *stream.Archive) error {
	config := a.env.NATS
	if config.URL == "" {
		dir, err := a.dataDir()
		if err == nil {
			a.natsServer, err = embedded.NATS(ctx, dir)
		}
		if err != nil {
			return err
		}
		config = stream.Config{URL: a.natsServer.URL}
	}
	streams, err := stream.Connect(config)
	if err != nil {
		return err
	}
	defer streams.Close()
	if err := streams.CheckEmpty(ctx); err != nil {
		return err
	}
	if a.hasLedger() {
		ledger, err := a.ledger(ctx)
		if err == nil {
			err = ledger.Release(ctx)
		}
		if err != nil {
			return err
		}
	}
	return streams.Restore(ctx, archive)
}
