package report

import (
	"context"
	"slices"
)

// People lists who is behind each login, and who supervises them.
var People = &Report{
	Name: "people", Summary: "The people list: logins, supervisors and their splits over time", Audience: Administrators,
	Parameters: slices.Concat([]Parameter{timezoneParameter}, peopleFilters[:2], orderParameters("person")),
	build: func(_ context.Context, q *request) string {
		return q.listing(q.shown("person", "cluster", "login", "supervisor", "split", "since", "until"),
			"FROM people AS r"+whereAll(q.matches("person", "r.person"), q.matches("supervisor", "r.supervisor")),
			"person", "login", "cluster", "since NULLS FIRST", "supervisor")
	},
}

// Unlisted is the usage of the logins that the people list gives to nobody.
var Unlisted = &Report{
	Name: "unlisted", Summary: "The logins that are not in the people list, with their usage", Audience: Scoped,
	Parameters: slices.Concat(periodParameters, orderParameters("cluster, then user"), columnFilters),
	build: func(ctx context.Context, q *request) string {
		q.settlePeriod(ctx)
		q.values.Set("person", FilterUnknown)
		keys := []string{"cluster", "user"}
		t := newTotals(q, keys, slices.Clone(usualTotals))
		return t.sql() + q.orderBy(slices.Concat(keys, t.columns), keys)
	},
}
