package view

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// Data is a report's rows in memory.
type Data struct {
	Columns []string
	Rows    []Row
}

// Row holds cells by their column's name. A column that it lacks is NULL.
type Row map[string]table.Cell

// Read reads all of a table.
func Read(result *table.Table) (Data, error) {
	data := Data{Columns: result.Columns}
	for cells, err := range result.Rows {
		if err != nil {
			return Data{}, err
		}
		row := make(Row, len(cells))
		for i, cell := range cells {
			row[result.Columns[i]] = cell
		}
		data.Rows = append(data.Rows, row)
	}
	return data, nil
}

// Number returns a column's number, or NaN if it is unknown.
func (r Row) Number(column string) float64 {
	if x, ok := r[column].Float(); ok {
		return x
	}
	return math.NaN()
}

// Time returns a column's time or date, or the zero time.
func (r Row) Time(column string) time.Time {
	layout := time.RFC3339
	if len(r[column].Text) == len(time.DateOnly) {
		layout = time.DateOnly
	}
	t, _ := time.Parse(layout, r[column].Text) // NULL gives the zero time.
	return t
}

// Filter returns the value with which a filter finds the row's value of a dimension.
func (r Row) Filter(column string) string {
	switch cell := r[column]; {
	case cell.Kind == table.KindNull:
		return report.FilterUnknown
	case cell.Text == "":
		return report.FilterNone
	default:
		return report.Literal(cell.Text)
	}
}

// Where returns the rows whose column has some text.
func (d Data) Where(column, text string) Data {
	found := Data{Columns: d.Columns}
	for _, row := range d.Rows {
		if row[column].Text == text {
			found.Rows = append(found.Rows, row)
		}
	}
	return found
}

// Sum adds up what is known of a column. As in the reports, a total of nothing
// but unknowns and zeros is unknown: NaN.
func (d Data) Sum(column string) (sum float64) {
	unknown := false
	for _, row := range d.Rows {
		if x, known := row[column].Float(); known {
			sum += x
		} else {
			unknown = true
		}
	}
	if unknown && sum == 0 {
		return math.NaN()
	}
	return sum
}

// Largest returns the largest of a column's numbers, or 0.
func (d Data) Largest(column string) (largest float64) {
	for _, row := range d.Rows {
		if x := row.Number(column); x > largest {
			largest = x
		}
	}
	return largest
}

// LargestFirst sorts the rows by some columns, the first of which counts most. Unknowns come last.
func (d Data) LargestFirst(columns ...string) {
	for _, column := range slices.Backward(columns) {
		slices.SortStableFunc(d.Rows, func(a, b Row) int { return cmp.Compare(b.Number(column), a.Number(column)) })
	}
}

// Shown returns the given columns, or else all, less the period and less those
// that would say that nothing is left out.
func (d Data) Shown(columns ...string) []string {
	if columns == nil {
		columns = d.Columns
	}
	return slices.DeleteFunc(slices.Clone(columns), func(column string) bool {
		return column == "period" || report.IsGap(column) && d.Sum(column) == 0
	})
}

// Split groups the rows by some columns, in the order in which each group first appears.
func (d Data) Split(columns ...string) []Data {
	var groups []Data
	places := map[string]int{}
	for _, row := range d.Rows {
		key := ""
		for _, column := range columns {
			key += strconv.Quote(row[column].Text) + strconv.Itoa(int(row[column].Kind))
		}
		if _, seen := places[key]; !seen {
			places[key], groups = len(groups), append(groups, Data{Columns: d.Columns})
		}
		groups[places[key]].Rows = append(groups[places[key]].Rows, row)
	}
	return groups
}

// List returns a column's list of texts, or nil if it is none.
func (r Row) List(column string) (list []string) {
	if json.Unmarshal([]byte(r[column].Text), &list) != nil {
		return nil
	}
	return list
}

// Filled returns those of some columns in which any row has a value other than 0.
func (d Data) Filled(columns ...string) []string {
	return slices.DeleteFunc(slices.Clone(columns), func(column string) bool {
		return !slices.ContainsFunc(d.Rows, func(r Row) bool { return r[column].Text != "" && r[column].Text != "0" })
	})
}

// Keeping returns a copy of the rows with only some columns.
func (d Data) Keeping(columns ...string) Data {
	kept := Data{Columns: columns, Rows: make([]Row, len(d.Rows))}
	for i, row := range d.Rows {
		kept.Rows[i] = make(Row, len(columns))
		for _, column := range columns {
			kept.Rows[i][column] = row[column]
		}
	}
	return kept
}
