package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/sinks/report"
)

func init() { register(groupReport, waitsCommand) }

func waitsCommand(a *app) *cobra.Command {
	return a.reportCommand(report.Waits, &cobra.Command{
		Use:   "waits",
		Short: "Show how long jobs waited, why, and what usage was lost",
		Long: "Waits covers the runs that started in the period. Times are in seconds: the wait runs from eligible to\n" +
			"start, and mean_held from submission to eligible. For the depth of the queue over time, see sluice queue.",
		Example: "  sluice waits --from 30d\n  sluice waits --from 30d --by reason --priority",
	})
}
