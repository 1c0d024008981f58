package report

import (
	"context"
	"slices"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
)

// Queue gives what was in use and what was queued, as means over each period.
var Queue = register(&Report{
	Name: "queue", Aliases: []string{"load"}, Summary: "Jobs, CPUs and GPUs in use and queued over time", Audience: Scoped,
	Help: "Each figure is a mean over the covered time of its period. A job is queued from when it is eligible until\n" +
		"it starts or is cancelled. Queued CPUs and GPUs are those that it asked for, under the model that it asked for.",
	Examples: []string{"queue --from 7d --every hour --by partition", "queue --from 30d --by gpu_model"},
	Parameters: slices.Concat(periodParameters, []Parameter{byParameter(columns.Dimensions, ""), everyParameter("")},
		orderParameters("period, then the dimensions"), runFilters),
	Columns: plain(columns.Set{periodColumn}, columns.Dimensions, measures(
		"running_jobs", "mean_cpus", "mean_gpus", "mean_rgu", "queued_jobs", "queued_cpus", "queued_gpus", "queued_rgu")),
	build: func(ctx context.Context, q *request) query.Clauses {
		q.readPeriod(ctx)
		return q.listTotals(q.runs().PerModel(), query.Totals{By: q.list("by")}, []string{
			"running_jobs", "mean_cpus", "mean_gpus", "mean_rgu", "mean_unknown_gpus", "mean_uncounted_jobs",
			"queued_jobs", "queued_cpus", "queued_gpus",
		})
	},
})

// measures returns the columns of some measures, and then of all that they leave out.
func measures(names ...string) columns.Set {
	all := columns.MeasuresWhere(func(columns.Measure) bool { return true })
	for _, c := range all.Pick(names...) {
		names = appendNew(slices.Clone(names), c.LeftOut...)
	}
	return all.Pick(names...)
}
