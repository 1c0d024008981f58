package report

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"iter"
	"reflect"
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

// TableOf returns a table of rows that are already in memory.
func TableOf(columns []string, rows [][]Cell) *Table {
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

// Table runs a query whose columns are not known beforehand.
func (r *Reader) Table(ctx context.Context, q Query) (*Table, error) {
	rows, err := r.query(ctx, q)
	if errors.Is(err, io.EOF) || errors.Is(err, sql.ErrNoRows) {
		return TableOf(nil, nil), nil // a statement with no result
	}
	if err != nil {
		return nil, err
	}
	return &Table{Columns: rows.Columns(), Rows: func(yield func([]Cell, error) bool) {
		defer rows.Close()
		types := rows.ColumnTypes()
		targets, values := make([]any, len(types)), make([]reflect.Value, len(types))
		dateOnly := make([]bool, len(types))
		for i, column := range types {
			scanType := column.ScanType()
			if scanType == nil { // the type of a bare NULL
				scanType = reflect.TypeFor[*string]()
			}
			target := reflect.New(scanType)
			targets[i], values[i] = target.Interface(), target.Elem()
			name := column.DatabaseTypeName()
			dateOnly[i] = strings.Contains(name, "Date") && !strings.Contains(name, "DateTime")
		}
		cells := make([]Cell, len(types))
		for rows.Next() {
			for _, value := range values {
				value.SetZero() // the driver leaves some targets alone for NULL
			}
			if err := rows.Scan(targets...); err != nil {
				yield(nil, err)
				return
			}
			for i, value := range values {
				cells[i] = cellOf(value, dateOnly[i])
			}
			if !yield(cells, nil) {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(nil, err)
		}
	}}, nil
}
