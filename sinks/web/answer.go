package web

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/api"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// answer is a report's rows, and what a panel should say beside them.
type answer struct {
	view.Answer
	sources []view.Link
	notes   []string
}

// ask runs a report with the page's filters, changed by pairs of name and value.
func (v *pageRequest) ask(r *report.Report, pairs ...string) (answer, error) {
	values := only(with(v.filters, pairs...), parameterNames(r.Parameters)...)
	a, err := v.read(r, values)
	var ignored []string
	for _, name := range slices.Sorted(maps.Keys(v.filters)) {
		if !values.Has(name) && isFilter(name) && name != v.route.path {
			ignored = append(ignored, name)
		}
	}
	if ignored != nil {
		a.notes = append(a.notes, "Not filtered by "+strings.Join(ignored, " or ")+".")
	}
	return a, err
}

// shared is an answer that several parts use. The first to call it asks.
type shared func() (answer, error)

func (v *pageRequest) share(r *report.Report, pairs ...string) shared {
	return sync.OnceValues(func() (answer, error) { return v.ask(r, pairs...) })
}

// read runs a report with just these parameters.
func (v *pageRequest) read(r *report.Report, values url.Values) (answer, error) {
	rows, err := view.Ask(v.ctx, v.Reader, r, values, v.viewer)
	if err != nil {
		return answer{}, err
	}
	// The top of the page says what the ledger does not cover, so the panels need not.
	atTop := func(note string) bool { return slices.Contains(v.page.Uncovered, note) }
	return answer{rows, sources(r, values), slices.Clip(slices.DeleteFunc(rows.Question.Notes, atTop))}, nil
}

// sources links to all the rows behind a panel, of which it may show only the first.
func sources(r *report.Report, values url.Values) []view.Link {
	link := func(output string) view.Link {
		all := with(values, "output", output, "limit", "", "after", "")
		return view.Link{Text: strings.ToUpper(output), URL: address(api.Root[1:]+r.Name, all), Download: true}
	}
	if r.HasSQL() {
		return []view.Link{link("csv"), link("sql")}
	}
	return []view.Link{link("csv")}
}

// timeline returns the periods into which the reports divide the time that some parameters give.
func (v *pageRequest) timeline(values url.Values, every string) (view.Timeline, error) {
	values = only(values, "from", "to", "timezone", "cluster", "year-start")
	periods, err := v.read(report.Periods, with(values, "every", every))
	if err != nil {
		return view.Timeline{}, err
	}
	return view.Timeline{Periods: periods.Data, Every: every, Coverage: periods.Question.Coverage}, nil
}

// annotate gives a panel an answer's sources and notes.
func (a answer) annotate(p *view.Panel) {
	p.Sources, p.Note = a.sources, joinNonEmpty(" ", append([]string{p.Note}, a.notes...)...)
}
