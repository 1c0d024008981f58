package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/sinks/report"
)

func init() { register(groupReport, fairshareCommand) }

func fairshareCommand(a *app) *cobra.Command {
	command := a.reportCommand(report.FairShare, &cobra.Command{
		Use:   "fairshare",
		Short: "Work out fair share at any time",
		Long: "Usage is in billing-seconds, decayed by the cluster's half-life. The factor follows Fair Tree or the\n" +
			"classic formula, as the cluster is configured. recovered_at is when a user who stops now is back within\n" +
			"their share. Where the factor cannot be known, it is NULL and the reason column says why.",
		Example: "  sluice fairshare --cluster beluga\n  sluice fairshare --cluster beluga --at 2025-03-01 --by account\n  sluice fairshare --measure rgu",
	})
	command.AddCommand(a.reportCommand(report.FairShareHistory, &cobra.Command{
		Use:     "history",
		Short:   "Work out fair share at the end of each period",
		Example: "  sluice fairshare history --cluster beluga --from 90d --user ada",
	}))
	return command
}
