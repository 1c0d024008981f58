package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// output is the value of --output.
type output struct {
	// format is "table" for wide too.
	format  string
	wide    bool
	choices []string
	// fields are the only columns to write, if there are any.
	fields []string
}

// outputFlag gives a command the usual outputs, and any more that it handles itself.
func outputFlag(command *cobra.Command, more ...string) *output {
	o := &output{format: "table", choices: append([]string{"table", "wide", "csv", "json", "jsonl"}, more...)}
	command.Flags().VarP(o, "output", "o", "one of "+strings.Join(o.choices, ", "))
	completeWith(command, "output", o.choices)
	return o
}

func (o *output) String() string { return o.format }
func (o *output) Type() string   { return "format" }

func (o *output) Set(format string) error {
	if o.format = strings.ToLower(format); !slices.Contains(o.choices, o.format) {
		return fmt.Errorf("use one of %s", strings.Join(o.choices, ", "))
	}
	if o.wide = o.format == "wide"; o.wide {
		o.format = "table"
	}
	return nil
}

// addFields gives --fields to a command that is not made from the catalogue of reports.
func (o *output) addFields(command *cobra.Command) {
	command.Flags().StringSliceVar(&o.fields, "fields", nil, "these `columns` in place of the usual ones")
}

// write writes one of sluice's own tables that is no report.
func (o *output) write(w io.Writer, t *table.Table) error {
	t, err := t.Pick(o.fields)
	if err != nil {
		return usageError(fmt.Errorf("--fields: %w", err))
	}
	return o.writeAs(w, t, report.ScreenOf(t.Columns, o.fields))
}

// isForScreen reports whether a table is laid out for a person, and not for a program.
func (o *output) isForScreen(w io.Writer) bool {
	return o.wide || o.format == "table" && widthOf(w) > 0
}

func (o *output) writeAs(w io.Writer, t *table.Table, screen table.Screen) error {
	switch {
	case o.format == "csv":
		return t.WriteCSV(w)
	case o.format == "json":
		return t.WriteJSON(w)
	case o.format == "jsonl":
		return t.WriteJSONLines(w)
	case !o.isForScreen(w):
		return t.WriteText(w)
	case !o.wide:
		screen.Width = widthOf(w)
	}
	return paged(w, func(w io.Writer) error { return t.WriteScreen(w, screen) })
}

var (
	printable = table.Printable
	oneLine   = table.OneLine
	instant   = table.UnixInstant
)

// hours prints a total, with more decimals if it is small.
func hours(total float64) string {
	if total > 0 && total < 1 {
		return table.Prose.Sprintf("%.4f", total)
	}
	return table.Prose.Sprintf("%.1f", total)
}

// indent puts a prefix before every line.
func indent(prefix, lines string) string {
	return prefix + strings.ReplaceAll(lines, "\n", "\n"+prefix)
}
