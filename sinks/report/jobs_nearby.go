package report

import (
	"context"
	"fmt"

	"github.com/sluice-hpc/sluice/sinks/query"
)

// nearbySeconds is how far from an end of the period the first page of runs is looked for.
const nearbySeconds = 10 * 86400

// nearbyPage looks for a page of runs in order of submission near the end of the period at which that order starts.
// If the page is there, it returns a condition that spares reading the rest of the period, and otherwise "".
func (q *request) nearbyPage(ctx context.Context, chosen query.Runs, order jobOrder, rows uint64) string {
	// The condition holds only for the ledger as it is now, so it has no place in the SQL that users keep.
	if !q.forOneAnswer || order.column != "submit_time" || q.To.Unix()-q.From.Unix() < 3*nearbySeconds {
		return ""
	}
	bound, edge, farthest := "r.submit_time <= %d", q.From.Unix()+nearbySeconds, "max"
	if order.descending {
		bound, edge, farthest = "r.submit_time >= %d", q.To.Unix()-nearbySeconds, "min"
	}
	page := chosen.Where(fmt.Sprintf(bound, edge)).Select(query.Selection{
		Columns: []string{"r.submit_time AS submitted"}, OrderBy: []string{"submitted" + direction(order.descending)},
		Limit: rows,
	})
	found := selectOne[struct {
		Rows     uint64 `ch:"found"`
		Farthest uint32 `ch:"farthest"`
	}](ctx, q, q.frame.Query(query.Clauses{
		Columns: []string{"count() AS found", "toUInt32(" + farthest + "(submitted)) AS farthest"}, From: page.Nested(),
	}))
	if found.Rows < rows {
		return ""
	}
	return fmt.Sprintf(bound, found.Farthest)
}
