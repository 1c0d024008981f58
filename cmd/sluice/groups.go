package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/sinks/report"
)

func init() { register(groupReport, groupsCommand) }

func groupsCommand(a *app) *cobra.Command {
	return a.reportCommand(report.Groups, &cobra.Command{
		Use:   "groups",
		Short: "Set each group's scaled CPU time against its share",
		Long: "A group's share is the cores that it contributed times their scaling, over the same sum for all groups;\n" +
			"both come from the site file. A run counts for the group that its account names, or else for its Unix group.\n" +
			"cpu_hours are cores held, and cpu_time_hours the processor time that the scheduler measured.",
		Example: "  sluice groups --from 30d\n  sluice groups --from 7d --every hour --group physics",
	})
}
