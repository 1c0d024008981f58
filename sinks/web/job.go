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

// within bounds a question to the time in which an id was submitted, so that it need not read all of history.
// ofFamily says that it asks for the id's tasks or resubmissions too.
func within(values url.Values, l report.Lifetime, ofFamily bool) url.Values {
	if ofFamily && l.OwnIDs {
		return values
	}
	return with(values, "from", table.Instant(l.From), "to", table.Instant(l.To))
}

// namedJob is the job or the array that a page is of.
type namedJob struct {
	cluster string
	id      schemas.JobID
	// filters find it over all history, and bounded find it quickly.
	filters, bounded url.Values
}

// readJobID reads the address of a page on one job or array. kind is "job" or "array".
func (v *pageRequest) readJobID(kind string) (job namedJob, err error) {
	cluster, id := v.query["cluster"], v.query[kind]
	if len(cluster) == 0 && len(id) == 1 {
		return job, seeOther(address("search", with(only(v.query, "timezone"), "q", id[0])))
	}
	if len(cluster) != 1 || len(id) != 1 || strings.Contains(cluster[0]+id[0], ",") {
		return job, api.BadRequest("name one cluster and one %s", kind)
	}
	job.cluster = report.Unescape(cluster[0])
	v.page.Kind, v.page.Title = kind+" on "+job.cluster, id[0]
	if job.id, err = schemas.ParseJobID(id[0]); err != nil {
		return job, api.BadRequest("%s: %v", kind, err)
	}
	job.filters = with(only(v.query, kind, "timezone"), "cluster", report.Literal(job.cluster))
	lifetimes, err := v.Reader.Lifetimes(v.ctx, job.id.ID)
	ofFamily := kind == "array" || job.id.Task != schemas.NoTask
	if i := slices.IndexFunc(lifetimes, func(l report.Lifetime) bool { return l.Cluster == job.cluster }); i >= 0 {
		job.bounded = within(job.filters, lifetimes[i], ofFamily)
	} else if job.bounded = job.filters; !ofFamily { // An array's first job may be missing.
		err = cmp.Or(err, error(errNoJob))
	}
	return job, err
}

// readOf runs a report on the job. Its links leave out the bounds, which tell when other people's jobs had this id.
func (v *pageRequest) readOf(job namedJob, r *report.Report, pairs ...string) (answer, error) {
	a, err := v.read(r, with(job.bounded, pairs...))
	a.sources = sources(r, with(job.filters, pairs...))
	return a, err
}

var (
	jobFacts = []string{
		"name", "user", "person", "account", "group", "cluster", "partition", "qos", "array_job_id", "resubmit_of",
		"state", "exit_code", "signal", "reason",
		"submit_time", "start_time", "end_time", "wait", "elapsed", "time_limit",
	}
	jobResources = []string{
		"nodes", "cpus", "mem_mib", "gpus", "gpu_model", "rgu", "billing", "billed_by", "billed_gpus", "billed_rgu",
		"requested_tres", "work_dir", "command", "comment", "notes",
	}
	jobTotals = []string{"gpu_hours", "rgu_hours", "billed_rgu_hours", "cpu_hours"}
)

func showJob(v *pageRequest) error {
	job, err := v.readJobID("job")
	if err != nil {
		return err
	}
	stored := v.storedRuns(job)
	fields := slices.Concat(linkFields, jobFacts, jobResources, jobTotals, []string{"cost"}, audit.UseFields,
		audit.IdentityFields)
	runs, err := v.readOf(job, report.Jobs,
		"fields", strings.Join(fields, ","), "limit", strconv.Itoa(audit.MostStoredRuns))
	if err != nil || len(runs.Rows) == 0 {
		return cmp.Or(err, error(errNoJob))
	}
	last := runs.Rows[len(runs.Rows)-1]
	v.page.Lead = joinNonEmpty(" · ", jobName(last), "times are in "+runs.Question.Zone.String())
	totals := jobTotals
	if runs.Sum("gpus") == 0 {
		totals = []string{"cpu_hours"}
	}
	totals = slices.Concat(totals, runs.Filled("cost"))
	v.page.Figures = []view.Figure{stateOf(last)}
	for _, column := range totals {
		v.page.Figures = append(v.page.Figures, totalOf(runs.Data, column))
	}
	v.describeRuns(runs, totals)
	v.explain(job, stored, runs)
	return nil
}

// stateOf gives a run's state, and what ended it if that was a signal or a failure.
func stateOf(run view.Row) view.Figure {
	figure := view.Figure{Label: "State", Value: run["state"].Text, Tone: view.Show(run, "state").Tone}
	if run.Number("signal") > 0 {
		figure.Note = "signal " + view.Show(run, "signal").Text
	} else if run.Number("exit_code") > 0 {
		figure.Note = "exit code " + run["exit_code"].Text
	}
	return figure
}

// totalOf sums a column of runs, and says how many it had to leave out.
func totalOf(runs view.Data, column string) view.Figure {
	figure := view.Figure{Label: view.Title(column), Value: view.Total(column, runs.Sum(column))}
	if unknown := len(runs.Where(column, "").Rows); unknown > 0 {
		figure.Tone, figure.Note = view.Warn, fmt.Sprintf("unknown for %d of %d runs", unknown, len(runs.Rows))
	}
	return figure
}

func (v *pageRequest) describeRuns(runs answer, totals []string) {
	last, which := runs.Rows[len(runs.Rows)-1], "The job"
	if len(runs.Rows) > 1 {
		which = "Its last run"
		v.panel("Its runs", wide, func(p *view.Panel) error {
			columns := slices.Concat([]string{"submit_time", "user", "state"}, runs.Filled("exit_code", "signal"),
				[]string{"start_time", "elapsed", "nodes"}, runs.Filled("gpus"), totals)
			p.Table = view.Tabulate(runs.Data, columns, v.linkJob)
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
				p.Facts = append(p.Facts, fact(view.Capitalize(line.Label), line.Value))
			}
			runs.annotate(p)
			return nil
		})
	}
}

func fact(label, text string) view.Fact { return view.Fact{Label: label, Cell: view.Cell{Text: text}} }
