package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/sinks/report"
)

func init() { register(groupReport, utilizationCommand) }

func utilizationCommand(a *app) *cobra.Command {
	return a.reportCommand(report.Utilization, &cobra.Command{
		Use:   "utilization",
		Short: "Set the CPUs, GPUs and RGUs in use against capacity",
		Long: "Capacity comes from the dated snapshots of nodes. Where they do not cover a period, or a cluster is\n" +
			"scraped for only some accounts, utilization is NULL and the reason column says so.",
		Example: "  sluice utilization --from 1y --every month\n  sluice utilization --from 30d --cluster beluga --by gpu_model",
	})
}
