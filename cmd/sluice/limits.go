package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/sinks/report"
)

func init() { register(groupReport, limitsCommand) }

func limitsCommand(a *app) *cobra.Command {
	return a.reportCommand(report.Limits, &cobra.Command{
		Use:   "limits",
		Short: "Set each user's peaks against the policies",
		Long: "Policies come from the snapshots (partitions, QOS and associations) and from limits in the site file.\n" +
			"A cap is per job, or per user for what one user has at once.",
		Example: "  sluice limits --from 30d --breaches\n  sluice limits --from 30d --cluster sdumont --user ada",
	})
}
