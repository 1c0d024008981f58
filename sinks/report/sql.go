package report

import (
	"fmt"
	"slices"
	"strings"
)

func selectList(columns []string) string {
	return "SELECT\n    " + strings.Join(columns, ",\n    ") + "\n"
}

func nested(query string) string {
	return "(\n    " + strings.ReplaceAll(query, "\n", "\n    ") + "\n)"
}

func fromQuery(query string) string { return "FROM " + nested(query) }

func orderParameters(byDefault string) []Parameter {
	return []Parameter{
		{Name: "sort", Help: "order by this column; -column for the largest first (default: " + byDefault + ")"},
		{Name: "limit", Type: TypeCount, Help: "at most this many rows (default: all)"},
	}
}

// sortColumn returns the column that was asked to be sorted by, if any, and its direction.
func (q *request) sortColumn(columns []string) (column string, descending bool) {
	column, descending = strings.CutPrefix(strings.ToLower(q.text("sort")), "-")
	if column = strings.ReplaceAll(column, "-", "_"); column != "" && !slices.Contains(columns, column) {
		q.refuse("sort", "%.64q is not one of %s", column, strings.Join(columns, ", "))
		return "", false
	}
	return column, descending
}

// orderBy sorts by the column asked for, then by the keys, and applies the limit.
func (q *request) orderBy(columns, keys []string) string {
	order := joinEach(keys, identifier)
	if column, descending := q.sortColumn(columns); descending {
		order = identifier(column) + " DESC, " + order
	} else if column != "" {
		order = identifier(column) + ", " + order
	}
	return "\nORDER BY " + order + q.limit()
}

func (q *request) limit() string {
	if limit := q.count("limit"); limit > 0 {
		return fmt.Sprint("\nLIMIT ", limit)
	}
	return ""
}
