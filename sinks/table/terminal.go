package table

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	pretty "github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
)

// pageRows is how many rows are laid out at once, so that a table of any length
// takes the same memory.
const pageRows = 5000

// WriteText lays the rows out in columns, for a terminal.
func (t *Table) WriteText(w io.Writer) error {
	var page [][]Cell
	for row, err := range t.Rows {
		if err != nil {
			return err
		}
		if len(page) == pageRows {
			if err := writePage(w, t.Columns, page); err != nil {
				return err
			}
			page = page[:0]
		}
		page = append(page, slices.Clone(row))
	}
	if len(t.Columns) == 0 {
		return nil
	}
	return writePage(w, t.Columns, page)
}

func writePage(w io.Writer, columns []string, rows [][]Cell) error {
	page := pretty.NewWriter()
	page.SetStyle(pretty.StyleLight)
	page.Style().Format.Header = text.FormatDefault
	page.Style().Options.DrawBorder, page.Style().Options.SeparateColumns = false, false
	header, lines := make(pretty.Row, len(columns)), make([]pretty.Row, len(rows))
	var layout []pretty.ColumnConfig
	for column, name := range columns {
		header[column] = Printable(name)
		decimals, numeric := decimalsOf(rows, column)
		if numeric {
			layout = append(layout,
				pretty.ColumnConfig{Number: column + 1, Align: text.AlignRight, AlignHeader: text.AlignRight})
		}
		for i, row := range rows {
			lines[i] = append(lines[i], display(row[column], decimals))
		}
	}
	page.AppendHeader(header)
	page.AppendRows(lines)
	page.SetColumnConfigs(layout)
	page.SuppressTrailingSpaces()
	_, err := fmt.Fprintln(w, page.Render())
	return err
}

// decimalsOf gives a column's largest number eight digits, and drops the zeros
// that all its numbers end in. The other outputs keep every digit.
func decimalsOf(rows [][]Cell, column int) (decimals int, numeric bool) {
	largest := 1.0
	for _, row := range rows {
		if x, ok := row[column].Float(); ok {
			_, fraction, _ := strings.Cut(strconv.FormatFloat(x, 'f', 6, 64), ".")
			numeric, largest = true, max(largest, math.Abs(x))
			decimals = max(decimals, len(strings.TrimRight(fraction, "0")))
		}
	}
	return min(decimals, max(7-int(math.Log10(largest)), 1)), numeric
}

func display(cell Cell, decimals int) string {
	if x, ok := cell.Float(); ok && decimals > 0 && cell.Kind != KindDecimal {
		return strconv.FormatFloat(x, 'f', decimals, 64)
	}
	if cell.Kind == KindNull {
		return "NULL"
	}
	return OneLine(cell.Text)
}

// OneLine is Printable with newlines spelled out too.
func OneLine(s string) string { return Printable(strings.ReplaceAll(s, "\n", `\n`)) }

// Printable spells out control characters other than newlines. A job's name could
// otherwise drive the terminal.
func Printable(s string) string {
	var out strings.Builder
	for _, r := range s {
		if r != '\n' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
