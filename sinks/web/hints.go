package web

import (
	"net/url"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// hint is a sentence above a page's content, with the ways onward.
type hint struct {
	Text  string
	Tone  view.Tone
	Links []view.Link
	// ofTotals says that it goes wherever the page's totals do.
	ofTotals bool
}

// explainNoRows says why a report found nothing: a filter names something that does not exist, or the period is quiet.
func (v *pageRequest) explainNoRows(p *part, r *report.Report, values url.Values) error {
	unmatched, err := v.Reader.Unmatched(v.ctx, r, only(values, parameterNames(r.Parameters)...), v.viewer)
	for _, u := range unmatched {
		offer := hint{Text: u.String(), Tone: view.Warn}
		for _, name := range u.Nearest {
			offer.Links = append(offer.Links, view.Link{Text: name, URL: v.linkReplacing(u, name)})
		}
		p.hints, p.voidsTotals = append(p.hints, offer), true
	}
	if !p.voidsTotals && v.period.adjustable && !v.coversAllHistory() {
		p.hints = append(p.hints, hint{Text: "No job fits in this period.", ofTotals: true, Links: []view.Link{
			{Text: "Look in all of history", URL: address(v.route.path, overAllHistory(v.query))},
		}})
	}
	return err
}

// linkReplacing links to this page with a name in the place of a value that matched nothing.
func (v *pageRequest) linkReplacing(u report.Unmatched, name string) string {
	query := with(v.query, "after", "")
	for i, value := range query[u.Parameter] {
		items := strings.Split(value, ",")
		if value == u.Value {
			items = []string{value}
		}
		if at := slices.IndexFunc(items, func(s string) bool { return strings.TrimSpace(s) == u.Value }); at >= 0 {
			items[at] = report.Literal(name)
		}
		query[u.Parameter][i] = strings.Join(items, ",")
	}
	return address(v.route.path, query)
}

// explainIfEmpty is explainNoRows for the answer of one of the page's panels.
func (v *pageRequest) explainIfEmpty(r *report.Report, values url.Values, rows shared) {
	v.top(func(p *part) error {
		if a, err := rows(); err == nil && len(a.Rows) == 0 { // The panel reports a failure.
			return v.explainNoRows(p, r, values)
		}
		return nil
	})
}
