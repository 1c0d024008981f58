package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/sinks/report"
)

func init() { register(groupReport, usageCommand) }

func usageCommand(a *app) *cobra.Command {
	return a.reportCommand(report.Usage, &cobra.Command{
		Use:   "usage",
		Short: "Sum CPU-, GPU- and RGU-hours by any dimensions and periods",
		Long: "Usage splits each run over the periods in which it ran. Three columns say what the totals leave out:\n" +
			"unknown_gpu_hours have no RGU, unknown_billed_gpu_hours have no billed figure, and uncounted_jobs\n" +
			"held an unknown number of GPUs. A total of nothing but unknowns is NULL.",
		Example: "  sluice usage --from 30d --by account --sort -rgu_hours --limit 10\n" +
			"  sluice usage --from 2025-01-01 --to 2026-01-01 --every month --by cluster --timezone America/Montreal\n" +
			"  sluice usage --from 30d --by user,billed_by --with overbilling",
	})
}
