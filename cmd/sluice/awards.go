package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sources"
	"github.com/sluice-hpc/sluice/sources/input"
)

func init() { register(groupLoad, awardsCommand) }

func awardsCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:     "awards",
		Short:   "Keep the list of awards",
		Long:    "`sluice allocations` shows each award with what is used of it.",
		Example: "  sluice awards load awards.csv",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usageError(errors.New("say what to do: awards load or list"))
		},
	}
	command.AddCommand(a.reportCommand(report.Awards, &cobra.Command{Use: "list", Example: "  sluice awards list"}))
	command.AddCommand(a.sheetCommand(schemas.KindAwardsLoad, &cobra.Command{
		Short: "Replace the awards with a CSV file",
		Long: "The columns are account,cluster,start,end,rgu_years,gpu_years,core_years,measure,kind, or SARC's.\n" +
			"measure is held or billed, and kind is budget or average. An award to rrg-ada also covers\n" +
			"rrg-ada_gpu and rrg-ada_cpu. A column cost gives awards in money.",
		Example: "  sluice awards load --timezone America/Toronto awards.csv",
	}, func(file string, options input.Options) (*schemas.SiteEvent, string, error) {
		awards, err := sources.ReadAwards(file, a.stdin, options)
		summary := "The list of awards has " + table.Counted(len(awards.GetAwards()), "row") + "."
		return &schemas.SiteEvent{Awards: awards}, summary, err
	}))
	return command
}
