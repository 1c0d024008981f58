package report

import (
	"context"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
)

// History lists every change that a command has made to the ledger.
var History = register(&Report{
	Name: "history", Summary: "Every change to the ledger, oldest first", Audience: Administrators,
	Help:       "Each import, change of rates and load of a list has a number, by which undo takes it back.",
	Examples:   []string{"history", "history --sort -change --limit 5"},
	Parameters: listParameters("change", filterOn("cluster", "the changes that touch these clusters")),
	Columns: columns.Set{
		column("change", columns.ID, "The change's number."),
		column("at", columns.Time, "When it was made."),
		column("kind", columns.Text, "The command that made it."),
		column("cluster", columns.Text, "The clusters that it touches; NULL if none in particular."),
		column("source", columns.Text, "The files that it read, or the change that it takes back."),
		column("undone", columns.Flag, "Whether it is taken back."),
		column("login", columns.Text, "Who ran the command."),
	},
	build: func(_ context.Context, q *request) query.Clauses {
		result := q.layout(q.report.Columns, nil, q.report.Columns.Names()).over("history", "change")
		if clusters := q.wanted("cluster"); clusters != nil {
			result.Where = []string{q.frame.MatchAny("cluster", "splitByString(', ', ifNull(r.cluster, ''))", clusters)}
		}
		return result
	},
})
