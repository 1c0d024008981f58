package web

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// controls let a visitor change a page's period, unit and filters.
type controls struct {
	Switches []choices
	// Chips show the filters in force; each link removes one.
	Chips  []view.Link
	Action string
	Fields []field
}

type choices struct {
	Label   string
	Choices []view.Link
}

// field is an input of the form. One without a label is hidden.
type field struct {
	Name, Label, Example string
	// Offers says that the browser can fetch its choices.
	Offers bool
	Value  string
}

var fields = []field{
	{Name: "from", Label: "From", Example: "the first job"},
	{Name: "to", Label: "To (exclusive)", Example: "the latest job"},
	{Name: "timezone", Label: "Time zone", Example: "the site's", Offers: true},
	{Name: "cluster", Label: "Cluster", Offers: true},
	{Name: "account", Label: "Account", Offers: true},
	{Name: "user", Label: "User", Offers: true},
	{Name: "person", Label: "Person", Offers: true},
	{Name: "supervisor", Label: "Supervisor", Offers: true},
	{Name: "partition", Label: "Partition", Offers: true},
	{Name: "qos", Label: "QOS", Offers: true},
	{Name: "gpu-model", Label: "GPU model", Offers: true},
	{Name: "state", Label: "State", Offers: true},
	{Name: "job", Label: "Job id", Example: "at any time"},
	{Name: "name", Label: "Name holds"},
}

// isFilter reports whether a parameter narrows the jobs by more than their time.
func isFilter(parameter string) bool {
	layout := []string{"every", "top", "sort", "limit", "after", "fields", "with", "clip", "by", "month", "year-start"}
	return !slices.Contains(layout, parameter) && !slices.Contains(menuParameters, parameter)
}

func (v *pageRequest) controls() *controls {
	c := &controls{Action: address(v.route.path, nil), Chips: v.chips(), Fields: v.fields()}
	if c.Switches = []choices{v.periodChoices()}; v.period.isMonth() {
		c.Switches = append(c.Switches, v.neighbouringMonths())
	}
	if v.route.takes("measure") {
		c.Switches = append(c.Switches, v.unitChoices())
	}
	if v.period.charted && v.period.every != "" {
		v.page.Tabs = v.stepChoices()
	}
	return c
}

// fields returns the form's inputs. Hidden ones carry on every parameter that has none of its own.
func (v *pageRequest) fields() (form []field) {
	rest := with(v.query, "after", "", "last", "", "month", "")
	if !rest.Has("from") && !v.period.from.IsZero() {
		rest.Set("from", strings.TrimSuffix(v.period.from.Format(time.DateTime), " 00:00:00"))
	}
	for _, f := range fields {
		if v.route.takes(f.Name) {
			if f.Value = rest.Get(f.Name); rest.Has(f.Name) {
				rest[f.Name] = rest[f.Name][1:]
			}
			form = append(form, f)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(rest)) {
		for _, value := range rest[name] {
			form = append(form, field{Name: name, Value: value})
		}
	}
	return form
}

func (v *pageRequest) chips() (chips []view.Link) {
	for _, name := range slices.Sorted(maps.Keys(v.query)) {
		if !isFilter(name) || name == v.route.path || !v.period.adjustable {
			continue
		}
		text := view.Title(strings.ReplaceAll(name, "-", "_")) + ": " +
			report.Unescape(strings.Join(v.query[name], ", "))
		if name == "ran" && v.query.Get(name) == "true" {
			text = "Ran in the period"
		}
		chips = append(chips, view.Link{Text: text, URL: v.selfLink(name, "")})
	}
	return chips
}

// periodChoices all count back from the same end, the last instant that the ledger knows of.
func (v *pageRequest) periodChoices() choices {
	c, rest, open := choices{Label: "Period"}, withoutPeriod(v.query), !v.query.Has("to")
	for _, preset := range []struct{ text, last string }{
		{"48 hours", "48h"}, {"7 days", "7d"}, {"30 days", defaultLast}, {"90 days", "90d"}, {"1 year", "1y"},
	} {
		start, _ := startOfLast(preset.last, v.period.to)
		byDefault := preset.last == defaultLast && !v.query.Has("from") && !v.query.Has("last")
		c.Choices = append(c.Choices, view.Link{
			Text: preset.text, URL: address(v.route.path, with(rest, "last", preset.last)),
			Current: open && (byDefault || start.Equal(v.period.from)),
		})
	}
	lastMonth, all := address(v.route.path, with(rest, "month", "last")), address(v.route.path, overAllHistory(rest))
	c.Choices = append(c.Choices, view.Link{Text: "Last month", URL: lastMonth, Current: v.period.lastMonth},
		view.Link{Text: "All", URL: all, Current: open && v.coversAllHistory()})
	return c
}

func (v *pageRequest) coversAllHistory() bool { return slices.Equal(v.query["from"], []string{""}) }

func (v *pageRequest) neighbouringMonths() choices {
	link := func(layout string, months time.Month) view.Link {
		start := monthStart(v.period.from, months)
		query := with(withoutPeriod(v.query), "month", start.Format("2006-01"), "every", v.query.Get("every"))
		return view.Link{Text: start.Format(layout), URL: address(v.route.path, query)}
	}
	return choices{Label: "Month", Choices: []view.Link{link("‹ Jan", -1), link("Jan ›", 1)}}
}

// stepChoices change the length of the bars, and never the period. They leave out the steps that do not suit it.
func (v *pageRequest) stepChoices() (links []view.Link) {
	for _, s := range steps {
		if bars, current := v.period.bars(s), s.every == v.period.every; current || bars >= 1 && bars <= mostBars {
			links = append(links, view.Link{Text: s.adverb, URL: v.selfLink("every", s.every), Current: current})
		}
	}
	return links
}

func (v *pageRequest) unitChoices() choices {
	c := choices{Label: "Unit"}
	for _, u := range units {
		if u != costUnit || v.billing.Priced || u == v.unit {
			c.Choices = append(c.Choices, view.Link{
				Text: strings.TrimSuffix(u.title(), "-hours"), URL: v.selfLink("measure", u.hours, "sort", ""),
				Current: u == v.unit,
			})
		}
	}
	return c
}
