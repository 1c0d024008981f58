package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/sinks/report"
)

func init() { register(groupReport, arraysCommand) }

func arraysCommand(a *app) *cobra.Command {
	return a.reportCommand(report.Arrays, &cobra.Command{
		Use:   "arrays",
		Short: "Sum up each array or chain of resubmissions",
		Long: "A task has the state of its last run. The usage of its earlier runs is lost, and that of the runs\n" +
			"after the first is redone.",
		Example: "  sluice arrays --from 7d --user ada\n  sluice arrays --cluster grid --array 4700 --tasks",
	})
}
