package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/sinks/report"
)

func init() { register(groupReport, rgusCommand) }

func rgusCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:     "rgus",
		Short:   "Show what each GPU model is worth in RGUs",
		Long:    "Rgus lists the site's scale. A MIG instance is worth its GPU times max(slices / 7, share of memory).",
		Example: "  sluice rgus --output csv",
		Args:    cobra.NoArgs,
	}
	format := outputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		return a.print(command.Context(), format, report.RGUWeights())
	}
	return command
}
