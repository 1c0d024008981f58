package web

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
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

// jobName spells a run's name for a line that has other text too, which the name must not be able to reorder.
func jobName(row view.Row) string { return table.OneLine(row["name"].Text) }

func (v *pageRequest) linkJob(row view.Row, column string, cell *view.Cell) {
	place := with(only(v.query, "timezone"), "cluster", row.Filter("cluster"))
	switch {
	case column == "job_id":
		cell.Text, cell.Link = jobID(row), address("job", with(place, "job", jobID(row)))
	case column == "array_job_id" && row[column].Text != "":
		cell.Link = address("array", with(place, "array", row[column].Text))
	case column == "resubmit_of":
		cell.Link = address("job", with(place, "job", row[column].Text))
	case hasPage(column):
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

// jobPage is a page of runs.
type jobPage struct {
	answer
	// shown are its columns, less those that only its links need.
	shown []string
	// next is the cursor of the next page, if there is one.
	next *string
}

func (v *pageRequest) readJobs(values url.Values, columns []string, rows int) (page jobPage, err error) {
	if values = with(values); !values.Has("fields") {
		values.Set("fields", strings.Join(columns, ","))
	}
	asked := strings.Split(strings.Join(slices.Concat(values["fields"], values["with"]), ","), ",")
	values["with"] = append(values["with"], strings.Join(linkFields, ","))
	page.sources = sources(report.Jobs, values) // With the array and the task, which the page shows as the job.
	paging, err := api.PageJobs(values, rows, mostJobsPerPage)
	if err != nil {
		return page, err
	}
	result, err := v.Reader.AskAs(v.viewer)(v.ctx, report.Jobs, values)
	if err != nil {
		return page, err
	}
	page.Data, err = view.Read(paging.Cut(result))
	page.shown = slices.DeleteFunc(slices.Clone(page.Columns), func(column string) bool {
		unasked := slices.Contains(linkFields, column) && !slices.Contains(asked, column)
		return unasked || column == "notes" && len(page.Where("notes", "[]").Rows) == len(page.Rows)
	})
	page.next = paging.Next
	return page, err
}

func (v *pageRequest) listJobs(p *view.Panel, page jobPage) {
	p.Table, p.Sources, p.Empty = view.Tabulate(page.Data, page.shown, v.linkJob), page.sources, "No jobs match."
}

// runColumns say how a run went and what it held. Its hours come early, so that a narrow window still shows them.
func (v *pageRequest) runColumns() []string {
	columns := []string{"state", "submit_time", "elapsed", v.unit.hours}
	if v.query.Has("supervisor") {
		columns = append(columns, "split")
	}
	if v.unit == cpuUnit {
		return append(columns, "cpus")
	}
	return append(columns, "gpus", "gpu_model")
}

func showJobs(v *pageRequest) error {
	clipped := v.query.Get("clip") == "true"
	if !clipped && (v.query.Has("job") || v.query.Has("array")) { // An id is found whatever period the form sent.
		v.query = with(overAllHistory(v.query), "after", v.query.Get("after"))
	}
	if err := v.readPeriod(); err != nil {
		return err
	}
	sort := cmp.Or(v.query.Get("sort"), "-submit_time")
	values := with(v.query, "from", v.filters.Get("from"), "to", v.filters.Get("to"), "last", "", "measure", "",
		"sort", sort)
	if clipped && v.query.Get("ran") == "true" && len(only(v.query, "job", "array", "name", "note", "after")) == 0 {
		v.headline(v.share(report.Usage, "fields", "jobs,"+v.unit.hours+","+v.unit.mean), nil)
	}
	columns := slices.Concat([]string{"job_id", "cluster", "name", "user", "account"}, v.runColumns(),
		[]string{strings.TrimPrefix(sort, "-"), "notes"})
	jobs := sync.OnceValues(func() (jobPage, error) { return v.readJobs(values, columns, jobsPerPage) })
	v.explainIfEmpty(report.Jobs, values, func() (answer, error) {
		page, err := jobs()
		return page.answer, err
	})
	v.panel("Runs", wide, func(p *view.Panel) error {
		if clipped {
			p.Note = "Times and hours count only the part of each run that lies in the period."
		}
		if v.query.Has("supervisor") {
			p.Note = joinNonEmpty(" ", p.Note, "Hours are the supervisor's split of each run.")
		}
		page, err := jobs()
		v.listJobs(p, page)
		v.sortable(p.Table, page.shown, sort)
		if v.query.Has("after") {
			p.More = append(p.More, view.Link{Text: "← First page", URL: v.selfLink()})
		}
		if page.next != nil {
			p.More = append(p.More, view.Link{Text: "Next page →", URL: v.selfLink("after", *page.next)})
		}
		if len(page.Rows) == 0 && v.query.Has("array") { // The jobs of a chain do not name its first.
			search := address("search", with(nil, "q", v.query.Get("array")))
			p.More = append(p.More, view.Link{Text: "Look for a chain of this id", URL: search})
		}
		return err
	})
	return nil
}

func (v *pageRequest) latestJobs() {
	const rows = 8
	v.panel("Latest jobs", wide, func(p *view.Panel) error {
		columns := append([]string{"job_id", "cluster", "name", "user"}, v.runColumns()...)
		filters := only(v.filters, parameterNames(report.Jobs.Parameters)...)
		page, err := v.readJobs(with(filters, "sort", "-submit_time"), columns, rows)
		v.listJobs(p, page)
		p.Table.Emphasize(slices.Index(page.shown, "state"))
		if page.next != nil {
			all := only(v.query, parameterNames(report.Jobs.Parameters, menuParameters...)...)
			p.More = []view.Link{{Text: "All jobs", URL: address("jobs", all)}}
		}
		return err
	})
}
