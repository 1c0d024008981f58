package view

import (
	"math"
	"slices"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// Tabulate lays out some columns of data. adjust, unless nil, may change each
// cell. There is no table without rows.
func Tabulate(data Data, shown []string, adjust func(row Row, column string, cell *Cell)) *Table {
	if len(data.Rows) == 0 {
		return nil
	}
	result := &Table{Rows: make([][]Cell, len(data.Rows))}
	for _, column := range shown {
		numeric := report.UnitOf(column) == columns.Hours
		for i, row := range data.Rows {
			cell := Show(row, column)
			if numeric = numeric || cell.Numeric; adjust != nil {
				adjust(row, column, &cell)
			}
			result.Rows[i] = append(result.Rows[i], cell)
		}
		for _, cells := range result.Rows {
			cells[len(cells)-1].Numeric = numeric
		}
		result.Columns = append(result.Columns, Column{Title: Title(column), Numeric: numeric})
	}
	return result
}

// Gauge draws each row's part of a whole beside a column's figure, and emphasizes that column.
func Gauge(result *Table, data Data, shown []string, column string, whole float64) {
	result.Emphasize(slices.Index(shown, column))
	for i, row := range data.Rows {
		if part := math.Round(1000*row.Number(column)/whole) / 10; part >= 0 {
			result.Rows[i][slices.Index(shown, column)].Bar = &part
		}
	}
}

// Emphasize makes a column the one that the table is about, which a narrow screen shows first. The table may be nil.
func (t *Table) Emphasize(column int) {
	if t == nil {
		return
	}
	for i := range t.Columns {
		t.Columns[i].Key = i == column
	}
	for _, row := range append(slices.Clip(t.Rows), t.Total) {
		for i := range row {
			row[i].Key = i == column
		}
	}
}
