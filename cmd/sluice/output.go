package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// output is the value of --output.
type output struct {
	format  string
	choices []string
	// fields are the only columns to write, if there are any.
	fields []string
}

// outputFlag gives a command the four outputs, and any more that it handles itself.
func outputFlag(command *cobra.Command, more ...string) *output {
	o := &output{format: "table", choices: append([]string{"table", "csv", "json", "jsonl"}, more...)}
	command.Flags().VarP(o, "output", "o", "one of "+strings.Join(o.choices, ", "))
	completeWith(command, "output", o.choices)
	return o
}

// completeWith has shells offer some choices for a flag that the command has.
func completeWith(command *cobra.Command, flag string, choices []string) {
	_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

func (o *output) String() string { return o.format }
func (o *output) Type() string   { return "format" }

func (o *output) Set(format string) error {
	if o.format = strings.ToLower(format); !slices.Contains(o.choices, o.format) {
		return fmt.Errorf("use one of %s", strings.Join(o.choices, ", "))
	}
	return nil
}

// addFields gives --fields to a command that is not made from the catalogue of reports.
func (o *output) addFields(command *cobra.Command) {
	command.Flags().StringSliceVar(&o.fields, "fields", nil, "these `columns` in place of the usual ones")
}

func (o *output) write(w io.Writer, t *table.Table) error {
	t, err := t.Pick(o.fields)
	if err != nil {
		return usageError(fmt.Errorf("--fields: %w", err))
	}
	switch o.format {
	case "csv":
		return t.WriteCSV(w)
	case "json":
		return t.WriteJSON(w)
	case "jsonl":
		return t.WriteJSONLines(w)
	default:
		return t.WriteText(w)
	}
}

// print runs a query and prints its rows.
func (a *app) print(ctx context.Context, o *output, asked query.Query) error {
	reader, err := a.reader(ctx)
	if err != nil {
		return err
	}
	rows, err := reader.Table(ctx, asked)
	if err != nil {
		return err
	}
	return o.write(a.stdout, rows)
}

var (
	printable = table.Printable
	oneLine   = table.OneLine
	instant   = table.UnixInstant
	prose     = table.Prose
)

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
