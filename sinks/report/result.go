package report

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"reflect"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// Table runs a query whose columns are not known beforehand.
func (r *Reader) Table(ctx context.Context, q query.Query) (*table.Table, error) {
	rows, err := query.Rows(ctx, r.conn, q)
	if errors.Is(err, io.EOF) || errors.Is(err, sql.ErrNoRows) {
		return table.Of(nil, nil), nil // a statement with no result
	}
	if err != nil {
		return nil, err
	}
	return &table.Table{Columns: rows.Columns(), Rows: func(yield func([]table.Cell, error) bool) {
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
		cells := make([]table.Cell, len(types))
		for rows.Next() {
			for _, value := range values {
				value.SetZero() // the driver leaves some targets alone for NULL
			}
			if err := rows.Scan(targets...); err != nil {
				yield(nil, err)
				return
			}
			for i, value := range values {
				cells[i] = table.CellOf(value, dateOnly[i])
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

// firstCells returns the text of the first column of a query's rows.
func (r *Reader) firstCells(ctx context.Context, q query.Query) (texts []string, err error) {
	result, err := r.Table(ctx, q)
	if err != nil {
		return nil, err
	}
	for cells, err := range result.Rows {
		if err != nil {
			return nil, err
		}
		texts = append(texts, cells[0].Text)
	}
	return texts, nil
}
