package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
)

// column declares a column of a report. Without SQL, it is the column of that name in the rows r that the report reads.
var column = columns.Declare

var (
	periodColumn = column("period", columns.Time,
		"The start of the hour, day, week, month, quarter or year; without `--every`, of the report.")
	clusterColumn = columns.Job.Pick("cluster")[0]
)

// plain returns columns that the rows r already hold under their names.
func plain(sets ...columns.Set) columns.Set {
	all := slices.Concat(sets...)
	for i := range all {
		all[i].SQL = ""
	}
	return all
}

// layout is the columns and the order of one answer.
type layout struct {
	q         *request
	available columns.Set
	shown     []string
	// sort is the column that was asked to be sorted by, if any.
	sort       string
	descending bool
}

// chosenFields returns the usual columns, or those that `fields` names in their place, and then those of `with`.
func (q *request) chosenFields(usual []string) (names []string) {
	asked := q.list("fields")
	if asked == nil {
		asked = usual
	}
	for _, name := range slices.Concat(asked, q.list("with")) {
		_, isColumn := q.report.Columns.Find(name) // as share is, in fairshare
		if bundle, found := columns.Bundles[name]; found && !isColumn {
			names = appendNew(names, bundle...)
		} else {
			names = appendNew(names, name)
		}
	}
	return names
}

// layout chooses among some columns. The keys always come first, and each total brings what it leaves out.
func (q *request) layout(available columns.Set, keys, usual []string) layout {
	l := layout{q: q, available: available, shown: appendNew(slices.Clone(keys), q.chosenFields(usual)...)}
	for i := 0; i < len(l.shown); i++ { // the list grows
		c, found := available.Find(l.shown[i])
		if !found {
			q.refuse("fields", "%s is not a column with these parameters: see by", l.shown[i])
			return layout{q: q, available: available, shown: available.Names()[:1]}
		}
		l.shown = appendNew(l.shown, c.LeftOut...)
	}
	l.sort, l.descending = q.sortColumn(available.Names())
	return l
}

// sortColumn returns the column that was asked to be sorted by, if any, and its direction.
func (q *request) sortColumn(sortable []string) (name string, descending bool) {
	name, descending = strings.CutPrefix(q.text("sort"), "-")
	if name = columnName(name); name != "" && !slices.Contains(sortable, name) {
		q.refuse("sort", "%.64q is not one of %s", name, strings.Join(sortable, ", "))
		return "", false
	}
	return name, descending
}

// without returns the report's columns, less the dimensions that the rows are not grouped by.
func (q *request) without(dimensions columns.Set, by []string) columns.Set {
	return slices.DeleteFunc(slices.Clone(q.report.Columns), func(c columns.Column) bool {
		_, isDimension := dimensions.Find(c.Name)
		return isDimension && !slices.Contains(by, c.Name)
	})
}

// needed returns the columns that are shown or sorted by, and some more.
func (l layout) needed(more ...string) []string {
	return appendNew(slices.Clone(l.shown), append([]string{l.sort}, more...)...)
}

// selected returns the SQL that computes the needed columns, under their names.
func (l layout) selected(more ...string) (list []string) {
	for _, c := range l.available.Pick(l.needed(more...)...) {
		list = append(list, query.Named(cmp.Or(c.SQL, "r."+query.Identifier(c.Name)), c.Name))
	}
	return list
}

// over returns the outermost SELECT on a table that has the needed columns. The rows come in the order that was
// asked for, and then in that of some terms, each of which starts with a column's name.
func (l layout) over(table string, order ...string) query.Clauses {
	result := query.Clauses{From: table + " AS r", Limit: l.q.count("limit")}
	for _, c := range l.available.Pick(l.shown...) {
		value := "r." + query.Identifier(c.Name)
		if c.Unit == columns.Time {
			value = l.q.frame.Local(value)
		}
		result.Columns = append(result.Columns, query.Named(value, c.Name))
	}
	if l.sort != "" {
		result.OrderBy = []string{"r." + query.Identifier(l.sort) + direction(l.descending)}
	}
	for _, term := range order {
		result.OrderBy = append(result.OrderBy, "r."+query.Identifier(term))
	}
	return result
}

func direction(descending bool) string {
	if descending {
		return " DESC"
	}
	return ""
}

// listView lists a table that has all the report's columns. Each filter among the report's parameters applies to
// the column of its name.
func (q *request) listView(table string, order ...string) query.Clauses {
	result := q.layout(q.report.Columns, nil, q.report.Columns.Names()).over(table, order...)
	for _, parameter := range q.report.Parameters {
		if _, found := q.report.Columns.Find(parameter.Name); found && parameter.Type == TypeList {
			result.Where = append(result.Where, q.matching(parameter.Name))
		}
	}
	return result
}
