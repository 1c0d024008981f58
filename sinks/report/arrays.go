package report

import (
	"context"
	"fmt"
	"slices"
)

// Arrays gives one line for each array or chain of resubmissions, or for each of their tasks.
var Arrays = &Report{
	Name: "arrays", Summary: "Arrays and chains of resubmissions: tasks by state, usage, and usage lost and redone", Audience: Scoped,
	Parameters: slices.Concat(periodParameters, []Parameter{
		filterOn("array", "these arrays, or the chains that start with these jobs"),
		{Name: "tasks", Type: TypeSwitch, Help: "one row for each task, with its command"},
	}, orderParameters("submit_time"), runFilters),
	build: buildArrays,
}

func buildArrays(ctx context.Context, q *request) string {
	sought := "true"
	if q.values.Has("array") { // a chain's later jobs do not name its first
		sought = fmt.Sprintf("(%s OR %s OR r.resubmit_of != 0)", q.idIn("array", "r.array_id"), q.idIn("array", "r.key_id"))
	}
	q.settlePeriod(ctx, sought)
	columns := []column{{"cluster", "r.cluster"}, {"array_job_id", "r.family"}}
	groups, keys := "r.family, r.cluster, r.user", []string{"submit_time", "cluster", "array_job_id", "user"}
	ofLast := func(value string) string { return "argMax(" + value + ", (r.submit_time, r.key_id, r.attempt))" }
	if q.on("tasks") {
		columns = append(columns, column{"task_id", "nullIf(r.task, -1)"}, column{"state", ofLast("r.state")}, column{"command", ofLast("r.command")})
		groups, keys = groups+", r.task", []string{"cluster", "array_job_id", "user", "task_id"}
	}
	tasks := func(condition string) string { return "sumIf(greatest(r.range_tasks, 1), r.is_last" + condition + ")" }
	columns = append(columns, column{"name", "min(r.name)"}, column{"user", "r.user"}, column{"account", "min(r.account)"},
		column{"submit_time", q.local("min(r.submit_time)")}, column{"end_time", q.local("if(min(r.ended), max(r.until), NULL)")},
		column{"tasks", tasks("")}, column{"runs", "countIf(r.start_time != 0)"})
	if !q.on("tasks") {
		columns = append(columns,
			column{"completed", tasks(" AND r.state = 'COMPLETED'")}, column{"cancelled", tasks(" AND r.state = 'CANCELLED'")},
			column{"timed_out", tasks(" AND r.state = 'TIMEOUT'")}, column{"failed", "toUInt64(tasks - completed - cancelled - timed_out - running - pending)"},
			column{"running", tasks(" AND NOT r.ended AND r.start_time != 0 AND r.state NOT IN ('COMPLETED', 'CANCELLED', 'TIMEOUT')")},
			column{"pending", tasks(" AND NOT r.ended AND r.start_time = 0 AND r.state NOT IN ('COMPLETED', 'CANCELLED', 'TIMEOUT')")})
	}
	for _, part := range []column{{"", ""}, {"lost_", " * r.lost"}, {"redone_", " * r.redone"}} {
		columns = append(columns, column{part.name + "seconds", "sum(r.elapsed" + part.value + ")"})
		for _, name := range []string{"cpu_hours", "gpu_hours", "rgu_hours"} {
			m, _ := findMeasure(name)
			total := fmt.Sprintf("sum(ifNull(%s, 0) * r.elapsed%s) / 3600", m.rate, part.value)
			columns = append(columns, column{part.name + name, nullIfOnlyUnknown(total, fmt.Sprintf("sum(isNull(%s)%s)", m.rate, part.value))})
		}
	}
	columns = append(columns, column{"unknown_gpu_hours", "sum(r.unknown_gpus * r.elapsed) / 3600"}, column{uncountedJobs, "countIf(r.gpus IS NULL)"})
	from := q.runs(selection{view: q.between("array_runs"), where: []string{q.idIn("array", "r.family")}})
	return q.listing(columns, from+"\nGROUP BY "+groups, keys...)
}
