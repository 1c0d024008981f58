package web

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// awardParameters choose awards. A page's period does not, because each award has its own.
var awardParameters = []string{"at", "account", "cluster", "current", "in-force", "timezone"}

func (v *pageRequest) noAward() string {
	if v.viewer.Everything {
		return "No award applies. “sluice awards load awards.csv” reads them from a file."
	}
	return "No award applies. You see those under whose accounts you, or somebody whom you supervise, run jobs."
}

func showAwards(v *pageRequest) error {
	if v.page.Lead = "What is used and left of each award"; !v.viewer.Everything {
		v.page.Lead = "The awards that you or your people are members of. They count the jobs of all their members."
	}
	values := with(only(v.query, awardParameters...), "sort", v.query.Get("sort"))
	read := shared(sync.OnceValues(func() (answer, error) {
		return v.read(report.Allocations, with(values, "fields", view.AwardFields))
	}))
	v.explainIfEmpty(report.Allocations, only(values, "cluster"), read)
	v.panel("Awards", wide, func(p *view.Panel) error {
		allocations, err := read()
		if p.Empty = v.noAward(); err != nil || len(allocations.Rows) == 0 {
			return err
		}
		zone := allocations.Question.Zone
		at, err := schemas.ParseTime(cmp.Or(values.Get("at"), "now"), zone, time.Now())
		if err != nil {
			return err
		}
		p.Note, p.Sources = view.PaceNote, sources(report.Allocations, values)
		if values.Has("at") {
			p.Note = "As they stood on " + view.Instant(at.In(zone)) + ". " + p.Note
		}
		p.Summary = describeAwards(allocations.Rows, at)
		var columns []string
		p.Table, columns = view.Awards(allocations.Data, func(award view.Row, column string, cell *view.Cell) {
			v.linkAward(award, column, cell, at)
		})
		v.sortable(p.Table, columns, v.query.Get("sort"))
		return nil
	})
	return nil
}

// describeAwards has a sentence for each of a few awards. Of many, it takes those that run out first.
func describeAwards(awards []view.Row, at time.Time) (summary []view.Sentence) {
	const most = 4
	if len(awards) > most {
		awards = slices.DeleteFunc(slices.Clone(awards), func(award view.Row) bool {
			return award["runs_out"].Text == "" || !award.Time("end").After(at)
		})
		slices.SortStableFunc(awards, func(a, b view.Row) int { return a.Time("runs_out").Compare(b.Time("runs_out")) })
	}
	for _, award := range awards[:min(len(awards), most)] {
		summary = append(summary, describeAward(award, at))
	}
	if len(awards) > most {
		summary = append(summary, view.Sentence{Text: fmt.Sprintf("In all, %d run out before their end.", len(awards))})
	}
	return summary
}

// describeAward says what is left of an award at an instant, and when it runs out.
func describeAward(award view.Row, at time.Time) view.Sentence {
	amount := func(name string) string { return view.Show(award, award.AmountColumn(name)).Text }
	whole := amount("awarded")
	if resource := award["resource"].Text; resource != schemas.ResourceCost {
		whole += " " + view.Title(resource) + "-years"
	}
	name := joinNonEmpty(" on ", award["award"].Text, award["cluster"].Text)
	words := view.Sentence{Lead: fmt.Sprintf("%s has %s of %s left.", name, amount("left"), whole)}
	end, runsOut := view.Instant(award.Time("end")), view.Instant(award.Time("runs_out"))
	switch left := award.Amount("left"); {
	case math.IsNaN(left):
		words.Lead, words.Text = name+" has "+whole+".", "How much of that is used is not known."
	case award["kind"].Text == "average":
		words.Text = "It is an average to aim for until " + end + ", and cannot run out."
	case left <= 0 && award["runs_out"].Text != "":
		words.Lead, words.Tone = name+" ran out on "+runsOut+".", view.Bad
		words.Text = fmt.Sprintf("It has used %s of %s.", amount("used"), whole)
	case !award.Time("end").After(at):
		words.Text = "It ended on " + end + "."
	case award.Time("start").After(at):
		words.Text = "It starts on " + view.Instant(award.Time("start")) + "."
	case award["runs_out"].Text != "":
		words.Text, words.Tone = "At its pace so far it runs out on "+runsOut+", before its end on "+end+".", view.Warn
	case math.IsNaN(award.Number("pace")):
		words.Text = "The ledger covers none of its time, so its pace is not known."
	default:
		words.Text, words.Tone = "At its pace so far it lasts until its end on "+end+".", view.Good
	}
	return words
}

// ownAwards adds a panel of the awards in force that a scoped viewer is a member of.
func (v *pageRequest) ownAwards() {
	if v.viewer.Everything {
		return
	}
	v.panel("Awards", wide, func(p *view.Panel) error {
		holdings, err := v.holdings()
		if err != nil || !holdings.Awards {
			return cmp.Or(err, errOmit)
		}
		p.Deferred = address("awards", v.awardsInForce())
		return nil
	})
}

// awardsInForce returns the parameters for the awards that hold in the last second of the page's period. Unless the
// page was given an end, they stand as they do now, as on the page of all awards.
func (v *pageRequest) awardsInForce() url.Values {
	values := with(only(v.filters, "cluster", "timezone"), "in-force", table.Instant(v.period.to.Add(-time.Second)))
	if v.query.Has("to") && v.period.to.Before(time.Now()) {
		values.Set("at", table.Instant(v.period.to))
	}
	return values
}

// linkAward makes an award lead to its accounts and their jobs, over its own period up to an instant.
func (v *pageRequest) linkAward(award view.Row, column string, cell *view.Cell, at time.Time) {
	filters := with(only(v.query, "timezone"), "cluster", award["cluster"].Text,
		"from", award["start"].Text, "to", award["end"].Text, "measure", awardUnit(award))
	for _, account := range award.List("accounts") {
		filters.Add("account", report.Literal(account))
	}
	if award.Time("end").After(at) && award.Time("start").Before(at) {
		filters = with(filters, "to", v.query.Get("at"))
	}
	switch column {
	case "award":
		cell.Link = address("account", filters)
	case "used_years":
		if v.viewer.Everything { // A member's own jobs would not add up to it.
			cell.Link = address("jobs", with(filters, "ran", "true", "clip", "true"))
		}
	}
}

// awardUnit returns the unit of pages that is nearest to what an award counts.
func awardUnit(award view.Row) string {
	if u, err := parseUnit(award.AwardMeasure()); err == nil {
		return u.hours
	}
	return award["resource"].Text + "_hours"
}

// accountsOn returns the accounts that a page names, or else those that its runs used most.
func (v *pageRequest) accountsOn(b breakdowns) (accounts []string, err error) {
	if v.query.Has("account") {
		return v.query["account"], nil
	}
	used, err := b.by(v, "account")
	for _, row := range used.Rows {
		accounts = append(accounts, row.Filter("account"))
	}
	if accounts == nil {
		return nil, cmp.Or(err, errOmit)
	}
	return accounts, nil
}

// awardsOn adds a panel of the awards in force that cover a page's accounts. The browser fetches it after the page,
// because it counts from each award's start.
func (v *pageRequest) awardsOn(b breakdowns, title string, width bool, path string) {
	v.panel(title, width, func(p *view.Panel) error {
		holdings, err := v.holdings()
		if err != nil || !holdings.Awards {
			return cmp.Or(err, errOmit)
		}
		values := v.awardsInForce()
		values["account"], err = v.accountsOn(b)
		p.Deferred = address(path, values)
		return err
	})
}
