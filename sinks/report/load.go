package report

import (
	"context"
	"fmt"
	"slices"
)

// Load gives what was in use and what was queued, as means over each period.
var Load = &Report{
	Name: "load", Summary: "Jobs, CPUs and GPUs in use and queued over time", Audience: Scoped,
	Parameters: slices.Concat(periodParameters, []Parameter{byParameter(dimensions, ""), everyParameter},
		orderParameters("period, then the dimensions"), runFilters),
	build: func(ctx context.Context, q *request) string {
		q.settlePeriod(ctx)
		q.notePartial(ctx)
		by := q.list("by")
		running := []column{
			{"running_jobs", "1"}, {"mean_cpus", "ifNull(r.cpus, 0)"}, {"mean_gpus", "ifNull(r.gpus, 0)"}, {"mean_rgu", "ifNull(r.rgu, 0)"},
			{"mean_unknown_gpus", "r.unknown_gpus"}, {"mean_uncounted_jobs", "isNull(r.gpus)"},
		}
		queued := []column{{"queued_jobs", "1"}, queuedCPUs, {"queued_gpus", "coalesce(r.requested_gpus, r.gpus, 0)"}}
		columns := []column{{"period", "p.period"}}
		for _, name := range by {
			columns = append(columns, column{name, "by_" + name})
		}
		for _, level := range slices.Concat(running, queued) {
			columns = append(columns, column{level.name, meanOf(level.name)})
		}
		unlessUnknown(columns, "mean_gpus", "mean_uncounted_jobs")
		unlessUnknown(columns, "mean_rgu", "mean_uncounted_jobs + mean_unknown_gpus")
		return q.listing(columns, q.levels(by, running, queued)+"\nGROUP BY ALL", append([]string{"period"}, by...)...)
	},
}

// queuedCPUs takes what a run then held, where the record has no request.
var queuedCPUs = column{"queued_cpus", "coalesce(r.requested_cpus, r.cpus, 0)"}

// levels returns a FROM clause with the sums over time of some rates of running
// and of queued runs, for each period p. spreadSum and meanOf read them.
func (q *request) levels(by []string, running, queued []column) string {
	split := q.splitsRuns(by)
	sums := func(view string, own []column) string {
		list, _ := dimensionKeys(by)
		list = append(list, pieceKeys...)
		for _, level := range slices.Concat(running, queued) {
			sum := "0."
			if slices.Contains(own, level) {
				sum = sumOverTime(level.value, split)
			}
			list = append(list, sum+" AS sum_"+level.name)
		}
		return selectList(list) + q.runs(selection{view: q.byPeriod(view), by: by, split: split}) + "\nGROUP BY ALL"
	}
	pieces := sums("run_pieces", running)
	if queued != nil {
		pieces += "\nUNION ALL\n" + sums("queue_pieces", queued)
	}
	return q.spread(pieces)
}

func meanOf(level string) string { return spreadSum("sum_"+level) + " / any(p.period_seconds)" }

// unlessUnknown makes a column NULL where it is 0 only because something is lacking.
func unlessUnknown(columns []column, name, lacking string) {
	i := slices.IndexFunc(columns, func(c column) bool { return c.name == name })
	columns[i].value = nullIfOnlyUnknown(columns[i].value, lacking)
}

func nullIfOnlyUnknown(total, lacking string) string {
	return fmt.Sprintf("if(%s = 0 AND %s > 0, NULL, %[1]s)", total, lacking)
}
