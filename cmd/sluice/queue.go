package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/sinks/report"
)

func init() { register(groupReport, queueCommand) }

func queueCommand(a *app) *cobra.Command {
	return a.reportCommand(report.Load, &cobra.Command{
		Use:   "queue",
		Short: "Show what was in use and queued over time",
		Long: "Each figure is a mean over its period. A job is queued from when it is eligible until it starts or is\n" +
			"cancelled. Queued CPUs and GPUs are those that it asked for.",
		Example: "  sluice queue --from 7d --every hour --by partition",
	})
}
