package report

import (
	"context"
	"slices"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
)

// People lists who is behind each login, and who supervises them.
var People = register(&Report{
	Name: "people", Summary: "The people list: logins, supervisors and their splits over time",
	Audience:   Administrators,
	Parameters: listParameters("person", personParameter, supervisorParameter),
	Columns: columns.Set{
		column("person", columns.Text, "The person."),
		column("cluster", columns.Text, "The cluster; NULL for all on which the login has no rows of its own."),
		column("login", columns.Text, "Their login there."),
		column("supervisor", columns.Text, "One of their supervisors; NULL for the part that nobody takes."),
		column("split", columns.Share, "That supervisor's part."),
		sinceColumn, untilColumn,
		column("email", columns.Text, "Their address. The list's further columns follow it."),
	},
	listsAttributes: true,
	build: func(_ context.Context, q *request) query.Clauses {
		rows := query.Clauses{Columns: []string{"*"}, From: "people"}
		for _, a := range q.report.attributes {
			rows.Columns = append(rows.Columns, "nullIf(attributes["+q.frame.Bind(a.name)+"], '') AS "+a.column)
		}
		return q.listView(rows.Nested(), "person", "login", "cluster", "since NULLS FIRST", "supervisor")
	},
})

// Unlisted is the usage of the logins that the people list gives to nobody.
var Unlisted = register(&Report{
	Name: "unlisted", Summary: "The logins that are not in the people list, with their usage", Audience: Scoped,
	Examples:   []string{"unlisted --from 30d --sort -rgu_hours"},
	Parameters: slices.Concat(periodParameters, orderParameters("cluster, then user"), columnFilters),
	Columns:    plain(columns.Set{periodColumn}, columns.Dimensions.Pick("cluster", "user"), usageMeasures),
	build: func(ctx context.Context, q *request) query.Clauses {
		q.readPeriod(ctx)
		return q.listTotals(q.runs().Where("@person IS NULL"), query.Totals{By: []string{"cluster", "user"}},
			usualTotals)
	},
})
