package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/query"
)

func selectList(columns []string) string {
	return "SELECT\n    " + strings.Join(columns, ",\n    ") + "\n"
}

func nested(query string) string {
	return "(\n    " + strings.ReplaceAll(query, "\n", "\n    ") + "\n)"
}

func fromQuery(query string) string { return "FROM " + nested(query) }

// column is a name and its SQL.
type column struct{ name, value string }

func (c column) String() string { return c.value + " AS " + identifier(c.name) }

// shown returns columns of r as they are, with times in the request's zone.
func (q *request) shown(names ...string) []column {
	columns := make([]column, len(names))
	for i, name := range names {
		columns[i] = column{name, "r." + identifier(name)}
		if slices.Contains(timeColumns, name) {
			columns[i].value = q.local(columns[i].value)
		}
	}
	return columns
}

var timeColumns = []string{"at", "since", "until", "start", "end", "recovered_at", "first_breach"}

// listing selects columns from some clauses, in the order that was asked for and then by the keys.
func (q *request) listing(columns []column, clauses string, keys ...string) string {
	names, list := make([]string, len(columns)), make([]string, len(columns))
	for i, c := range columns {
		names[i], list[i] = c.name, c.String()
	}
	return selectList(list) + clauses + q.orderBy(names, keys)
}

func orderParameters(byDefault string) []Parameter {
	return []Parameter{
		{Name: "sort", Help: "order by this column; -column for the largest first (default: " + byDefault + ")"},
		{Name: "limit", Type: TypeCount, Help: "at most this many rows (default: all)"},
	}
}

// sortColumn returns the column that was asked to be sorted by, if any, and its direction.
func (q *request) sortColumn(columns []string) (name string, descending bool) {
	name, descending = strings.CutPrefix(strings.ToLower(q.text("sort")), "-")
	if name = strings.ReplaceAll(name, "-", "_"); name != "" && !slices.Contains(columns, name) {
		q.refuse("sort", "%.64q is not one of %s", name, strings.Join(columns, ", "))
		return "", false
	}
	return name, descending
}

// orderBy sorts by the column asked for, then by the keys, and applies the limit.
func (q *request) orderBy(columns, keys []string) string {
	order := query.JoinEach(keys, identifier)
	if name, descending := q.sortColumn(columns); descending {
		order = identifier(name) + " DESC, " + order
	} else if name != "" {
		order = identifier(name) + ", " + order
	}
	return "\nORDER BY " + order + q.limit()
}

func (q *request) limit() string {
	if limit := q.count("limit"); limit > 0 {
		return fmt.Sprint("\nLIMIT ", limit)
	}
	return ""
}
