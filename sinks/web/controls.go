package web

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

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
	Choices              []string
	Value                string
}

var fields = []field{
	{Name: "from", Label: "From", Example: "a date, or 30d"},
	{Name: "to", Label: "To (exclusive)", Example: "the latest job"},
	{Name: "timezone", Label: "Time zone", Example: "the site's"},
	{
		Name: "every", Label: "One bar for each", Example: "automatic",
		Choices: []string{"hour", "day", "week", "month", "year"},
	},
	{Name: "cluster", Label: "Cluster"},
	{Name: "account", Label: "Account"},
	{Name: "user", Label: "User"},
	{Name: "supervisor", Label: "Supervisor"},
	{Name: "partition", Label: "Partition"},
	{Name: "gpu-model", Label: "GPU model"},
	{Name: "state", Label: "State"},
	{Name: "job", Label: "Job id"},
	{Name: "name", Label: "Name holds"},
}

// notFilters are the parameters that narrow nothing but the period.
var notFilters = append([]string{"every", "top", "sort", "limit", "after", "fields", "with", "clip"}, menuParameters...)

func (v *pageRequest) controls() *controls {
	c := &controls{Action: address(v.route.path, nil), Switches: []choices{v.periodChoices(), v.unitChoices()}}
	rest := with(v.query, "after", "")
	if !rest.Has("from") && !v.period.from.IsZero() {
		rest.Set("from", v.period.from.Format(time.DateOnly))
	}
	for _, f := range fields {
		if slices.Contains(v.route.parameters, f.Name) {
			if f.Value = rest.Get(f.Name); rest.Has(f.Name) {
				rest[f.Name] = rest[f.Name][1:]
			}
			c.Fields = append(c.Fields, f)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(rest)) {
		for _, value := range rest[name] {
			c.Fields = append(c.Fields, field{Name: name, Value: value})
		}
		if !slices.Contains(notFilters, name) && name != v.route.path && v.query.Has(name) {
			c.Chips = append(c.Chips, view.Link{Text: chipText(name, v.query[name]), URL: v.selfLink(name, "")})
		}
	}
	return c
}

func chipText(name string, values []string) string {
	if name == "ran" && values[0] == "true" {
		return "Ran in the period"
	}
	return view.Title(strings.ReplaceAll(name, "-", "_")) + ": " + strings.Join(values, ", ")
}

func (v *pageRequest) periodChoices() choices {
	c := choices{Label: "Period"}
	for _, preset := range []struct{ text, from string }{
		{"48 hours", "48h"}, {"7 days", "7d"}, {"30 days", "default"}, {"90 days", "90d"},
		{"1 year", "1y"}, {"All", ""},
	} {
		query := with(v.query, "to", "", "every", "", "after", "")
		if query.Set("from", preset.from); preset.from == "default" {
			query.Del("from")
		}
		current := slices.Equal(query["from"], v.query["from"])
		c.Choices = append(c.Choices, view.Link{
			Text: preset.text, URL: address(v.route.path, query), Current: current && !v.query.Has("to"),
		})
	}
	return c
}

// stepChoices are the hourly to yearly views, each over a period that suits it.
func (v *pageRequest) stepChoices() (links []view.Link) {
	for _, s := range steps {
		links = append(links, view.Link{
			Text: s.adverb, URL: v.selfLink("every", s.every, "from", s.from, "to", ""),
			Current: s.every == v.period.every,
		})
	}
	return links
}

func (v *pageRequest) unitChoices() choices {
	c := choices{Label: "Unit"}
	for _, u := range units {
		c.Choices = append(c.Choices, view.Link{
			Text: strings.TrimSuffix(u.title(), "-hours"), URL: v.selfLink("measure", u.hours, "sort", ""),
			Current: u.hours == cmp.Or(v.query.Get("measure"), defaultMeasure),
		})
	}
	return c
}
