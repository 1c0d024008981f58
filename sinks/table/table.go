// Package table holds typed results, and writes them for a terminal, as CSV and as JSON.
package table

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// Table is a result whose rows are read once, as they arrive.
type Table struct {
	Columns []string
	// Rows may reuse the slice that it yields. It must be ranged over, or the
	// query's connection is not released.
	Rows iter.Seq2[[]Cell, error]
}

// Of returns a table of rows that are already in memory.
func Of(columns []string, rows [][]Cell) *Table {
	return &Table{Columns: columns, Rows: func(yield func([]Cell, error) bool) {
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	}}
}

// Pick returns a table with only some columns, in their order. With no names, it is the table itself.
func (t *Table) Pick(names []string) (*Table, error) {
	if len(names) == 0 {
		return t, nil
	}
	places := make([]int, len(names))
	for i, name := range names {
		if places[i] = slices.Index(t.Columns, name); places[i] < 0 {
			t.Rows(func([]Cell, error) bool { return false }) // releases the query
			return nil, fmt.Errorf("%.64q is not one of %s", name, strings.Join(t.Columns, ", "))
		}
	}
	return &Table{Columns: names, Rows: func(yield func([]Cell, error) bool) {
		picked := make([]Cell, len(places))
		for row, err := range t.Rows {
			if err != nil {
				yield(nil, err)
				return
			}
			for i, place := range places {
				picked[i] = row[place]
			}
			if !yield(picked, nil) {
				return
			}
		}
	}}, nil
}

// Collect reads all the rows into memory.
func (t *Table) Collect() ([][]Cell, error) {
	var rows [][]Cell
	for row, err := range t.Rows {
		if err != nil {
			return nil, err
		}
		rows = append(rows, slices.Clone(row))
	}
	return rows, nil
}

// IsEmpty waits for the first row, and reports whether there is none. Rows still gives them all.
func (t *Table) IsEmpty() (bool, error) {
	next, stop := iter.Pull2(t.Rows)
	first, err, found := next()
	if err != nil || !found {
		stop()
	}
	t.Rows = func(yield func([]Cell, error) bool) {
		defer stop()
		for row, err, more := first, err, found; more && yield(row, err); {
			row, err, more = next()
		}
	}
	return !found, err
}
