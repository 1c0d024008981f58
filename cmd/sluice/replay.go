package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/pipeline/worker"
	"github.com/sluice-hpc/sluice/sinks/table"
)

func init() { register(groupOperate, replayCommand) }

func replayCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "replay",
		Short: "Rebuild the ledger from the stream",
		Long: "Replay converts stored events again, beside live ingestion. It fills an empty database with\n" +
			"everything. Changes of rates do not need it: they re-price the past by themselves.",
		Example: "  sluice replay\n  sluice replay --cluster beluga --from 2024-04-01 --to 2024-05-01",
		Args:    cobra.NoArgs,
	}
	cluster, period := optionalCluster(command), periodFlags(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx := command.Context()
		w, err := a.worker(ctx)
		if err != nil {
			return err
		}
		if cluster.name != "" {
			if err := a.requirePublishedCluster(ctx, cluster.name); err != nil {
				return err
			}
		}
		extent, err := period.extent(ctx, a, cluster.name)
		if err != nil {
			return err
		}
		bar, began := a.progressBar("replaying", -1), time.Now()
		err = w.Replay(ctx, worker.Replay{
			Cluster: cluster.name, From: extent.From, To: extent.To,
			Progress: func(done, total uint64) {
				bar.ChangeMax64(int64(max(total, 1)))
				_ = bar.Set64(int64(done))
			},
		})
		if _ = bar.Finish(); err != nil {
			return err
		}
		table.Prose.Fprintf(a.stdout, "Replayed %d reports of runs in %.1f s\n", w.Counts.Runs.Load(),
			time.Since(began).Seconds())
		return nil
	}
	return command
}
