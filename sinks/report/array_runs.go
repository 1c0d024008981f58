package report

import (
	"context"
	"slices"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
)

// Outcomes are the values of the column `outcome`.
var Outcomes = []string{"completed", "failed", "timed_out", "cancelled", "running", "pending", "lost", "resized"}

const outcomeOfRun = "multiIf(@lost, 'lost', NOT @is_last, 'resized', " + outcomeOfTask + ")"

var (
	arrayRunFacts = jobColumns.Pick("task_id", "range_tasks", "job_id", "attempt", "user", "state", "exit_code",
		"signal", "submit_time", "start_time", "elapsed", "nodes", "cpus", "gpus", "gpu_model", "cpu_hours",
		"gpu_hours", "rgu_hours", "command")
	outcomeColumn = column("outcome", columns.Text, "`lost` if its task ran again, `resized` if it went on as "+
		"another run, and otherwise the column of `arrays` in which its task counts.", outcomeOfRun)
)

// ArrayRuns lists the runs behind Arrays.
var ArrayRuns = register(&Report{
	Name: "array-runs", Under: "arrays runs", Audience: Scoped,
	Summary:  "The runs of arrays and chains, each with its task and its outcome",
	Examples: []string{"arrays runs --from 7d --outcome failed,timed_out"},
	Parameters: slices.Concat(periodParameters, []Parameter{
		arrayParameter, {Name: "outcome", Type: TypeList, Help: "only the runs that ended so", Choices: Outcomes},
	}, orderParameters("array, task and time"), runFilters),
	Columns: slices.Concat(arrayKeys, arrayRunFacts, columns.Set{outcomeColumn}),
	build: func(ctx context.Context, q *request) query.Clauses {
		runs := q.runsInArrays(ctx)
		if outcomes := q.list("outcome"); outcomes != nil {
			runs = runs.Where(outcomeOfRun + " IN " + q.frame.BindList(outcomes))
		}
		facts := slices.Clone(arrayRunFacts)
		for i, c := range facts {
			facts[i].SQL = q.jobValue(c.Name)
		}
		l := q.layout(slices.Concat(arrayKeys, facts, columns.Set{outcomeColumn}), nil, []string{
			"cluster", "array_job_id", "task_id", "job_id", "outcome", "state", "exit_code", "signal", "start_time",
			"elapsed", "cpu_hours", "gpu_hours", "rgu_hours",
		})
		order := []string{"cluster", "array_job_id", "task_id", "submit_time", "start_time", "job_id", "attempt"}
		return l.over(runs.Select(query.Selection{Columns: l.selected(order...)}).Nested(), order...)
	},
})
