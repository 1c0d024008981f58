package web

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/api"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

const jobsPerPage, mostJobsPerPage = 50, 1000

// linkFields are what the links in a row of jobs need.
var linkFields = []string{"cluster", "job_id", "array_job_id", "task_id"}

// jobID spells a run's job as the jobs report's filter finds it.
func jobID(row view.Row) string {
	if array, task := row["array_job_id"].Text, row["task_id"].Text; array != "" && task != "" {
		return array + "_" + task
	}
	return row["job_id"].Text
}

func (v *pageRequest) linkJob(row view.Row, column string, cell *view.Cell) {
	place := with(only(v.query, "timezone"), "cluster", row["cluster"].Text)
	switch {
	case column == "job_id":
		cell.Text, cell.Link = jobID(row), address("job", with(place, "job", jobID(row)))
	case column == "array_job_id" && row[column].Text != "":
		cell.Link = address("array", with(place, "array", row[column].Text))
	case slices.ContainsFunc(subjects, func(s subject) bool { return s.dimension == column }):
		v.linkName(row, column, cell)
	case column == "notes":
		var meanings []string
		for _, note := range schemas.NoteCodes {
			if slices.Contains(row.List(column), note.Code) {
				meanings = append(meanings, sentence(note.Meaning))
			}
		}
		cell.Tone, cell.Hint = view.Warn, strings.Join(meanings, "\n")
	}
}

// jobList fills a panel with a page of runs, and returns the cursor of the next page, if any.
func (v *pageRequest) jobList(
	p *view.Panel, values url.Values, columns []string, rows int,
) (shown []string, next *string, err error) {
	if values = with(values); !values.Has("fields") {
		values.Set("fields", strings.Join(columns, ","))
	}
	whole := sources(report.Jobs, values)
	asked := strings.Split(strings.Join(slices.Concat(values["fields"], values["with"]), ","), ",")
	values["with"] = append(values["with"], linkFields...)
	paging, err := api.PageJobs(values, rows, mostJobsPerPage)
	if err != nil {
		return nil, nil, err
	}
	_, result, err := v.open(report.Jobs, values)
	if err != nil {
		return nil, nil, err
	}
	data, err := view.Read(paging.Cut(result))
	shown = slices.DeleteFunc(slices.Clone(data.Columns), func(column string) bool {
		unasked := slices.Contains(linkFields, column) && !slices.Contains(asked, column)
		return unasked || column == "notes" && len(data.Where("notes", "[]").Rows) == len(data.Rows)
	})
	p.Table, p.Sources, p.Empty = view.Tabulate(data, shown, v.linkJob), whole, "No jobs match."
	return shown, paging.Next, err
}

// pagedJobs is a list of runs that the page's sort and after move through.
func (v *pageRequest) pagedJobs(p *view.Panel, values url.Values, columns []string, defaultSort string) error {
	sort := cmp.Or(v.query.Get("sort"), defaultSort)
	shown, next, err := v.jobList(p, with(values, "sort", sort), columns, jobsPerPage)
	v.sortable(p.Table, shown, sort)
	if v.query.Has("after") {
		p.More = append(p.More, view.Link{Text: "← First page", URL: v.selfLink()})
	}
	if next != nil {
		p.More = append(p.More, view.Link{Text: "Next page →", URL: v.selfLink("after", *next)})
	}
	return err
}

// runColumns say how a run went and what it held. Its hours come early, so that a narrow window still shows them.
func (v *pageRequest) runColumns() []string {
	columns := []string{"state", "submit_time", "elapsed", v.unit.hours}
	if v.query.Has("supervisor") {
		columns = append(columns, "split")
	}
	if v.unit.resource == "cpus" {
		return append(columns, "cpus")
	}
	return append(columns, "gpus", "gpu_model")
}

func showJobs(v *pageRequest) error {
	if err := v.readPeriod(); err != nil {
		return err
	}
	values := with(v.query, "from", v.filters.Get("from"), "to", v.filters.Get("to"), "measure", "")
	clipped := v.query.Get("clip") == "true"
	if clipped && v.query.Get("ran") == "true" && len(only(v.query, "job", "array", "name", "note", "after")) == 0 {
		v.headline(func() (answer, error) {
			return v.ask(report.Usage, "fields", "jobs,"+v.unit.hours+","+v.unit.mean)
		})
	}
	columns := append([]string{"job_id", "cluster", "name", "user", "account"}, v.runColumns()...)
	columns = append(columns, strings.TrimPrefix(v.query.Get("sort"), "-"), "notes")
	v.panel("Runs", wide, func(p *view.Panel) error {
		if clipped {
			p.Note = "Times and hours count only the part of each run that lies in the period."
		}
		if v.query.Has("supervisor") {
			p.Note = joinNonEmpty(" ", p.Note, "Hours are the supervisor's split of each run.")
		}
		return v.pagedJobs(p, values, columns, "-submit_time")
	})
	return nil
}

func (v *pageRequest) latestJobs() {
	const rows = 8
	v.panel("Latest jobs", wide, func(p *view.Panel) error {
		columns := append([]string{"job_id", "cluster", "name", "user"}, v.runColumns()...)
		_, next, err := v.jobList(p, with(v.filters, "sort", "-submit_time"), columns, rows)
		if next != nil {
			p.More = []view.Link{{Text: "All jobs", URL: address("jobs", with(v.query, "every", "", "top", ""))}}
		}
		return err
	})
}
