package main

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

func init() { register(groupOperate, forgetCommand) }

func forgetCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "forget --cluster NAME",
		Short: "Remove a cluster from the stream and the tables, for good",
		Long: "Forget deletes the cluster's jobs, rates, settings and checkpoints. Stop its scraper first, or the\n" +
			"scraper will start afresh. To take back one import or snapshot, use `sluice undo`. If the cluster\n" +
			"is on invoices, they stay, and the next closing refunds its charges.",
		Example: "  sluice forget --cluster test",
		Args:    cobra.NoArgs,
	}
	cluster := new(clusterName)
	command.Flags().Var(cluster, "cluster", "the cluster's name in the ledger (required)")
	_ = command.MarkFlagRequired("cluster") // the flag exists
	yes := command.Flags().BoolP("yes", "y", false, "do not ask for confirmation")
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx := command.Context()
		// A cluster whose events this release cannot read can be forgotten all the same.
		if err := a.requirePublishedCluster(ctx, cluster.name); err != nil && !errors.Is(err, schemas.ErrIncompatible) {
			return err
		}
		if !*yes {
			fmt.Fprintf(a.stderr, "This deletes all of %s, and cannot be undone. Type its name to go on: ",
				cluster.name)
			answer, _ := bufio.NewReader(a.stdin).ReadString('\n') // no answer is a no
			if strings.TrimSpace(answer) != cluster.name {
				return errors.New("not confirmed, so nothing was deleted; --yes skips the question")
			}
		}
		err := a.publish(ctx, func(streams *stream.Streams) error {
			return streams.Forget(ctx, cluster.name)
		})
		if err == nil {
			fmt.Fprintln(a.stdout, "Forgot", cluster.name)
		}
		return err
	}
	return command
}
