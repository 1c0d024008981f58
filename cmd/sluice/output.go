package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	pretty "github.com/jedib0t/go-pretty/v6/table"
	"github.com/jedib0t/go-pretty/v6/text"
	"github.com/spf13/cobra"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// output is the value of --output.
type output struct {
	format  string
	choices []string
}

// outputFlag gives a command the four outputs, and any more that it handles itself.
func outputFlag(command *cobra.Command, more ...string) *output {
	o := &output{format: "table", choices: append([]string{"table", "csv", "json", "jsonl"}, more...)}
	command.Flags().VarP(o, "output", "o", "one of "+strings.Join(o.choices, ", "))
	_ = command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(o.choices, cobra.ShellCompDirectiveNoFileComp))
	return o
}

func (o *output) String() string { return o.format }
func (o *output) Type() string   { return "format" }

func (o *output) Set(format string) error {
	if o.format = strings.ToLower(format); !slices.Contains(o.choices, o.format) {
		return fmt.Errorf("use one of %s", strings.Join(o.choices, ", "))
	}
	return nil
}

func (o *output) write(w io.Writer, t *table.Table) error {
	switch o.format {
	case "csv":
		return t.WriteCSV(w)
	case "json":
		return t.WriteJSON(w)
	case "jsonl":
		return t.WriteJSONLines(w)
	default:
		return writeTable(w, t)
	}
}

// print runs a query and prints its rows.
func (a *app) print(ctx context.Context, o *output, query query.Query) error {
	reader, err := a.reader(ctx)
	if err != nil {
		return err
	}
	rows, err := reader.Table(ctx, query)
	if err != nil {
		return err
	}
	return o.write(a.stdout, rows)
}

// pageRows is how many rows are laid out at once, so that a table of any length
// takes the same memory.
const pageRows = 5000

func writeTable(w io.Writer, t *table.Table) error {
	var page [][]table.Cell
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

func writePage(w io.Writer, columns []string, rows [][]table.Cell) error {
	page := pretty.NewWriter()
	page.SetStyle(pretty.StyleLight)
	page.Style().Format.Header = text.FormatDefault
	page.Style().Options.DrawBorder, page.Style().Options.SeparateColumns = false, false
	header, lines := make(pretty.Row, len(columns)), make([]pretty.Row, len(rows))
	var layout []pretty.ColumnConfig
	for column, name := range columns {
		header[column] = printable(name)
		decimals, numeric := decimalsOf(rows, column)
		if numeric {
			layout = append(layout, pretty.ColumnConfig{Number: column + 1, Align: text.AlignRight, AlignHeader: text.AlignRight})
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
func decimalsOf(rows [][]table.Cell, column int) (decimals int, numeric bool) {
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

func display(cell table.Cell, decimals int) string {
	if x, ok := cell.Float(); ok && decimals > 0 {
		return strconv.FormatFloat(x, 'f', decimals, 64)
	}
	if cell.Kind == table.KindNull {
		return "NULL"
	}
	return oneLine(cell.Text)
}

func oneLine(s string) string { return printable(strings.ReplaceAll(s, "\n", `\n`)) }

// printable spells out control characters other than newlines. A job's name could
// otherwise drive the terminal.
func printable(s string) string {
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

// prose prints numbers with thousands separators.
var prose = message.NewPrinter(language.English)

// hours prints a total, with more decimals if it is small.
func hours(total float64) string {
	if total > 0 && total < 1 {
		return prose.Sprintf("%.4f", total)
	}
	return prose.Sprintf("%.1f", total)
}

// indent puts a prefix before every line.
func indent(prefix, lines string) string {
	return prefix + strings.ReplaceAll(lines, "\n", "\n"+prefix)
}

func instant(unix int64) string { return time.Unix(unix, 0).UTC().Format(time.RFC3339) }
