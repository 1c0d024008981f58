package report

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
)

// This file completes a question with what the site has set: its zone, and the further columns of its people list.

type siteSettings struct {
	Timezone   string   `ch:"timezone"`
	Attributes []string `ch:"attributes"`
}

func (q *request) site(ctx context.Context) siteSettings {
	return selectOne[siteSettings](ctx, q, query.Query{SQL: "SELECT timezone, attributes FROM site_settings"})
}

func (q *request) takeSiteZone(ctx context.Context) {
	if _, takesZone := q.report.Parameter("timezone"); takesZone && q.text("timezone") == "" {
		q.values.Set("timezone", q.site(ctx).Timezone)
		q.readZone()
	}
}

// attribute is a further column of the people list. Its name is a user's text, so a query knows it as column, and
// only the answer has the label.
type attribute struct{ name, label, column string }

// attributePrefix tells an attribute from a column of the report that has its name: person_state from state.
const attributePrefix = "person_"

// takeAttributes makes the attributes that a question names columns of its report.
func (q *request) takeAttributes(ctx context.Context) {
	by, _ := q.report.Parameter("by")
	var asked []string
	if by.TakesAttributes {
		asked = slices.DeleteFunc(q.words("by"), func(word string) bool { return slices.Contains(by.Choices, word) })
	}
	if len(asked) == 0 && !q.report.listsAttributes {
		return
	}
	var labels []string
	var taken []attribute
	for _, name := range q.site(ctx).Attributes {
		label := name
		_, isColumn := q.report.Columns.Find(name)
		if isColumn && name == "email" {
			continue
		}
		for ; isColumn || slices.Contains(labels, label); isColumn = false {
			label = attributePrefix + label
		}
		if labels = append(labels, label); q.report.listsAttributes || slices.Contains(asked, label) {
			taken = append(taken, attribute{name, label, fmt.Sprint("attribute_", len(taken)+1)})
		}
	}
	for _, word := range asked {
		if !slices.Contains(labels, word) {
			q.refuse("by", "%.64q is not one of %s", word, strings.Join(slices.Concat(by.Choices, labels), ", "))
		}
	}
	q.report = q.report.withAttributes(taken)
	q.renameAttributes()
}

// words returns the items of a parameter that names columns, spelled as columns are.
func (q *request) words(name string) (words []string) {
	for item := range strings.SplitSeq(strings.Join(q.values[name], ","), ",") {
		words = appendNew(words, schemas.AttributeName(item))
	}
	return words
}

// renameAttributes puts the query's names of the attributes in the place of their labels.
func (q *request) renameAttributes() {
	for _, name := range []string{"by", "fields", "with", "sort"} {
		if !q.values.Has(name) {
			continue
		}
		words := q.words(name)
		for i, word := range words {
			for _, a := range q.report.attributes {
				if a.label == word {
					words[i] = a.column
				}
			}
		}
		renamed := strings.Join(words, ",")
		if name == "sort" && strings.HasPrefix(q.text(name), "-") {
			renamed = "-" + renamed
		}
		q.values.Set(name, renamed)
	}
}

// withAttributes returns a copy of the report that has more columns.
func (r *Report) withAttributes(attributes []attribute) *Report {
	wider := *r
	wider.attributes, wider.Columns, wider.Parameters = attributes, slices.Clone(r.Columns), slices.Clone(r.Parameters)
	for _, a := range attributes {
		wider.Columns = append(wider.Columns, column(a.column, columns.Text, ""))
		for i, p := range wider.Parameters {
			if p.Name == "by" || p.Name == "fields" || p.Name == "with" {
				wider.Parameters[i].Choices = append(slices.Clip(p.Choices), a.column)
			}
		}
	}
	return &wider
}

// labelAttributes gives an answer's columns the names that the people list has for them.
func (r *Report) labelAttributes(names []string) {
	for i, name := range names {
		for _, a := range r.attributes {
			if a.column == name {
				names[i] = a.label
			}
		}
	}
}
