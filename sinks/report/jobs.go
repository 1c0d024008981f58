package report

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/query"
)

// The columns of the job series, by how they sort.
var (
	jobTexts = []string{
		"cluster", "name", "user", "group", "account", "partition", "qos", "state", "reason", "nodes", "gpu_type", "gpu_model",
		"billed_by", "allocated_tres", "requested_tres", "comment", "work_dir", "command", "person",
	}
	jobTimes = []string{"submit_time", "eligible_time", "start_time", "end_time"}
	// jobMeasurements come from monitoring.
	jobMeasurements = []string{
		"gpu_utilization", "peak_gpu_utilization", "sm_occupancy", "peak_sm_occupancy", "gpu_memory", "peak_gpu_memory",
		"gpu_power", "peak_gpu_power", "cpu_utilization", "peak_cpu_utilization", "memory_bytes", "peak_memory_bytes",
	}
	jobNumbers = slices.Concat([]string{
		"job_id", "array_job_id", "task_id", "range_tasks", "het_job_id", "resubmit_of", "attempt", "exit_code", "signal",
		"elapsed", "suspended", "time_limit", "wait", "backfilled", "priority", "node_count", "cpus", "mem_mib", "billing", "expected_billing",
		"requested_cpus", "requested_gpus", "gpus", "rgu", "billed_gpus", "billed_rgu", "overbilled_gpus", "overbilled_rgu", "cpu_seconds", "scaling",
	}, measureNames(), jobMeasurements)
	jobSortable = slices.Concat(jobTexts, jobTimes, jobNumbers)
)

// Jobs lists runs: the job series.
var Jobs = &Report{
	Name: "jobs", Summary: "The runs that waited or ran in a period", Audience: Scoped,
	Parameters: slices.Concat(periodParameters,
		columnParameters(slices.Concat(jobSortable, []string{"supervisors", "splits", "notes", "cursor", "waste", "overbilling", "requested"}),
			"waste, overbilling and requested"),
		[]Parameter{
			{Name: "clip", Type: TypeSwitch, Help: "count only the part of each run that lies in the period"},
			{Name: "ran", Type: TypeSwitch, Help: "only the runs that ran in the period: those that usage counts"},
			filterOn("job", "these jobs: 4711, or 4700_11 for a task of an array"),
			filterOn("array", "the tasks of these arrays"),
			{Name: "name", Help: "only jobs whose name holds this text, in any case"},
			{Name: "note", Type: TypeList, Help: "only runs with one of these reason codes", Choices: noteCodes()},
			{Name: "after", Help: "go on after the row whose cursor column has this value"},
		}, orderParameters("submit_time"), runFilters),
	build: buildJobs,
}

func buildJobs(ctx context.Context, q *request) string {
	q.settlePeriod(ctx, q.idIn("array", "r.array_id"))
	columns := q.columns(ctx, "cluster", "job_id", "name", "user", "account", "partition", "state", "submit_time", "start_time", "end_time",
		"elapsed", "cpus", "gpus", "gpu_model", "rgu", "billed_rgu", "gpu_hours", "rgu_hours", "notes")
	order := q.jobOrder()
	var list []string
	for _, name := range columns {
		value := q.jobColumn(name)
		if name == "cursor" {
			value = order.cursor()
		} else if slices.Contains(jobTimes, name) {
			value = q.local(value)
		}
		list = append(list, value+" AS "+identifier(name))
	}
	where := append(q.jobConditions(), order.after(q))
	const largestPage = 10_000
	with := ""
	if limit := q.count("limit"); limit > 0 && limit <= largestPage {
		// Finding the page first spares reading every column of every run. It is a
		// scalar, since a view loses its parameters in a subquery that goes to a shard.
		page := "SELECT (" + runKey + ") AS run\n" + q.runs(q.jobSelection([]string{order.column}, where)) + order.clause() + q.limit()
		with = "WITH " + nested("SELECT groupArray(run)\n"+fromQuery(page)) + " AS page\n"
		where = []string{"(" + runKey + ") GLOBAL IN (SELECT arrayJoin(page))"}
	}
	return with + selectList(list) + q.runs(q.jobSelection(append(columns, order.column), where)) + order.clause() + q.limit()
}

const runKey = "r.cluster, r.submit_time, r.key_id, r.key_task, r.attempt"

func (q *request) jobSelection(columns, where []string) selection {
	s := selection{view: q.between("job_series"), where: where}
	for _, name := range columns {
		m, _ := findMeasure(name)
		s.measured = s.measured || m.measured || slices.Contains(jobMeasurements, name)
		if name == "person" || name == "supervisors" || name == "splits" {
			s.by = []string{"person"}
		}
	}
	return s
}

// jobColumn returns the SQL of a column.
func (q *request) jobColumn(name string) string {
	if m, found := findMeasure(name); found {
		hours := m.rate + " * " + q.jobColumn("elapsed") + " / 3600"
		if m.measured && m.leftOut != nil {
			return "if(g.used_share IS NULL AND r.rgu > 0, NULL, " + hours + ")"
		}
		return hours
	}
	switch {
	case q.on("clip") && (name == "elapsed" || name == "start_time" || name == "end_time"):
		return "r.clipped_" + name
	case name == "supervisors" || name == "splits":
		return "m." + name
	case slices.Contains(jobMeasurements, name):
		return "g." + name
	}
	return dimension(name)
}

func (q *request) jobConditions() []string {
	var where, jobs []string
	if q.on("ran") {
		where = append(where, "r.ran")
	}
	for _, job := range q.list("job") {
		if array, task, isTask := strings.Cut(job, "_"); isTask {
			jobs = append(jobs, fmt.Sprintf("r.array_job_id = %d AND r.task_id = %d", q.whole("job", array), q.whole("job", task)))
		} else {
			jobs = append(jobs, fmt.Sprintf("r.raw_job_id = %d OR r.key_id = %[1]d AND r.raw_job_id = 0", q.whole("job", job)))
		}
	}
	if jobs != nil {
		where = append(where, "("+strings.Join(jobs, " OR ")+")")
	}
	where = append(where, q.idIn("array", "r.array_job_id"))
	if name := q.text("name"); name != "" {
		where = append(where, "positionCaseInsensitiveUTF8(r.name, "+q.bind(name)+") > 0")
	}
	if notes := q.list("note"); notes != nil {
		where = append(where, "hasAny(r.notes, "+q.bindList(notes)+")")
	}
	return where
}

// idIn returns the condition of a filter whose values are numbers.
func (q *request) idIn(name, column string) string {
	ids := q.list(name)
	if ids == nil {
		return "true"
	}
	return column + " IN (" + query.JoinEach(ids, func(id string) string { return fmt.Sprint(q.whole(name, id)) }) + ")"
}
