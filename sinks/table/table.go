// Package table holds typed results, and writes them as CSV and JSON.
package table

import (
	"iter"
	"slices"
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
