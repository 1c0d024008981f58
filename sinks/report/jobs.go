package report

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
)

// jobColumns are those of a run, and each measure of hours for that run alone.
var jobColumns = func() columns.Set {
	all := plain(columns.Job, columns.People, columns.Measurements)
	for _, c := range hoursMeasures {
		if _, found := all.Find(c.Name); !found {
			all = append(all, column(c.Name, c.Unit, c.Help))
		}
	}
	return append(all, column("cursor", columns.Text, "The row's place in the order, for `--after`."))
}()

var usualJobColumns = []string{
	"cluster", "job_id", "name", "user", "account", "partition", "state", "submit_time", "start_time", "end_time",
	"elapsed", "cpus", "gpus", "gpu_model", "rgu", "billed_rgu", "gpu_hours", "rgu_hours", "notes",
}

// Jobs lists runs: the job series.
var Jobs = register(&Report{
	Name: "jobs", Summary: "The runs that waited or ran in a period", Audience: Scoped,
	Help: "Jobs prints one row for each run, so a requeued job has several. Hours are those of the whole run,\n" +
		"unless --clip cuts it to the period. With --supervisor, they are that supervisor's part.",
	Examples: []string{
		"jobs --from 7d --user ada --sort -rgu_hours --limit 20",
		"jobs --from 2025-03-01 --to 2025-04-01 --clip --fields job_id,person,rgu_hours --output csv",
	},
	Parameters: slices.Concat(periodParameters,
		bundleParameters(jobColumns, "waste", "efficiency", "energy", "overbilling", "requested"),
		[]Parameter{
			switchParameter("clip", "count only the part of each run that lies in the period"),
			switchParameter("ran", "only the runs that ran in the period: those that usage counts"),
			filterOn("job", "these jobs: 4711, 4700_11 for a task of an array, or 4711+1 for a component"),
			filterOn("array", "the tasks of these arrays"),
			{Name: "name", Help: "only jobs whose name holds this text, in any case"},
			{
				Name: "note", Type: TypeList, Help: "only runs with one of these reason codes",
				Choices: columns.NoteCodes(),
			},
			{Name: "after", Help: "go on after the row whose cursor column has this value"},
		}, orderParameters("submit_time"), runFilters),
	Columns: jobColumns,
	build:   buildJobs,
})

const runKey = "(r.cluster, r.submit_time, r.key_id, r.key_task, r.attempt)"

func buildJobs(ctx context.Context, q *request) query.Clauses {
	q.readPeriod(ctx, q.idIn("array", "r.array_id"))
	usual := q.withWaste(usualJobColumns)
	if q.values.Has("supervisor") {
		usual = append(slices.Clone(usual), "split")
	}
	order := q.jobOrder()
	rows := query.Selection{OrderBy: order.clause(), Limit: q.count("limit")}
	for _, c := range jobColumns.Pick(q.chosenFields(usual)...) {
		value := q.jobValue(c.Name)
		if c.Name == "cursor" {
			value = order.cursor()
		} else if c.Unit == columns.Time {
			value = q.frame.Local(value)
		}
		rows.Columns = append(rows.Columns, query.Named(value, c.Name))
	}
	chosen := q.runs().Where(append(q.jobConditions(), order.after(q))...)
	const largestPage = 10_000
	if rows.Limit == 0 || rows.Limit > largestPage || q.values.Has("job") {
		return chosen.Select(rows)
	}
	if nearby := q.nearbyPage(ctx, chosen, order, rows.Limit); nearby != "" {
		return chosen.Where(nearby).Select(rows)
	}
	// Finding the page first spares reading every column of every run.
	page := chosen.Select(query.Selection{
		Columns: []string{runKey + " AS run"}, OrderBy: rows.OrderBy, Limit: rows.Limit,
	})
	keys := q.frame.Define("page", query.Clauses{Columns: []string{"groupArray(run)"}, From: page.Nested()}.Nested())
	return q.runs().Where(runKey + " GLOBAL IN (SELECT arrayJoin(" + keys + "))").Select(rows)
}

// jobValue returns the SQL of a column.
func (q *request) jobValue(name string) string {
	if m, found := hoursMeasures.Find(name); found {
		return fmt.Sprintf("(%s) * toFloat64(%s) * @split / 3600", m.SQL, q.jobValue("elapsed"))
	}
	if _, found := columns.Clipped.Find("clipped_" + name); found && q.on("clip") {
		return "@clipped_" + name
	}
	return "@" + name
}

func (q *request) jobConditions() []string {
	where := []string{q.idIn("array", "r.array_id")}
	if q.on("ran") {
		where = append(where, "@ran")
	}
	where = append(where, q.namedJobs())
	if name := q.text("name"); name != "" {
		where = append(where, "positionCaseInsensitiveUTF8(@name, "+q.frame.Bind(name)+") > 0")
	}
	if notes := q.list("note"); notes != nil {
		where = append(where, "hasAny(@notes, "+q.frame.BindList(notes)+")")
	}
	return where
}

// namedJobs returns the condition of the filter `job`. It is empty without the filter.
func (q *request) namedJobs() string {
	var ids, tasks, either []string
	for _, text := range q.list("job") {
		job, err := schemas.ParseJobID(text)
		if q.check("job", err); job.Task == schemas.NoTask {
			ids = append(ids, strconv.FormatUint(job.ID, 10))
		} else {
			tasks = append(tasks, fmt.Sprintf("(%d, %d)", job.ID, job.Task))
		}
	}
	if ids != nil {
		either = append(either,
			fmt.Sprintf("r.job_id IN (%s) OR r.key_id IN (%[1]s) AND r.job_id = 0", strings.Join(ids, ", ")))
	}
	if tasks != nil {
		either = append(either, "(r.array_id, @task_id) IN ["+strings.Join(tasks, ", ")+"]")
	}
	if either == nil {
		return ""
	}
	return "(" + strings.Join(either, " OR ") + ")"
}
