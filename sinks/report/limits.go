package report

import (
	"context"
	"slices"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
)

// Limits sets each user against the policies in force.
var Limits = register(&Report{
	Name: "limits", Summary: "Each user's peak, time at the cap and breaches, for each policy", Audience: Scoped,
	Help: "Policies come from the snapshots (partitions, QOS and associations) and from limits in the site file.\n" +
		"A cap is per job, or per user for what one user has at once.",
	Examples: []string{"limits --from 30d --breaches", "limits --from 30d --user ada"},
	Parameters: slices.Concat(periodParameters, []Parameter{
		clusterParameter, userParameter, filterOn("policy", "these policies"),
		switchParameter("breaches", "only the caps that were exceeded"),
	}, peopleFilters, orderParameters("cluster, policy and user")),
	Columns: columns.Set{
		clusterColumn,
		column("policy", columns.Text, "The partition, QOS, association or entry of the site file that sets the cap."),
		columns.Job.Pick("user")[0],
		column("per", columns.Text, "`job`, or `user` for a cap on what they have at once."),
		column("capped", columns.Text, "The resource."),
		column("since", columns.Time, "From when the cap held, within the period."),
		column("until", columns.Time, "Until when."),
		column("cap", columns.Number, "The most that is allowed."),
		column("peak", columns.Number, "The most that they had.").Leaving("uncounted_jobs"),
		column("seconds_at_cap", columns.Seconds, "The time at or over the cap.").Leaving("uncounted_jobs"),
		column("seconds_over_cap", columns.Seconds, "The time over it.").Leaving("uncounted_jobs"),
		column("breaches", columns.Count, "Jobs over the cap, or times that the user rose above it.").
			Leaving("uncounted_jobs"),
		column("first_breach", columns.Time, "When the first began."),
		column("uncounted_jobs", columns.Count, "Runs for which the amount of the resource is unknown."),
	},
	build: func(ctx context.Context, q *request) query.Clauses {
		q.readPeriod(ctx)
		result := q.listView(q.runs().Limits(), "cluster", "policy", "user", "per", "capped", "since")
		if q.on("breaches") {
			result.Where = append(result.Where, "r.breaches > 0")
		}
		return result
	},
})
