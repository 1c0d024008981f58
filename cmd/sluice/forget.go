package main

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/pipeline/stream"
)

func init() { register(groupOperate, forgetCommand) }

func forgetCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "forget --cluster NAME",
		Short: "Remove a cluster from the stream and the tables, for good",
		Long: "Forget deletes the cluster's jobs, rates, settings and checkpoints. Stop its scraper first, or the\n" +
			"scraper will start afresh.",
		Example: "  sluice forget --cluster test",
		Args:    cobra.NoArgs,
	}
	cluster := requiredCluster(command)
	yes := command.Flags().BoolP("yes", "y", false, "do not ask for confirmation")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if !*yes {
			fmt.Fprintf(a.stderr, "This deletes all of %s, and cannot be undone. Type the cluster's name to go on: ", cluster.name)
			answer, _ := bufio.NewReader(a.stdin).ReadString('\n') // no answer is a no
			if strings.TrimSpace(answer) != cluster.name {
				return errors.New("not confirmed, so nothing was deleted; --yes skips the question")
			}
		}
		err := a.publish(command.Context(), func(streams *stream.Streams) error {
			return streams.Forget(command.Context(), cluster.name)
		})
		if err == nil {
			fmt.Fprintln(a.stdout, "Forgot", cluster.name)
		}
		return err
	}
	return command
}
