package web

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/api"
	"github.com/sluice-hpc/sluice/sinks/web/auth"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// route is one kind of page. All are one level deep, with names only in the
// query, so links are relative and no name can change a path.
type route struct {
	path string
	// section is the menu's entry that the page belongs to.
	section string
	// parameters are those that the page understands.
	parameters []string
	show       func(*pageRequest) error
}

// parameterNames returns the names of some parameters, after any further names.
func parameterNames(parameters []report.Parameter, more ...string) []string {
	for _, p := range parameters {
		more = append(more, p.Name)
	}
	return more
}

var (
	usageParameters = parameterNames(report.Overview.Parameters)
	// menuParameters are the parameters that follow a visitor through the menu.
	menuParameters = []string{"from", "to", "timezone", "measure"}
)

func routes() []route {
	all := []route{
		{"", "Overview", usageParameters, showOverview},
		{"jobs", "Jobs", parameterNames(report.Jobs.Parameters, "measure"), showJobs},
		{"job", "Jobs", []string{"cluster", "job", "timezone"}, showJob},
		{"array", "Jobs", []string{"cluster", "array", "timezone", "sort", "after"}, showArray},
		{"fairshare", "Accounts", fairShareParameters, showFairShare},
		{"awards", "Awards", slices.Concat(awardParameters, menuParameters, []string{"sort"}), showAwards},
		{"burn-down", "Awards", awardParameters, showBurnDown},
		{"invoices", "Invoices", append([]string{"month", "payer"}, menuParameters...), showInvoices},
		{"invoice", "Invoices", []string{"invoice"}, showInvoice},
		{"rates", "Rates", append([]string{"cluster"}, menuParameters...), showRates},
		{"health", "Health", menuParameters, showHealth},
	}
	for _, s := range subjects {
		all = append(all,
			route{s.plural, s.section, append([]string{"sort", "limit"}, usageParameters...), s.showAll},
			route{s.dimension, s.section, usageParameters, s.showOne})
	}
	return all
}

var menu = []struct {
	section, path  string
	administrators bool
}{
	{"Overview", "", false}, {"Accounts", "accounts", false}, {"Users", "users", false},
	{"Clusters", "clusters", false},
	{"Jobs", "jobs", false}, {"Awards", "awards", true}, {"Invoices", "invoices", false},
	{"Rates", "rates", false}, {"Health", "health", true},
}

func (s *Server) pageHandler(route route, pages api.Limiter) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		given, err := api.ParseQuery(r)
		query := normalize(given)
		if !maps.EqualFunc(given, query, slices.Equal) && route.section != "" {
			redirect(w, address(route.path, query))
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), api.RequestTime)
		defer cancel()
		v := &pageRequest{
			Dashboard: s.Dashboard, ctx: ctx, viewer: auth.ViewerOf(r), route: route, query: query,
			filters: url.Values{}, Reader: s.Dashboard.Reader.ForOnePage(),
		}
		v.holdings = sync.OnceValues(func() (report.Holdings, error) { return v.Reader.Holdings(ctx) })
		v.addMenu()
		if err == nil {
			err = v.checkParameters()
		}
		if err == nil {
			err = v.fill(pages)
		}
		status := v.finish(err, func(err error) api.Problem { return api.Explain(s.Log, r, err) })
		s.render(w, r, status, &v.page)
	})
}

// fill works out the page's content. It makes room for the next page before a slow client has read this one.
func (v *pageRequest) fill(pages api.Limiter) error {
	if err := pages.Acquire(v.ctx); err != nil {
		return err
	}
	defer pages.Release()
	defer v.working.Wait()
	return v.route.show(v)
}

// spaceInJobID matches a job id such as 1+0 that was typed into an address, where a plus sign stands for a space.
// A component's offset is small, so two ids with a space between them are not taken for one.
var spaceInJobID = regexp.MustCompile(`\b(\d+) (\d{1,3})\b`)

// normalize drops what a form leaves empty, so that addresses are fit to share. An empty
// from stays: it means all of history, where none means the last days.
func normalize(given url.Values) url.Values {
	query := url.Values{}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		for _, value := range given[key] {
			if key == "job" {
				value = spaceInJobID.ReplaceAllString(value, "$1+$2")
			}
			if value != "" || key == "from" {
				query.Add(strings.ReplaceAll(key, "_", "-"), value)
			}
		}
	}
	return query
}

func (v *pageRequest) checkParameters() error {
	for _, name := range slices.Sorted(maps.Keys(v.query)) {
		if !slices.Contains(v.route.parameters, name) && v.route.section != "" {
			return api.BadRequest("%s: this page has no such parameter", name)
		}
	}
	if top, err := strconv.Atoi(v.query.Get("top")); err == nil && top > listRows {
		return api.BadRequest("top: a ranking has at most %d rows; its CSV has all", listRows)
	}
	return nil
}

// addMenu fills in the menu and the viewer's name.
func (v *pageRequest) addMenu() {
	v.page.Title = v.route.section
	if v.page.Viewer = v.viewer.Person; v.page.Viewer == "" {
		v.page.Viewer = v.viewer.Login
	}
	for _, entry := range menu {
		if v.viewer.Everything || !entry.administrators {
			v.page.Menu = append(v.page.Menu, view.Link{
				Text: entry.section, URL: address(entry.path, only(v.query, menuParameters...)),
				Current: entry.section == v.route.section,
			})
		}
	}
}
