package table

import (
	"io"
	"math"
	"strconv"
	"strings"
)

// WriteText lays out every column and row for a file or a pipe. Numbers are bare, so that awk and sort can read them.
func (t *Table) WriteText(w io.Writer) error {
	return t.eachPage(func(rows [][]Cell, _ bool) error {
		grid := make([]gridColumn, len(t.Columns))
		for i, name := range t.Columns {
			decimals, numeric := plainDecimals(rows, i)
			grid[i] = gridColumn{header: OneLine(name), alignRight: numeric}
			for _, row := range rows {
				grid[i].cells = append(grid[i].cells, plainText(row[i], decimals))
			}
		}
		return writeGrid(w, grid)
	})
}

// plainDecimals gives a column's largest number eight digits, and drops the zeros that all its numbers end in.
func plainDecimals(rows [][]Cell, column int) (decimals int, numeric bool) {
	largest := 1.0
	for _, row := range rows {
		if x, ok := row[column].Float(); ok {
			numeric, largest, decimals = true, max(largest, math.Abs(x)), max(decimals, decimalsIn(x))
		}
	}
	return min(decimals, max(7-int(math.Log10(largest)), 1)), numeric
}

// decimalsIn counts a number's decimals up to the sixth, beyond which they may be the noise of floating point.
func decimalsIn(x float64) int {
	_, fraction, _ := strings.Cut(strconv.FormatFloat(x, 'f', 6, 64), ".")
	return len(strings.TrimRight(fraction, "0"))
}

func plainText(cell Cell, decimals int) string {
	// A whole number stays as it is, since it may have more digits than a float.
	if x, ok := cell.Float(); ok && cell.Kind == KindNumber && (decimals > 0 || strings.Contains(cell.Text, ".")) {
		return strconv.FormatFloat(x, 'f', decimals, 64)
	}
	if cell.Kind == KindNull {
		return "NULL"
	}
	return OneLine(cell.Text)
}
