package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/sluice-hpc/sluice/sinks/report"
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
	// download is the file name of the one chart that is wanted in place of the page, and onlyPanel that of the one
	// panel that is wanted on it. Both are usually empty.
	download, onlyPanel string
	period              period
	unit                unit
	holdings            func() (report.Holdings, error)
	// billing is set once working is done.
	billing report.Billing

	page    page
	parts   []*part
	working sync.WaitGroup
}

func newPageRequest(ctx context.Context, d *Dashboard, viewer report.Viewer, r route, query url.Values) *pageRequest {
	v := &pageRequest{
		Dashboard: d, Reader: d.Reader.ForOnePage(), ctx: ctx, viewer: viewer, route: r,
		query: with(query, "chart", "", "panel", ""), filters: url.Values{},
		download: query.Get("chart"), onlyPanel: query.Get("panel"),
	}
	v.page.Title = r.section
	v.holdings = sync.OnceValues(func() (report.Holdings, error) { return v.Reader.Holdings(ctx) })
	return v
}

// part is a panel, or something for the top of the page. Its goroutine owns it until pageRequest.working is done.
type part struct {
	view.Panel
	figures []view.Figure
	notices []string
	hints   []hint
	// voidsTotals says that the page's totals would mislead, because no job could have counted in them.
	voidsTotals bool
	err         error
}

// errOmit leaves out a panel that does not apply.
var errOmit = errors.New("the panel does not apply")

// The widths of a panel.
const (
	half = false
	wide = true
)

// start adds a part, and starts to fill it. A panic fails only that part. The HTTP server does not recover one in this
// goroutine, so it would end the process, and with it the scrapers of `sluice run`.
func (v *pageRequest) start(p *part, fill func(*part) error) {
	v.parts = append(v.parts, p)
	v.working.Go(func() {
		defer func() {
			if cause := recover(); cause != nil {
				p.err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
		}()
		p.err = fill(p)
	})
}

// top adds a part for the top of the page.
func (v *pageRequest) top(fill func(*part) error) {
	if v.onlyPanel == "" {
		v.start(new(part), fill)
	}
}

// panel adds a panel, unless only another is wanted.
func (v *pageRequest) panel(title string, width bool, fill func(*view.Panel) error) {
	if v.download != "" && !v.isDownloading(title) || v.onlyPanel != "" && v.onlyPanel != fileName(title) {
		return
	}
	p := &part{Panel: view.Panel{Title: title, Wide: width, Empty: "Nothing in this period."}}
	if v.period.uncovered {
		p.Empty = "The ledger does not cover this period."
	}
	v.start(p, func(p *part) error { return fill(&p.Panel) })
}

// slowPanel adds a wide panel that reads every run of the period. The browser fetches it once the rest shows.
func (v *pageRequest) slowPanel(title string, fill func(*view.Panel) error) {
	if v.onlyPanel == "" {
		fill = func(p *view.Panel) error {
			p.Deferred = v.selfLink("panel", fileName(title))
			return nil
		}
	}
	v.panel(title, wide, fill)
}

// gather puts the parts on the page, and returns its status. A part that failed says so in its place, unless the
// request itself is at fault.
func (v *pageRequest) gather(err error, explain func(error) api.Problem) (status int) {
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
		v.page.Notices, v.page.Hints = append(v.page.Notices, p.notices...), append(v.page.Hints, p.hints...)
		if v.page.Figures = append(v.page.Figures, p.figures...); p.Title != "" {
			v.page.Panels = append(v.page.Panels, v.withDownloads(p.Panel))
		}
	}
	if err != nil {
		return v.fail(explain(err))
	}
	if slices.ContainsFunc(v.parts, func(p *part) bool { return p.voidsTotals }) {
		v.page.Figures, v.page.Notices, v.page.Uncovered, v.page.Lead, v.period.charted = nil, nil, nil, "", false
		v.page.Hints = slices.DeleteFunc(v.page.Hints, func(h hint) bool { return h.ofTotals })
		v.page.Panels = slices.DeleteFunc(v.page.Panels, func(p view.Panel) bool { return p.Error == "" })
	}
	return status
}

// fail puts a problem in the place of the page's content.
func (v *pageRequest) fail(problem api.Problem) (status int) {
	v.page.Title = cmp.Or(v.page.Title, http.StatusText(problem.Status))
	v.page.Problem, v.page.Figures, v.page.Panels, v.page.Live = sentence(problem.Message), nil, nil, false
	return problem.Status
}
