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
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/api"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// pageRequest is one request for a page. Its parts are worked out side by side.
type pageRequest struct {
	*Dashboard
	// Reader takes the place of the dashboard's, and is for this page alone.
	Reader *report.Reader
	ctx    context.Context
	viewer report.Viewer
	route  route
	// query has the parameters as they were given. filters are those to pass to every report. There, from and to are
	// always instants, so that all parts and links have the same period.
	query, filters url.Values
	period         period
	unit           unit
	holdings       func() (report.Holdings, error)

	page    page
	parts   []*part
	working sync.WaitGroup
}

// part is a panel or the headline figures. Its goroutine owns it until pageRequest.working is done.
type part struct {
	view.Panel
	figures []view.Figure
	// notices are for the top of the page.
	notices []string
	err     error
}

// errOmit leaves out a panel that does not apply.
var errOmit = errors.New("the panel does not apply")

// The widths of a panel.
const (
	half = false
	wide = true
)

// panel adds a panel, and starts to fill it.
func (v *pageRequest) panel(title string, width bool, fill func(*view.Panel) error) {
	p := &part{Panel: view.Panel{Title: title, Wide: width, Empty: "Nothing in this period."}}
	if v.period.uncovered {
		p.Empty = "The ledger does not cover this period."
	}
	v.parts = append(v.parts, p)
	v.working.Go(func() { p.err = fill(&p.Panel) })
}

// figures adds headline figures, and starts to work them out. The notes that come with them go at the top of the page.
func (v *pageRequest) figures(work func() (figures []view.Figure, notes []string, err error)) {
	p := new(part)
	v.parts = append(v.parts, p)
	v.working.Go(func() { p.figures, p.notices, p.err = work() })
}

// finish gathers the parts, and returns the page's status. A part that failed
// says so in its place, unless the request itself is at fault.
func (v *pageRequest) finish(err error, explain func(error) api.Problem) (status int) {
	status = http.StatusOK
	for _, p := range v.parts {
		if errors.Is(p.err, errOmit) || errors.Is(p.err, report.ErrForbidden) {
			continue
		}
		if errors.Is(p.err, report.ErrNoStreams) {
			p.Empty = sentence(api.ProblemOf(p.err).Message)
		} else if p.err != nil {
			failure := explain(p.err)
			p.Title, p.Error, status = cmp.Or(p.Title, "Totals"), sentence(failure.Message), failure.Status
			if status == http.StatusBadRequest {
				err = cmp.Or(err, p.err)
			}
		}
		v.page.Notices = append(v.page.Notices, p.notices...)
		if v.page.Figures = append(v.page.Figures, p.figures...); p.Title != "" {
			v.page.Panels = append(v.page.Panels, p.Panel)
		}
	}
	if err == nil {
		return status
	}
	failure := explain(err)
	v.page.Title = cmp.Or(v.page.Title, http.StatusText(failure.Status))
	v.page.Problem, v.page.Figures, v.page.Panels, v.page.Live = sentence(failure.Message), nil, nil, false
	return failure.Status
}

func sentence(text string) string { return view.Capitalize(text) + "." }

// answer is a report's rows, and what a panel should say beside them.
type answer struct {
	view.Data
	question *report.Question
	sources  []view.Link
	notes    []string
}

// ask runs a report with the page's filters, changed by pairs of name and value.
func (v *pageRequest) ask(r *report.Report, pairs ...string) (answer, error) {
	values := only(with(v.filters, pairs...), parameterNames(r.Parameters)...)
	a, err := v.read(r, values)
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

// read runs a report with just these parameters.
func (v *pageRequest) read(r *report.Report, values url.Values) (answer, error) {
	question, result, err := v.open(r, values)
	if err != nil {
		return answer{}, err
	}
	data, err := view.Read(result)
	// The top of the page says what the ledger does not cover, so the panels need not.
	atTop := func(note string) bool { return slices.Contains(v.page.Uncovered, note) }
	notes := slices.DeleteFunc(question.Notes, atTop)
	return answer{data, question, sources(r, values), notes}, err
}

func (v *pageRequest) open(r *report.Report, values url.Values) (*report.Question, *table.Table, error) {
	question, err := v.Reader.Prepare(v.ctx, r, values, v.viewer)
	if err != nil {
		return nil, nil, err
	}
	result, err := v.Reader.Answer(v.ctx, question)
	return question, result, err
}

// sources links to all the rows behind a panel, of which it may show only the first.
func sources(r *report.Report, values url.Values) (links []view.Link) {
	for _, output := range api.Outputs(r) {
		if output == "csv" || output == "sql" {
			all := with(values, "output", output, "limit", "", "after", "")
			links = append(links, view.Link{Text: strings.ToUpper(output), URL: address(api.Root[1:]+r.Name, all)})
		}
	}
	return links
}

// timeline returns the periods into which the reports divide the time that some parameters give.
func (v *pageRequest) timeline(values url.Values, every string) (view.Timeline, error) {
	values = only(values, "from", "to", "timezone", "cluster", "year-start")
	periods, err := v.read(report.Periods, with(values, "every", every))
	if err != nil {
		return view.Timeline{}, err
	}
	return view.Timeline{Periods: periods.Data, Every: every, Coverage: periods.question.Coverage}, nil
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
