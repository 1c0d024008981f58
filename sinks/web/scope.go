package web

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// describeScope tells a viewer who may not see everything whose jobs the page covers.
func (v *pageRequest) describeScope() {
	if v.viewer.Everything || v.route.section == "Rates" {
		return
	}
	carried, others := only(v.query, menuParameters...), v.otherSupervisors()
	divided := v.query.Has("supervisor") || v.route.path == "supervisors"
	v.start(new(part), func(p *part) error { // Even a single panel is shown with this.
		listing, err := v.Reader.Listing(v.ctx, v.viewer.Person)
		if err != nil {
			return err
		}
		if !listing.Listed() {
			p.hints, p.voidsTotals = []hint{{Text: unlistedWords(v.viewer), Tone: view.Warn}}, v.viewer.Login == ""
			return nil
		}
		if v.route.section == "Awards" || v.route.section == "Invoices" {
			return nil // These show whole figures, and say which.
		}
		scope, name := hint{Text: listedWords(listing)}, report.Literal(v.viewer.Person)
		if listing.Supervised > 0 {
			group := view.Link{Text: "Your group", URL: address("supervisor", with(carried, "supervisor", name))}
			if scope.Links = append(scope.Links, group); !divided {
				scope.Text += " A co-supervised job counts in full here."
			}
		}
		if len(listing.Logins) > 0 {
			own := view.Link{Text: "Your own usage", URL: address("person", with(carried, "person", name))}
			scope.Links = append(scope.Links, own)
		}
		if p.hints = []hint{scope}; others != "" {
			p.hints = append(p.hints, hint{Tone: view.Warn, Text: fmt.Sprintf("These are not the totals of %s. "+
				"They are only that supervisor's part of the jobs that you may see.", others)})
		}
		return nil
	})
}

func unlistedWords(viewer report.Viewer) string {
	const remedy = " An administrator can add you with “sluice people load people.csv”."
	if viewer.Login == "" {
		return fmt.Sprintf("You are signed in as “%s”, who is not in the people list, so no job is known to be yours.",
			viewer.Person) + remedy
	}
	return fmt.Sprintf("You are not in the people list. You see only the jobs of the login %s, "+
		"and none that the list gives to somebody.", viewer.Login) + remedy
}

func listedWords(listing report.Listing) string {
	var whose []string
	if len(listing.Logins) > 0 {
		whose = []string{"your own jobs (" + shortened(strings.Join(listing.Logins, ", "), 60) + ")"}
	}
	if listing.Supervised == 1 {
		whose = append(whose, "the jobs that one person ran under your supervision")
	} else if listing.Supervised > 1 {
		whose = append(whose, fmt.Sprintf("the jobs that %d people ran under your supervision", listing.Supervised))
	}
	return "This page covers only " + strings.Join(whose, " and ") + "."
}

// partMark follows the name of a supervisor whose figures the viewer sees only in part.
const partMark = " (in part)"

// seesPartOf reports whether the viewer may see only some of the jobs of a filter's supervisor.
func (v *pageRequest) seesPartOf(supervisor string) bool {
	return !v.viewer.Everything && supervisor != report.Literal(v.viewer.Person) && supervisor != report.FilterUnknown
}

// otherSupervisors names the supervisors that the page is filtered by, of whom the viewer sees only a part.
func (v *pageRequest) otherSupervisors() string {
	others := slices.DeleteFunc(slices.Clone(v.query["supervisor"]), func(s string) bool { return !v.seesPartOf(s) })
	return report.Unescape(strings.Join(others, ", "))
}
