package query

import (
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
)

// InArrays returns the runs that belong to an array or to a chain of resubmissions, with four more columns:
//
//   - @family is the array, or the first job of the chain;
//   - @is_last says that no later run of its task is in the period;
//   - @lost says that its task ran again, and @redone that it follows a lost run. A resize is neither.
//
// The conditions must hold for all the runs of a task or for none. They may use @family.
func (r Runs) InArrays(conditions ...string) Runs {
	members := func(r Runs) Runs {
		r.joins = append(slices.Clone(r.joins),
			Join{"GLOBAL LEFT", "chains AS c", "c.job_id = r.job_id AND c.cluster = r.cluster"})
		return r.define("family", "if(r.array_id != 0, r.array_id, c.first_job_id)").
			// The user tells apart arrays whose ids wrapped round.
			define("task_key", "cityHash64(@family, r.task, cityHash64(r.cluster), cityHash64(r.user))").
			// Of the runs that share a submit time, attempt 0 is the last.
			define("turn", "bitShiftLeft(toUInt64(r.submit_time), 32) + "+
				"if("+schemas.TraitTasksAreJobs.SQL("r")+", toUInt32(r.key_id), toUInt32(r.attempt - 1))").
			Where("(r.array_id != 0 OR "+schemas.TraitTasksAreJobs.SQL("r")+")", "@family != 0").Where(conditions...)
	}
	// A run is judged beside all its task's runs that the viewer may see, so only two filters can apply here.
	values := map[string][]string{"cluster": r.filters.Values["cluster"], "user": r.filters.Values["user"]}
	tasks := members(r.frame.Runs(r.viewer, Filters{Values: values})).Select(Selection{
		Columns: []string{
			"@task_key AS task_key", "count() AS runs", "max(@turn) AS last_turn",
			"minIf(@turn, r.state != 'RESIZING' AND r.start_time != 0) AS first_turn",
		},
		GroupBy: groupByAll,
	})
	repeated := Clauses{Columns: []string{"*"}, From: tasks.Nested(), Where: []string{"runs > 1"}}
	r = members(r)
	r.joins = append(r.joins, Join{"GLOBAL LEFT", repeated.As("again"), "again.task_key = @task_key"})
	return r.define("is_last", "@turn >= again.last_turn").
		define("lost", "NOT @is_last AND r.state != 'RESIZING'").
		define("redone", "again.first_turn != 0 AND @turn > again.first_turn")
}
