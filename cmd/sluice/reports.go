package main

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/sinks/report"
)

// parameterFlag is a flag that hands its values to a report unread.
type parameterFlag struct {
	report.Parameter
	values url.Values
}

func (f parameterFlag) String() string { return f.Default }

func (f parameterFlag) Type() string {
	return [...]string{
		report.TypeText: "text", report.TypeList: "list", report.TypeSwitch: "bool", report.TypeCount: "number", report.TypeTime: "time",
	}[f.Parameter.Type]
}

func (f parameterFlag) Set(value string) error {
	if f.Parameter.Type != report.TypeList {
		f.values.Del(f.Name)
	}
	f.values.Add(f.Name, value)
	return nil
}

// reportCommand makes a command print a report, with a flag for each parameter.
func (a *app) reportCommand(asked *report.Report, command *cobra.Command) *cobra.Command {
	values := url.Values{}
	command.Args = cobra.NoArgs
	command.Flags().SortFlags = false
	for _, parameter := range asked.Parameters {
		const mostChoicesShown = 12
		help := parameter.Help
		if n := len(parameter.Choices); n > 0 && n <= mostChoicesShown {
			help += ": " + strings.Join(parameter.Choices, ", ")
		}
		flag := command.Flags().VarPF(parameterFlag{parameter, values}, parameter.Name, "", help)
		if parameter.Type == report.TypeSwitch {
			flag.NoOptDefVal = "true"
		}
		_ = command.RegisterFlagCompletionFunc(parameter.Name, cobra.FixedCompletions(parameter.Choices, cobra.ShellCompDirectiveNoFileComp))
	}
	format := outputFlag(command)
	showSQL := command.Flags().Bool("sql", false, "print the query instead of running it")
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx := command.Context()
		reader, err := a.reader(ctx)
		if err != nil {
			return err
		}
		question, err := reader.Prepare(ctx, asked, values, report.Viewer{Everything: true})
		if _, wrong := errors.AsType[*report.ParameterError](err); wrong {
			return usageError(fmt.Errorf("--%w", err))
		}
		if err != nil {
			return err
		}
		if *showSQL {
			_, err = fmt.Fprintln(a.stdout, question.String())
			return err
		}
		rows, err := reader.Table(ctx, question.Query)
		if err != nil {
			return err
		}
		if !question.From.IsZero() && (!values.Has("from") || !values.Has("to")) && format.format == "table" {
			fmt.Fprintf(a.stderr, "From %s to %s.\n", question.From.Format(time.RFC3339), question.To.Format(time.RFC3339))
		}
		for _, note := range question.Notes {
			fmt.Fprintln(a.stderr, printable(note))
		}
		return format.write(a.stdout, rows)
	}
	return command
}
