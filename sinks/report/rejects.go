package report

import (
	"context"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
)

// Rejects lists the records that could not be read. They may be anybody's.
var Rejects = register(&Report{
	Name: "rejects", Summary: "The records that could not be read, the latest first", Audience: Administrators,
	Examples:   []string{"rejects --limit 20"},
	Parameters: listParameters("the latest first", clusterParameter),
	Columns: columns.Set{
		column("received", columns.Time, "When the stream stored the record."),
		clusterColumn,
		column("source", columns.Text, "The file or command that it came from."),
		column("line", columns.ID, "Its line there."),
		column("reason", columns.Text, "Why it could not be read."),
		column("record", columns.Text, "The record itself."),
	},
	build: func(_ context.Context, q *request) query.Clauses {
		return q.listView("rejects", "received DESC", "cluster", "source", "line")
	},
})
