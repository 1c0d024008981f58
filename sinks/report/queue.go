package report

import (
	"context"
	"slices"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
)

// Queue gives what was in use and what was queued, as means over each period.
var Queue = register(&Report{
	Name: "queue", Aliases: []string{"load"}, Summary: "Jobs, CPUs and GPUs in use and queued over time",
	Audience: Scoped,
	Help: "Each figure is a mean over the covered time of its period. A job is queued from when it is eligible\n" +
		"until it starts or is cancelled, with the CPUs, the GPUs and the GPU model that it asked for.",
	Examples: []string{"queue --from 7d --every hour --by partition", "queue --from 30d --by gpu_model"},
	Parameters: slices.Concat(periodParameters, []Parameter{byParameter(columns.Dimensions, ""), everyParameter("")},
		orderParameters("period, then the dimensions"), runFilters),
	Columns: plain(columns.Set{periodColumn}, columns.Dimensions, measures(
		"running_jobs", "mean_cpus", "mean_gpus", "mean_rgu", "queued_jobs", "queued_cpus", "queued_gpus",
		"queued_rgu")),
	build: func(ctx context.Context, q *request) query.Clauses {
		q.readPeriod(ctx)
		return q.listTotals(q.runs().PerModel(), query.Totals{By: q.list("by")}, []string{
			"running_jobs", "mean_cpus", "mean_gpus", "mean_rgu", "mean_unknown_gpus", "mean_uncounted_jobs",
			"queued_jobs", "queued_cpus", "queued_gpus",
		})
	},
})
