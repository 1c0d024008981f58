package web

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// pageRequest is one request for a page. Its parts are worked out side by side.
type pageRequest struct {
	*Dashboard
	ctx    context.Context
	viewer report.Viewer
	route  route
	// query is the address as given. filters is what it asks of every report, with
	// the period pinned, so that all parts and links agree on it.
	query, filters url.Values
	period         period
	unit           unit
	holdings       func() (report.Holdings, error)

	page    page
	parts   []*part
	working sync.WaitGroup
}

// part is a panel or the headline figures, under way.
type part struct {
	view.Panel
	figures []view.Figure
	err     error
}

// errOmit leaves out a panel that does not apply.
var errOmit = errors.New("the panel does not apply")

const (
	half = false
	wide = true
)

// panel adds a panel, and starts to fill it.
func (v *pageRequest) panel(title string, width bool, fill func(*view.Panel) error) {
	p := &part{Panel: view.Panel{Title: title, Wide: width, Empty: "Nothing in this period."}}
	v.parts = append(v.parts, p)
	v.working.Go(func() { p.err = fill(&p.Panel) })
}

// figures adds headline figures, and starts to work them out.
func (v *pageRequest) figures(work func() ([]view.Figure, error)) {
	p := new(part)
	v.parts = append(v.parts, p)
	v.working.Go(func() { p.figures, p.err = work() })
}

// finish gathers the parts, and returns the page's status. A part that failed
// says so in its place, unless the request itself is at fault.
func (v *pageRequest) finish(err error, explain func(error) problem) (status int) {
	status = http.StatusOK
	for _, p := range v.parts {
		if errors.Is(p.err, errOmit) || errors.Is(p.err, report.ErrForbidden) {
			continue
		}
		if errors.Is(p.err, errNoStream) {
			p.Empty = sentence(errNoStream.message)
		} else if p.err != nil {
			failure := explain(p.err)
			p.Title, p.Error, status = cmp.Or(p.Title, "Totals"), sentence(failure.message), failure.status
			if status == http.StatusBadRequest {
				err = cmp.Or(err, p.err)
			}
		}
		if v.page.Figures = append(v.page.Figures, p.figures...); p.Title != "" {
			v.page.Panels = append(v.page.Panels, p.Panel)
		}
	}
	if err == nil {
		return status
	}
	failure := explain(err)
	v.page.Title = cmp.Or(v.page.Title, http.StatusText(failure.status))
	v.page.Problem, v.page.Figures, v.page.Panels, v.page.Live = sentence(failure.message), nil, nil, false
	return failure.status
}

func sentence(text string) string { return strings.ToUpper(text[:1]) + text[1:] + "." }

// answer is a report's rows, and what a panel should say beside them.
type answer struct {
	view.Data
	sources []view.Link
	notes   []string
}

// ask runs a report with the page's filters, changed by pairs of name and value.
func (v *pageRequest) ask(r *report.Report, pairs ...string) (answer, error) {
	values := only(with(v.filters, pairs...), names(r.Parameters)...)
	a, err := v.read(endpoint{Report: r}, values)
	var ignored []string
	for _, name := range slices.Sorted(maps.Keys(v.filters)) {
		if !values.Has(name) && !slices.Contains(menuParameters, name) && name != v.route.path {
			ignored = append(ignored, name)
		}
	}
	if ignored != nil {
		a.notes = append(a.notes, "Not filtered by "+strings.Join(ignored, " or ")+".")
	}
	return a, err
}

// once shares an answer between parts.
func (v *pageRequest) once(r *report.Report, pairs ...string) func() (answer, error) {
	return sync.OnceValues(func() (answer, error) { return v.ask(r, pairs...) })
}

func (v *pageRequest) read(e endpoint, values url.Values) (answer, error) {
	question, table, err := v.open(v.ctx, e, values, v.viewer, false)
	if err != nil {
		return answer{}, err
	}
	data, err := view.Read(table)
	return answer{data, sources(e, values), question.Notes}, err
}

// sources links to all the rows behind a panel, of which it may show only the first.
func sources(e endpoint, values url.Values) (links []view.Link) {
	for _, output := range e.outputs() {
		if output == "csv" || output == "sql" {
			all := with(values, "output", output, "limit", "", "after", "")
			links = append(links, view.Link{Text: strings.ToUpper(output), URL: address(apiRoot[1:]+e.Name, all)})
		}
	}
	return links
}

// annotate gives a panel an answer's sources and notes.
func (a answer) annotate(p *view.Panel) {
	p.Sources = a.sources
	p.Note = strings.TrimSpace(p.Note + " " + strings.Join(a.notes, " "))
}

// selfLink links to this page with some parameters changed.
func (v *pageRequest) selfLink(pairs ...string) string {
	return address(v.route.path, with(with(v.query, "after", ""), pairs...))
}
