package report

import (
	"context"
	"slices"
)

// Limits sets each user against the policies in force.
var Limits = &Report{
	Name: "limits", Summary: "Each user's peak, time at the cap and breaches, for each policy", Audience: Scoped,
	Parameters: slices.Concat(periodParameters, []Parameter{
		clusterParameter, userParameter, filterOn("policy", "these policies"),
		{Name: "breaches", Type: TypeSwitch, Help: "only the caps that were exceeded"},
	}, peopleFilters, orderParameters("cluster, policy and user")),
	build: func(ctx context.Context, q *request) string {
		q.settlePeriod(ctx)
		where := []string{q.matching("policy")}
		if q.on("breaches") {
			where = append(where, "r.breaches > 0")
		}
		keys := []string{"cluster", "policy", "user", "per", "capped", "since"}
		columns := q.shown(slices.Concat(keys, []string{
			"until", "cap", "peak", "seconds_at_cap", "seconds_over_cap", "breaches", "first_breach", "uncounted_jobs",
		})...)
		rows := "(SELECT *, until - 1 AS member_time FROM " + q.between("limits") + ")"
		return q.listing(columns, q.runs(selection{view: rows, where: where}), keys...)
	},
}
