package report

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
)

var (
	waitDimensions = slices.Concat(columns.Dimensions, columns.Run.Pick("size", "reason"))
	waitColumns    = columns.Set{
		column("jobs", columns.Count, "Runs that started. A run counts for each of its supervisors.", "count()"),
		waitPercentile(1, "wait_p50", "The median wait, from eligible to start."),
		waitPercentile(2, "wait_p90", "The wait within which 90% started."),
		waitPercentile(3, "wait_p99", "The wait within which 99% started."),
		column("wait_max", columns.Seconds, "The longest wait.", "max(@wait)"),
		column("mean_held", columns.Seconds, "The mean time from submission to eligible: dependencies and holds.",
			"avg(@held)"),
		column("backfilled_share", columns.Share,
			"The part of the runs that backfill started; NULL without sacct's Flags.", "avg(@known_backfilled)"),
		column("time_used_share", columns.Share, "The part of their time limits that ended runs used.",
			"sum(@elapsed * (r.ended AND r.time_limit > 0)) / nullIf(sum(r.time_limit * r.ended), 0)"),
	}
	// lostStates are the ends by which a run's usage is lost, under the names of their columns.
	lostStates = []struct{ cause, state string }{
		{"timeout", "TIMEOUT"}, {"preempted", "PREEMPTED"}, {"node_fail", "NODE_FAIL"},
	}
	lostUnits = []string{"gpu_hours", "rgu_hours", "cpu_hours"}
)

// Waits says how long the runs that started in a period had waited, and what came of them.
var Waits = register(&Report{
	Name: "waits", Summary: "Percentiles of the wait, backfill, time used and usage lost", Audience: Scoped,
	Help: "Waits covers the runs that started in the period. Times are in seconds: the wait runs from eligible to\n" +
		"start, and mean_held from submission to eligible. For the depth of the queue over time, see sluice queue.",
	Examples: []string{"waits --from 30d", "waits --from 30d --by reason --priority"},
	Parameters: slices.Concat(periodParameters, []Parameter{
		byParameter(waitDimensions, "cluster,partition,gpu_model,size"), everyParameter(""),
		{Name: "lost", Help: "the hours in which lost usage counts", Choices: lostUnits, Default: "gpu_hours"},
		switchParameter("priority", "add the mean terms of priority that sprio last showed"),
	}, orderParameters("period, then the dimensions"), runFilters),
	Columns: slices.Concat(plain(columns.Set{periodColumn}, waitDimensions), waitColumns, lostColumns(lostUnits...),
		columns.Set{unknownLost("gpu_hours")}, priorityMeans()),
	build: buildWaits,
})

func waitPercentile(n int, name, help string) columns.Column {
	return column(name, columns.Seconds, help,
		fmt.Sprintf("if(count(@wait) = 0, NULL, quantilesExactInclusive(0.5, 0.9, 0.99)(@wait)[%d])", n))
}

func lostColumns(units ...string) (lost columns.Set) {
	for _, unit := range units {
		for _, end := range lostStates {
			lost = append(lost, column(end.cause+"_"+unit, columns.Hours,
				"All the `"+unit+"` of the runs that ended as `"+end.state+"`.",
				query.WholeRuns(unit, "r.state = "+query.Quote(end.state))).Leaving("unknown_lost_jobs"))
		}
	}
	return lost
}

// unknownLost counts the lost runs for which any of some measures is unknown.
func unknownLost(units ...string) columns.Column {
	rates := query.JoinEach(units, func(unit string) string { return "isNull(" + measures(unit)[0].SQL + ")" })
	states := make([]string, len(lostStates))
	for i, end := range lostStates {
		states[i] = end.state
	}
	return column("unknown_lost_jobs", columns.Count, "Runs that were lost so, and whose hours are unknown.",
		fmt.Sprintf("countIf(has([%s], 1) AND r.state IN (%s))", rates, query.JoinEach(states, query.Quote)))
}

func priorityMeans() (means columns.Set) {
	for _, term := range columns.Priorities {
		means = append(means, column(term.Name, term.Unit, term.Help+" The mean of the runs, as last seen.",
			"avg(@"+term.Name+")"))
	}
	return means
}

func buildWaits(ctx context.Context, q *request) query.Clauses {
	q.readPeriod(ctx)
	by := q.list("by")
	keys := append([]string{"period"}, by...)
	usual := slices.Concat(waitColumns, lostColumns(q.text("lost")), columns.Set{unknownLost()})
	if q.on("priority") {
		usual = append(usual, priorityMeans()...)
	}
	l := q.layout(q.without(waitDimensions, by), keys, usual.Names())

	units := slices.DeleteFunc(slices.Clone(lostUnits), func(unit string) bool {
		return unit != q.text("lost") && !slices.ContainsFunc(lostColumns(unit), func(c columns.Column) bool {
			return slices.Contains(l.shown, c.Name)
		})
	})
	computed := columns.Set{unknownLost(units...), column("period", columns.Time, "", "@start_period")}
	for _, name := range by {
		computed = append(computed, column(name, columns.Text, "", "@"+name))
	}
	l.available = append(computed, l.available...)
	selected, order := l.selected(), slices.Clone(keys)
	if i := slices.Index(order, "size"); i >= 0 {
		selected, order[i] = append(selected, "min(@size_class) AS size_class"), "size_class"
	}
	rows := q.runs().Select(query.Selection{During: query.Started, By: by, Columns: selected, GroupBy: []string{"ALL"}})
	return l.over(rows.Nested(), order...)
}
