package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/sinks/report"
)

func init() { register(groupReport, allocationsCommand) }

func allocationsCommand(a *app) *cobra.Command {
	command := a.reportCommand(report.Allocations, &cobra.Command{
		Use:   "allocations",
		Short: "Show what is used and left of each award",
		Long: "Amounts are in RGU-, GPU- or core-years of 365 days. A pace of 1 uses the award up just as it ends.\n" +
			"runs_out is the day on which a budget ran out or, at its pace so far, will.",
		Example: "  sluice awards load awards.csv\n  sluice allocations --current --sort -pace",
	})
	command.AddCommand(a.reportCommand(report.BurnDown, &cobra.Command{
		Use:     "burn-down",
		Short:   "Show what was left of each award after each period",
		Example: "  sluice allocations burn-down --account rrg-ada --every month",
	}))
	return command
}
