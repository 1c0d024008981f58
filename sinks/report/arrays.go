package report

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
)

// outcomeOfTask is the SQL of the column in which a task counts, given its last run.
const outcomeOfTask = "multiIf(r.state = 'COMPLETED', 'completed', r.state = 'CANCELLED', 'cancelled', " +
	"r.state = 'TIMEOUT', 'timed_out', r.ended OR r.vanished, 'failed', r.start_time != 0, 'running', 'pending')"

var arrayParameter = filterOn("array", "these arrays, or the chains that start with these jobs")

var (
	arrayKeys = columns.Set{
		column("cluster", columns.Text, clusterColumn.Help, "@cluster"),
		column("array_job_id", columns.ID, "The array, or the first job of the chain.", "@family"),
	}
	taskColumns = columns.Set{
		column("task_id", columns.ID, "With `--tasks`: the task.", "nullIf(r.task, -1)"),
		column("state", columns.Text, "With `--tasks`: the state of its last run.", ofLastRun("r.state")),
		column("command", columns.Text, "With `--tasks`: the command of its last run.", ofLastRun("@command")),
	}
	arrayFacts = columns.Set{
		column("name", columns.Text, "The job's name.", "min(@name)"),
		column("user", columns.Text, "The login.", "@user"),
		column("account", columns.Text, "The account.", "min(@account)"),
		column("submit_time", columns.Time, "The first submission.", "min(@submit_time)"),
		column("end_time", columns.Time, "The last end; NULL while a run is open.",
			"if(min(r.ended OR r.vanished), max(@until), NULL)"),
		tasksThat("tasks", "Its tasks.", "true"),
		column("runs", columns.Count, "The runs that started.", "countIf(r.start_time != 0)"),
	}
	tasksByState = columns.Set{
		tasksWithOutcome("completed", "Tasks whose last run completed."),
		tasksWithOutcome("cancelled", "Tasks whose last run was cancelled."),
		tasksWithOutcome("timed_out", "Tasks whose last run reached its time limit."),
		tasksWithOutcome("failed", "Tasks whose last run ended in any other way, or vanished."),
		tasksWithOutcome("running", "Tasks that are running."),
		tasksWithOutcome("pending", "Tasks that are waiting."),
	}
	arrayUsage = slices.Concat(
		usageOfRuns("", "true", "all its runs"),
		usageOfRuns("lost_", "@lost", "the runs whose task ran again"),
		usageOfRuns("redone_", "@redone", "the runs that follow a lost one"),
		wholeRuns("unknown_gpu_hours", "uncounted_jobs", "uncounted_cpu_jobs"))
)

// Arrays gives one line for each array or chain of resubmissions, or for each of their tasks.
var Arrays = register(&Report{
	Name: "arrays", Summary: "Arrays and chains of resubmissions: tasks by state, usage, and usage lost and redone",
	Help: "A task has the state of its last run. The usage of its earlier runs is lost, and that of the runs\n" +
		"after the first is redone.",
	Examples: []string{"arrays --from 7d --user ada", "arrays --array 4700 --tasks"},
	Audience: Scoped,
	Parameters: slices.Concat(periodParameters, []Parameter{
		arrayParameter,
		switchParameter("tasks", "one row for each task, with its command"),
	}, orderParameters("submit_time"), runFilters),
	Columns: slices.Concat(arrayKeys, taskColumns, arrayFacts, tasksByState, arrayUsage),
	build:   buildArrays,
})

func ofLastRun(value string) string {
	return "argMax(" + value + ", (r.submit_time, r.key_id, toUInt32(r.attempt - 1)))"
}

func tasksThat(name, help, condition string) columns.Column {
	condition = "@is_last AND " + condition
	return column(name, columns.Count, help, "if(countIf("+condition+" AND "+columns.Noted(schemas.NoteTasksUnknown)+
		") > 0, NULL, sumIf(@tasks, "+condition+"))")
}

func tasksWithOutcome(outcome, help string) columns.Column {
	return tasksThat(outcome, help, outcomeOfTask+" = "+query.Quote(outcome))
}

// wholeRuns returns the columns of some measures over all of each run.
func wholeRuns(names ...string) columns.Set {
	totals := measures(names...)[:len(names)]
	for i, c := range totals {
		totals[i].SQL = query.WholeRuns(c.Name, "true")
	}
	return totals
}

func usageOfRuns(prefix, condition, which string) columns.Set {
	totals := columns.Set{
		column(prefix+"seconds", columns.Seconds, "The elapsed time of "+which+".", "sumIf(@elapsed, "+condition+")"),
	}
	for _, c := range wholeRuns("cpu_hours", "gpu_hours", "rgu_hours") {
		total := column(prefix+c.Name, c.Unit, "Their `"+c.Name+"`.", query.WholeRuns(c.Name, condition))
		totals = append(totals, total.Leaving(c.LeftOut...))
	}
	return totals
}

// runsInArrays reads the period, and returns the runs of the chosen arrays and chains.
func (q *request) runsInArrays(ctx context.Context) query.Runs {
	var sought string
	if q.values.Has("array") { // a chain's later jobs do not name its first
		sought = fmt.Sprintf("(%s OR %s OR r.resubmit_of != 0)", q.idIn("array", "r.array_id"),
			q.idIn("array", "r.key_id"))
	}
	q.readPeriod(ctx, sought)
	return q.runs().InArrays(q.idIn("array", "@family"))
}

func buildArrays(ctx context.Context, q *request) query.Clauses {
	runs := q.runsInArrays(ctx)
	available, order := slices.Concat(arrayKeys, arrayFacts, tasksByState, arrayUsage),
		[]string{"submit_time", "cluster", "array_job_id", "user"}
	usual := available
	isOfTasks := func(name string) bool { return slices.Contains(taskColumns.Names(), name) }
	if q.on("tasks") || slices.ContainsFunc(q.list("fields"), isOfTasks) {
		available, order = q.report.Columns, []string{"cluster", "array_job_id", "user", "task_id"}
		usual = slices.Concat(arrayKeys, taskColumns, arrayFacts, arrayUsage)
	}
	l := q.layout(available, nil, usual.Names())
	rows := runs.Select(query.Selection{Columns: l.selected(order...), GroupBy: []string{"ALL"}})
	return l.over(rows.Nested(), order...)
}
