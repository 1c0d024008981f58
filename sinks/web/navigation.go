package web

import (
	"cmp"
	"net/url"

	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// readBilling finds out whether the menu and the units should offer money. If that fails they do not, and the page's
// own parts report the cause.
func (v *pageRequest) readBilling() { v.billing, _ = v.Reader.Billing(v.ctx, v.viewer) }

// addNavigation fills in the menu, the search box and the controls. It comes last, since it depends on what the page
// has found.
func (v *pageRequest) addNavigation() {
	carried := only(v.query, menuParameters...)
	entry := func(section, path string, query url.Values) {
		v.page.Menu = append(v.page.Menu,
			view.Link{Text: section, URL: address(path, query), Current: section == v.route.section})
	}
	entry("Overview", "", carried)
	entry("Accounts", "accounts", carried)
	entry("Users", "users", carried)
	entry("Clusters", "clusters", carried)
	entry("Jobs", "jobs", carried)
	entry("Awards", "awards", carried)
	if v.billing.Invoiced || v.billing.Priced && v.viewer.Everything {
		entry("Invoices", "invoices", carried)
	}
	entry("Rates", "rates", carried)
	if v.viewer.Everything {
		entry("Health", "health", only(v.query, "timezone")) // A period would hide the faults of older runs.
	}
	v.page.Viewer = cmp.Or(v.viewer.Person, v.viewer.Login)
	v.page.Search = &searchBox{Text: v.query.Get("q"), Carried: only(v.query, "timezone", "measure")}
	if v.period.adjustable {
		v.page.Controls = v.controls()
	}
}
