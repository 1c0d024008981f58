package web

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/api"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// errNoJob is also the answer for another's job, so that nobody learns which exist.
var errNoJob = api.NotFound("there is no such job among those that you may see")

// jobFilters returns the filters for one job or array, over all its life. kind is "job" or "array".
func (v *pageRequest) jobFilters(kind string) (url.Values, schemas.JobID, error) {
	cluster, id := v.query["cluster"], v.query[kind]
	if len(cluster) != 1 || len(id) != 1 || strings.Contains(cluster[0]+id[0], ",") {
		return nil, schemas.JobID{}, api.BadRequest("name one cluster and one %s", kind)
	}
	v.page.Kind, v.page.Title = kind+" on "+cluster[0], id[0]
	job, err := schemas.ParseJobID(id[0])
	if err != nil {
		return nil, job, api.BadRequest("%s: %v", kind, err)
	}
	filters := only(v.query, "cluster", kind, "timezone")
	if !v.viewer.Everything {
		return filters, job, nil // In a link, the lifetime would tell when other people's jobs had this id.
	}
	lifetimes, err := v.Reader.Lifetimes(v.ctx, job.ID)
	for _, l := range lifetimes {
		if l.Cluster == cluster[0] && !l.OwnIDs {
			filters = with(filters, "from", table.Instant(l.From), "to", table.Instant(l.To))
		}
	}
	return filters, job, err
}

var (
	jobFacts = []string{
		"name", "user", "person", "account", "group", "cluster", "partition", "qos", "array_job_id",
		"state", "exit_code", "reason",
		"submit_time", "start_time", "end_time", "wait", "elapsed", "time_limit",
	}
	jobResources = []string{
		"nodes", "cpus", "mem_mib", "gpus", "gpu_model", "rgu", "billing", "billed_by", "billed_gpus", "billed_rgu",
		"requested_tres", "work_dir", "command", "comment", "notes",
	}
	jobTotals = []string{"gpu_hours", "rgu_hours", "billed_rgu_hours", "cpu_hours"}
)

func showJob(v *pageRequest) error {
	values, job, err := v.jobFilters("job")
	if err != nil {
		return err
	}
	fields := strings.Join(slices.Concat(linkFields, jobFacts, jobResources, jobTotals, audit.UseFields), ",")
	asked := with(values, "fields", fields, "limit", strconv.Itoa(audit.MostStoredRuns))
	runs, err := v.read(report.Jobs, asked)
	if err != nil || len(runs.Rows) == 0 {
		return cmp.Or(err, error(errNoJob))
	}
	last := runs.Rows[len(runs.Rows)-1]
	v.page.Lead = "Times are in " + runs.question.Zone.String() + "."
	v.page.Figures = []view.Figure{{Label: "State", Value: last["state"].Text, Tone: view.Show(last, "state").Tone}}
	for _, column := range jobTotals {
		v.page.Figures = append(v.page.Figures, totalOf(runs.Data, column))
	}
	v.describeRuns(runs)
	explanations, err := v.explain(values.Get("cluster"), job, runs.Data)
	if err != nil {
		v.panel(explanationTitle, wide, func(*view.Panel) error { return err })
	}
	for _, e := range explanations {
		v.addExplanation(e)
	}
	return nil
}

// totalOf sums a column of runs, and says how many it had to leave out.
func totalOf(runs view.Data, column string) view.Figure {
	figure := view.Figure{Label: view.Title(column), Value: view.Number(runs.Sum(column))}
	if unknown := len(runs.Where(column, "").Rows); unknown > 0 {
		figure.Tone, figure.Note = view.Warn, fmt.Sprintf("unknown for %d of %d runs", unknown, len(runs.Rows))
	}
	return figure
}

func (v *pageRequest) describeRuns(runs answer) {
	last, which := runs.Rows[len(runs.Rows)-1], "The job"
	if len(runs.Rows) > 1 {
		which = "Its last run"
		v.panel("Its runs", wide, func(p *view.Panel) error {
			columns := []string{"user", "state", "submit_time", "start_time", "elapsed", "nodes", "gpus"}
			p.Table = view.Tabulate(runs.Data, append(columns, jobTotals...), v.linkJob)
			if len(runs.Rows) == audit.MostStoredRuns {
				p.Note = fmt.Sprintf("This page covers only the first %d runs. The CSV has all.", len(runs.Rows))
			}
			runs.annotate(p)
			return nil
		})
	}
	describe := func(columns []string) func(*view.Panel) error {
		return func(p *view.Panel) error {
			for _, column := range columns {
				if cell := view.Show(last, column); cell.Text != "" && cell.Text != view.Absent {
					v.linkJob(last, column, &cell)
					p.Facts = append(p.Facts, view.Fact{Label: view.Title(column), Cell: cell})
				}
			}
			runs.annotate(p)
			return nil
		}
	}
	v.panel(which, half, describe(jobFacts))
	v.panel("What it held", half, describe(jobResources))
	if lines := audit.UseLines(last); lines != nil {
		v.panel(audit.UseTitle, wide, func(p *view.Panel) error {
			for _, line := range lines {
				fact := view.Fact{Label: view.Capitalize(line.Label), Cell: view.Cell{Text: line.Value}}
				p.Facts = append(p.Facts, fact)
			}
			runs.annotate(p)
			return nil
		})
	}
}

