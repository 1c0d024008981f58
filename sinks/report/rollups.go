package report

import (
	"context"
	"maps"
	"slices"

	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// buildQuery sets the question's query and, if the ledger has rollups, the way to a quicker one.
func (q *request) buildQuery(ctx context.Context) {
	unbuilt := q.clone()
	q.Query = q.frame.Query(q.report.build(ctx, q))
	if q.frame.CanUseSlices() {
		q.withRollups = unbuilt.planWithRollups
	}
}

// clone returns a copy of a request that has not been built, with a frame of its own.
func (q *request) clone() *request {
	copied := *q
	copied.values, copied.Notes, copied.frame = maps.Clone(q.values), slices.Clone(q.Notes), query.NewFrame(q.Zone)
	return &copied
}

// planWithRollups builds the request's query such that it reads rollups where they are exact. That query holds
// only for the ledger as it is now, so it is never shown, and Question.Query stays one that users can keep.
func (q *request) planWithRollups(ctx context.Context) (query.Query, error) {
	again := q.clone()
	again.forOneAnswer = true
	again.frame.UseSlices(selectFacts[query.Slice](ctx, again, query.AllSlices), func() []query.PeopleChange {
		return selectFacts[query.PeopleChange](ctx, again, query.PeopleChanges)
	})
	quick := again.frame.Query(again.report.build(ctx, again))
	return quick, again.err
}

// answerWithRollups falls back on the runs if a rollup is replaced before it is read. The rollups are summed before
// any row is sent, so that failure comes first or not at all.
func (r *Reader) answerWithRollups(ctx context.Context, question *Question) (*table.Table, error) {
	quick, err := question.withRollups(ctx)
	if err != nil {
		return nil, err
	}
	result, err := r.Table(ctx, quick)
	if query.IsOutdated(err) {
		return r.Table(ctx, question.Query)
	}
	if err != nil {
		return nil, err
	}
	return &table.Table{Columns: result.Columns, Rows: func(yield func([]table.Cell, error) bool) {
		var outdated bool
		for cells, err := range result.Rows {
			if outdated = query.IsOutdated(err); !outdated && !yield(cells, err) {
				return
			}
		}
		if !outdated {
			return
		}
		if live, err := r.Table(ctx, question.Query); err != nil {
			yield(nil, err)
		} else {
			live.Rows(yield)
		}
	}}, nil
}
