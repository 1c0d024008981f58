package report

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-hpc/sluice/sinks/query"
)

// Waits says how long the runs that started in a period had waited, and what came of them.
var Waits = &Report{
	Name: "waits", Summary: "Percentiles of the wait, backfill, time used and usage lost", Audience: Scoped,
	Parameters: slices.Concat(periodParameters, []Parameter{
		byParameter(slices.Concat(dimensions, []string{"size", "reason"}), "cluster,partition,gpu_model,size"), everyParameter,
		{Name: "lost", Help: "the hours in which lost usage counts", Choices: []string{"gpu_hours", "rgu_hours", "cpu_hours"}, Default: "gpu_hours"},
		{Name: "priority", Type: TypeSwitch, Help: "add the mean terms of priority that sprio last showed"},
	}, orderParameters("period, then the dimensions"), runFilters),
	build: buildWaits,
}

var lostTo = []struct{ cause, state string }{{"timeout", "TIMEOUT"}, {"preempted", "PREEMPTED"}, {"node_fail", "NODE_FAIL"}}

func buildWaits(ctx context.Context, q *request) string {
	q.settlePeriod(ctx)
	by := q.list("by")
	s := selection{view: q.byPeriod("waits"), by: by, split: slices.Contains(by, "supervisor")}
	columns, keys := q.shown("period"), []string{"period"}
	for _, name := range by {
		if columns, keys = append(columns, column{name, dimension(name)}), append(keys, name); name == "size" {
			keys[len(keys)-1] = "min(r.size_class)"
		}
	}
	percentiles := "quantilesExactInclusive(0.5, 0.9, 0.99)(r.wait)"
	columns = append(columns, column{"jobs", "count()"},
		column{"wait_p50", percentiles + "[1]"}, column{"wait_p90", percentiles + "[2]"}, column{"wait_p99", percentiles + "[3]"},
		column{"wait_max", "max(r.wait)"}, column{"mean_held", "avg(r.held)"}, column{"backfilled_share", "avg(r.backfilled)"},
		column{"time_used_share", "sum(r.elapsed * (r.ended AND r.time_limit > 0)) / nullIf(sum(r.time_limit * r.ended), 0)"})
	unit, _ := findMeasure(q.text("lost"))
	amount := unit.rate + " * r.elapsed"
	if s.split {
		amount += " * split"
	}
	for _, lost := range lostTo {
		total := fmt.Sprintf("ifNull(sumIf(%s, r.state = '%s'), 0) / 3600", amount, lost.state)
		lacking := fmt.Sprintf("countIf(%s IS NULL AND r.state = '%s')", unit.rate, lost.state)
		columns = append(columns, column{lost.cause + "_" + unit.name, nullIfOnlyUnknown(total, lacking)})
	}
	columns = append(columns, column{"unknown_lost_jobs", fmt.Sprintf("countIf(%s IS NULL AND r.state IN (%s))", unit.rate,
		query.JoinEach(lostTo, func(lost struct{ cause, state string }) string { return query.Quote(lost.state) }))})
	if q.on("priority") {
		s.join = "\nASOF LEFT JOIN priorities AS t ON t.cluster = r.cluster AND t.job_id = r.job_id AND t.at <= r.start_time"
		for _, term := range []string{"age", "fair_share", "partition", "qos", "total"} {
			columns = append(columns, column{"priority_" + term, "avgOrNullIf(t." + term + ", t.at >= r.submit_time)"})
		}
	}
	return q.listing(columns, q.runs(s)+"\nGROUP BY ALL", keys...)
}
