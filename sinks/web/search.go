package web

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// searchBox is the form at the top of every page. It sends no period.
type searchBox struct {
	Text    string
	Carried url.Values
}

// hit is something that a search found.
type hit struct {
	kind, name, detail, link string
	// exact is false for a name that only resembles what was sought.
	exact bool
}

// stepOrRange matches what sacct and squeue print after a job's id: a step, or a range of tasks.
var stepOrRange = regexp.MustCompile(`(\.[a-zA-Z].*|_?\[.*\])$`)

// showSearch finds a job, a task, an array or a name in all of history, and goes straight to it if there is just one.
func showSearch(v *pageRequest) (err error) {
	text := strings.TrimSpace(v.query.Get("q"))
	var hits []hit
	if id, notAnID := schemas.ParseJobID(stepOrRange.ReplaceAllString(text, "")); notAnID == nil {
		hits, err = v.findJob(id)
	}
	if err == nil && hits == nil && text != "" {
		hits, err = v.findName(text)
	}
	if err != nil {
		return err
	}
	exact := slices.DeleteFunc(slices.Clone(hits), func(h hit) bool { return !h.exact })
	if len(exact) == 1 {
		return seeOther(exact[0].link)
	}
	v.page.Lead = "Jobs, tasks, arrays, users, people, accounts and clusters, in all of history"
	v.panel("Results", wide, func(p *view.Panel) error {
		if p.Empty = "Type an id such as 4711 or 4700_11, or a name."; text == "" {
			return nil
		}
		if p.Empty = "Nothing has the id or the name “" + text + "”."; !v.viewer.Everything {
			p.Empty = "Nothing that you may see has the id or the name “" + text + "”."
		}
		named := with(overAllHistory(only(v.query, menuParameters...)), "name", text)
		p.Table = hitTable(hits)
		p.More = []view.Link{{Text: "Jobs whose name holds this text", URL: address("jobs", named)}}
		return nil
	})
	return nil
}

func hitTable(hits []hit) *view.Table {
	if hits == nil {
		return nil
	}
	shown := &view.Table{Columns: []view.Column{{Title: "Found"}, {Title: "What it is"}}}
	for _, h := range hits {
		shown.Rows = append(shown.Rows, []view.Cell{
			{Text: h.name, Link: h.link, Hint: h.name}, {Text: joinNonEmpty(": ", h.kind, h.detail), Prose: true},
		})
	}
	return shown
}

// findJob asks the indexes where an id is, and then the reports what the viewer may see there.
func (v *pageRequest) findJob(id schemas.JobID) ([]hit, error) {
	lifetimes, err := v.Reader.Lifetimes(v.ctx, id.ID)
	if err != nil {
		return nil, err
	}
	var group errgroup.Group
	arrays, jobs := make([]answer, len(lifetimes)), make([]answer, len(lifetimes))
	for i, l := range lifetimes {
		place := with(only(v.query, "timezone"), "cluster", report.Literal(l.Cluster), "limit", "1")
		group.Go(func() (err error) {
			jobs[i], err = v.read(report.Jobs, with(within(place, l, id.Task != schemas.NoTask), "job", id.String(),
				"fields", strings.Join(linkFields, ",")+",name,user,submit_time", "sort", "-submit_time"))
			return err
		})
		if id.Task == schemas.NoTask && (l.Tasks || l.OwnIDs) {
			group.Go(func() (err error) {
				arrays[i], err = v.read(report.Arrays, with(within(place, l, true), "array", id.String(),
					"fields", "cluster,array_job_id,name,user,submit_time"))
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var hits []hit
	add := func(kind, column string, row view.Row) {
		cell := view.Show(row, column)
		v.linkJob(row, column, &cell)
		detail := joinNonEmpty(", ", jobName(row), row["user"].Text, view.Instant(row.Time("submit_time")))
		hits = append(hits, hit{kind + " on " + row["cluster"].Text, cell.Text, detail, cell.Link, true})
	}
	for i := range lifetimes {
		for _, row := range arrays[i].Rows {
			add("Array or chain", "array_job_id", row)
		}
		for _, row := range jobs[i].Rows {
			if row["array_job_id"].Text != id.String() || arrays[i].Rows == nil { // One task has its array's id.
				add("Job", "job_id", row)
			}
		}
	}
	return hits, nil
}

// findName looks among the names that rollups can list.
func (v *pageRequest) findName(text string) ([]hit, error) {
	const mostOfAKind = 20
	kinds := []string{"user", "account", "person", "supervisor", "cluster"}
	names := make([][]string, len(kinds))
	var group errgroup.Group
	for i, kind := range kinds {
		group.Go(func() (err error) { names[i], err = v.Reader.Names(v.ctx, kind, v.viewer); return err })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var hits []hit
	add := func(kind, name string) {
		query := with(overAllHistory(only(v.query, menuParameters...)), kind, report.Literal(name))
		hits = append(hits, hit{view.Title(kind), name, "", address(kind, query), name == text})
	}
	for i, kind := range kinds {
		holding := slices.DeleteFunc(slices.Clone(names[i]), func(name string) bool {
			return !strings.Contains(strings.ToLower(name), strings.ToLower(text))
		})
		slices.SortStableFunc(holding, func(a, b string) int { return len(a) - len(b) })
		for _, name := range holding[:min(len(holding), mostOfAKind)] {
			add(kind, name)
		}
	}
	if hits != nil {
		return hits, nil
	}
	waiting, err := v.read(report.Jobs, url.Values{ // Those names are only of runs that have started.
		"user": {report.Literal(text)}, "state": {schemas.StatePending}, "fields": {"user"}, "limit": {"1"},
	})
	if len(waiting.Rows) > 0 {
		add("user", waiting.Rows[0]["user"].Text)
	}
	return hits, err
}
