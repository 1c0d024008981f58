package report

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/query"
)

// Lifetime is the time in which a cluster had runs submitted under a job's id, or under an array's.
// It counts everybody's runs. So it may bound a viewer's question, but must never be shown to them.
type Lifetime struct {
	Cluster string    `ch:"cluster"`
	From    time.Time `ch:"first"`
	To      time.Time `ch:"after_last"`
	// Tasks says that some of the runs are tasks of an array of that id.
	Tasks bool `ch:"tasks"`
	// OwnIDs says that tasks and resubmissions have ids of their own there, and so may lie outside this time.
	OwnIDs bool `ch:"own_ids"`
}

// Lifetimes finds an id in all of history, in order of cluster. It reads only what the indexes on the two kinds of
// id point to, and asks each apart because not every ClickHouse can combine them.
func (r *Reader) Lifetimes(ctx context.Context, id uint64) ([]Lifetime, error) {
	by := func(column string) query.Clauses {
		return query.Clauses{
			Columns: []string{"cluster", "submit_time", "array_id", "traits"},
			From:    "runs", Where: []string{fmt.Sprintf("%s = %d", column, id)},
		}
	}
	return query.Select[Lifetime](ctx, r.conn, query.Query{SQL: query.Clauses{
		Columns: []string{
			"CAST(r.cluster AS String) AS cluster", "min(r.submit_time) AS first",
			"max(r.submit_time) + 1 AS after_last", fmt.Sprintf("toBool(max(r.array_id = %d)) AS tasks", id),
			"toBool(max(" + schemas.TraitTasksAreJobs.SQL("r") + ")) AS own_ids",
		},
		From:    query.UnionAll(by("job_id"), by("key_id")) + " AS r",
		GroupBy: []string{"cluster"}, OrderBy: []string{"cluster"},
	}.String()})
}
