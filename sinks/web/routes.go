package web

import (
	"slices"

	"github.com/sluice-hpc/sluice/sinks/report"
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

func (r route) takes(parameter string) bool { return slices.Contains(r.parameters, parameter) }

// parameterNames returns the names of some parameters, after any further names.
func parameterNames(parameters []report.Parameter, more ...string) []string {
	names := slices.Clone(more)
	for _, p := range parameters {
		names = append(names, p.Name)
	}
	return names
}

var (
	// usageParameters leave out the choice of columns, since each chart and total needs its own.
	usageParameters = slices.DeleteFunc(parameterNames(report.Overview.Parameters, "last"),
		func(name string) bool { return name == "fields" || name == "with" })
	listParameters = append([]string{"sort", "limit", "fields", "with"}, usageParameters...)
	// menuParameters are the parameters that follow a visitor through the menu.
	menuParameters = []string{"from", "to", "last", "timezone", "measure"}
)

func routes() []route {
	all := []route{
		{"", "Overview", usageParameters, showOverview},
		{"search", "Search", []string{"q", "timezone", "measure"}, showSearch},
		{"jobs", "Jobs", parameterNames(report.Jobs.Parameters, "measure", "last"), showJobs},
		{"job", "Jobs", []string{"cluster", "job", "timezone"}, showJob},
		{"array", "Jobs", []string{"cluster", "array", "timezone", "outcome", "sort", "limit"}, showArray},
		{"fairshare", "Users", fairShareParameters, showFairShare},
		{"awards", "Awards", slices.Concat(awardParameters, menuParameters, []string{"sort"}), showAwards},
		{"burn-down", "Awards", awardParameters, showBurnDown},
		{"invoices", "Invoices", append([]string{"month", "payer"}, menuParameters...), showInvoices},
		{"invoice", "Invoices", []string{"invoice"}, showInvoice},
		{"rates", "Rates", append([]string{"cluster"}, menuParameters...), showRates},
		{"health", "Health", menuParameters, showHealth},
	}
	for _, s := range subjects {
		all = append(all,
			route{s.plural, s.section, listParameters, s.showAll},
			route{s.dimension, s.section, usageParameters, s.showOne})
	}
	return all
}
