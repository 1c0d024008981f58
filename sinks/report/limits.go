package report

import (
	"context"
	"slices"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
)

// Limits sets each user, account and QOS against the policies in force.
var Limits = register(&Report{
	Name: "limits", Summary: "Peaks, time at the cap and breaches, for each policy", Audience: Scoped,
	Help: "Policies come from the snapshots (partitions, QOS and associations) and from limits in the site file.\n" +
		"A cap is per job, or for what a user, an account or a QOS has at once. It counts the runs that Slurm holds\n" +
		"to it. The row of an account or a QOS counts only the runs that you may see and that pass the filters.",
	Examples: []string{"limits --from 30d --breaches", "limits --from 30d --user ada"},
	Parameters: slices.Concat(periodParameters, []Parameter{
		clusterParameter, userParameter, filterOn("policy", "these policies"),
		switchParameter("breaches", "only the caps that were exceeded"),
	}, peopleFilters, orderParameters("cluster, policy and user")),
	Columns: columns.Set{
		clusterColumn,
		column("policy", columns.Text, "The partition, QOS, association or entry of the site file that sets the cap."),
		column("user", columns.Text, "The login; empty for a cap on an account or a QOS."),
		column("per", columns.Text, "`job`, or `user`, `account` or `qos` for a cap on what that has at once."),
		column("capped", columns.Text, "The resource."),
		column("since", columns.Time, "From when the cap held, within the period."),
		column("until", columns.Time, "Until when."),
		column("cap", columns.Number, "The most that is allowed."),
		column("peak", columns.Number, "The most that was held.").Leaving("uncounted_jobs"),
		column("seconds_at_cap", columns.Seconds, "The time at or over the cap.").Leaving("uncounted_jobs"),
		column("seconds_over_cap", columns.Seconds, "The time over it.").Leaving("uncounted_jobs"),
		column("breaches", columns.Count, "Jobs over the cap, or times that a start went above it.").
			Leaving("uncounted_jobs"),
		column("first_breach", columns.Time, "When the first began."),
		column("uncounted_jobs", columns.Count, "Runs for which the amount of the resource is unknown."),
		column("setting", columns.Text, "The name under which the cap is set, such as `MaxTRESPU`."),
		column("account", columns.Text, "The association's account, or the one that a QOS's cap counts for."),
	},
	build: func(ctx context.Context, q *request) query.Clauses {
		q.readPeriod(ctx)
		q.noteClustersWithout(ctx, "caps", noCaps)
		result := q.listView(q.runs().Limits(), "cluster", "policy", "user", "per", "capped", "since",
			"account", "setting")
		if q.on("breaches") {
			result.Where = append(result.Where, "r.breaches > 0")
		}
		return result
	},
})
