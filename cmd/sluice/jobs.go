package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/sinks/report"
)

func init() { register(groupReport, jobsCommand) }

func jobsCommand(a *app) *cobra.Command {
	return a.reportCommand(report.Jobs, &cobra.Command{
		Use:   "jobs",
		Short: "List the runs that waited or ran in a period",
		Long: "Jobs prints one row for each run, so a requeued job has several. Hours are those of the whole run,\n" +
			"unless --clip cuts it to the period.",
		Example: "  sluice jobs --from 7d --user ada --sort -rgu_hours --limit 20\n" +
			"  sluice jobs --from 2025-03-01 --to 2025-04-01 --clip --fields job_id,person,rgu_hours --output csv",
	})
}