const explanationTitle = "Why these figures"

// explain explains the runs of a job that the viewer may see, whose rows are given. Ids are reused, so the ledger may
// have other people's runs too. They are dropped first, because an explanation counts and cites the job's other runs.
func (v *pageRequest) explain(cluster string, job schemas.JobID, visible view.Data) ([]audit.Explanation, error) {
	if v.Rates == nil {
		return nil, report.ErrNoStreams
	}
	runs, err := audit.ReadStoredRuns(v.ctx, v.Reader, cluster, job.ID, job.Task)
	if err != nil {
		return nil, err
	}
	if !v.viewer.Everything {
		runs = visibleRuns(runs, visible)
	}
	book, err := v.Rates(v.ctx)
	if err != nil {
		return nil, err
	}
	return audit.Explain(book, cluster, runs), nil
}

// visibleRuns keeps the runs of each login and account that has as many visible rows as runs. If the runs were cut off
// at their limit, the counts prove nothing, and it keeps none.
func visibleRuns(runs []audit.StoredRun, visible view.Data) []audit.StoredRun {
	if len(runs) == audit.MostStoredRuns {
		return nil
	}
	hidden := map[[2]string]int{}
	for _, run := range runs {
		hidden[[2]string{run.User, run.Account}]++
	}
	for _, row := range visible.Rows {
		hidden[[2]string{row["user"].Text, row["account"].Text}]--
	}
	return slices.DeleteFunc(runs, func(run audit.StoredRun) bool {
		return hidden[[2]string{run.User, run.Account}] != 0
	})
}

func (v *pageRequest) addExplanation(e audit.Explanation) {
	v.panel(explanationTitle, wide, func(p *view.Panel) error {
		p.Note = e.Title
		for _, section := range e.Sections {
			shown := view.Section{Title: section.Title}
			for _, line := range section.Lines {
				shown.Facts = append(shown.Facts, view.Fact{Label: line.Label, Cell: view.Cell{Text: line.Value}})
			}
			p.Sections = append(p.Sections, shown)
		}
		return nil
	})
}

func showArray(v *pageRequest) error {
	values, _, err := v.jobFilters("array")
	if err != nil {
		return err
	}
	arrays, err := v.read(report.Arrays, values)
	if err != nil || len(arrays.Rows) == 0 {
		return cmp.Or(err, error(errNoJob))
	}
	v.page.Lead = arrays.Rows[len(arrays.Rows)-1]["name"].Text
	tasks := address("jobs", only(v.query, "cluster", "array", "timezone"))
	v.page.Figures = []view.Figure{{
		Label: "Tasks", Value: view.Number(arrays.Sum("tasks")), Note: view.Number(arrays.Sum("runs")) + " runs",
		Link: tasks,
	}}
	for _, column := range []string{
		"rgu_hours", "lost_rgu_hours", "redone_rgu_hours", "cpu_hours", "unknown_gpu_hours", "uncounted_jobs",
		"uncounted_cpu_jobs",
	} {
		if slices.Contains(arrays.Shown(), column) {
			v.page.Figures = append(v.page.Figures, view.Figure{
				Label: view.Title(column), Value: view.Number(arrays.Sum(column)), Link: tasks,
			})
		}
	}
	v.panel("Tasks by state", wide, func(p *view.Panel) error {
		arrays.annotate(p)
		columns := []string{
			"completed", "failed", "timed_out", "cancelled", "running", "pending",
			"user", "account", "submit_time", "end_time",
		}
		p.Table = view.Tabulate(arrays.Data, columns, v.linkJob)
		return nil
	})
	v.panel("Runs", wide, func(p *view.Panel) error {
		columns := []string{
			"job_id", "name", "user", "state", "exit_code", "start_time", "elapsed",
			"cpus", "gpus", "gpu_model", "rgu_hours", "notes",
		}
		return v.pagedJobs(p, with(values, "after", v.query.Get("after")), columns, "task_id")
	})
	return nil
}
