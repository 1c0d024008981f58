package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// ownCommands are the reports whose commands do more than print them, and so have files of their own.
var ownCommands = []*report.Report{
	report.People, report.Awards, report.Outages, report.Invoices, report.Status, report.Check,
}

// auditCommands are the reports that help lists with the audit.
var auditCommands = []*report.Report{report.History, report.Coverage, report.Rejects, report.Snapshots}

func init() {
	for _, asked := range report.Reports() {
		group := groupReport
		if slices.Contains(auditCommands, asked) {
			group = groupAudit
		}
		if !slices.Contains(ownCommands, asked) {
			register(group, func(a *app) *cobra.Command { return a.catalogueCommand(asked) })
		}
	}
}

// catalogueCommand makes a report's command, with those of the reports that also stand under it.
func (a *app) catalogueCommand(asked *report.Report) *cobra.Command {
	command := a.reportCommand(asked, &cobra.Command{Use: asked.Name, Aliases: asked.Aliases})
	command.Example = cmp.Or(command.Example, "  sluice "+asked.Name)
	for _, other := range report.Reports() {
		if parent, name, _ := strings.Cut(other.Under, " "); parent == asked.Name {
			command.AddCommand(a.reportCommand(other, &cobra.Command{Use: name}))
		}
	}
	return command
}

// parameterFlag is a flag that hands its values to a report unread.
type parameterFlag struct {
	report.Parameter
	values url.Values
}

func (f parameterFlag) String() string { return f.Default }

func (f parameterFlag) Type() string {
	return [...]string{
		report.TypeText: "text", report.TypeList: "list", report.TypeSwitch: "bool",
		report.TypeCount: "number", report.TypeTime: "time",
	}[f.Parameter.Type]
}

func (f parameterFlag) Set(value string) error {
	if f.Parameter.Type != report.TypeList {
		f.values.Del(f.Name)
	}
	f.values.Add(f.Name, value)
	return nil
}

const filterHelp = "In a filter, * is any text and a leading ! excludes: --cluster 'gpu*,!gpu-test'."

// reportCommand makes a command print a report, with a flag for each parameter. The report gives whatever help
// the command lacks.
func (a *app) reportCommand(asked *report.Report, command *cobra.Command) *cobra.Command {
	command.Short, command.Long = cmp.Or(command.Short, asked.Summary), cmp.Or(command.Long, asked.Help)
	if filter, _ := asked.Parameter("cluster"); filter.Type == report.TypeList {
		command.Long = cmp.Or(command.Long, command.Short+".") + "\n" + filterHelp
	}
	if command.Example == "" && asked.Examples != nil {
		command.Example = indent("  sluice ", strings.Join(asked.Examples, "\n"))
	}
	command.Args = cobra.NoArgs
	command.Flags().SortFlags = false
	values := url.Values{}
	for _, parameter := range asked.Parameters {
		const mostChoicesShown = 16
		help := parameter.Help
		if n := len(parameter.Choices); n > 0 && n <= mostChoicesShown {
			help += ": " + strings.Join(parameter.Choices, ", ")
		}
		flag := command.Flags().VarPF(parameterFlag{parameter, values}, parameter.Name, "", help)
		if parameter.Type == report.TypeSwitch {
			flag.NoOptDefVal = "true"
		}
		if parameter.Name == "sort" {
			completeWith(command, parameter.Name, asked.Columns.Names())
		} else if parameter.Choices != nil {
			completeWith(command, parameter.Name, parameter.Choices)
		}
	}
	format := outputFlag(command)
	showSQL := command.Flags().Bool("sql", false, "print the query instead of running it")
	asOf := new(string)
	if slices.Contains(reportsOfThePast, asked) {
		asOf = asOfFlag(command)
		command.MarkFlagsMutuallyExclusive("as-of", "sql")
	}
	command.RunE = func(command *cobra.Command, _ []string) error {
		switch {
		case *asOf != "":
			return a.printPastReport(command.Context(), format, asked, values, *asOf)
		case *showSQL:
			return a.printSQL(command.Context(), asked, values)
		}
		return a.printReport(command.Context(), format, asked, values)
	}
	return command
}

// administrator is the viewer of a command that opens the database itself, since its user could read every row anyway.
var administrator = report.Viewer{Everything: true}

func (a *app) prepare(ctx context.Context, asked *report.Report, values url.Values,
) (*report.Reader, *report.Question, error) {
	reader, err := a.reader(ctx)
	if err != nil {
		return nil, nil, err
	}
	question, err := reader.Prepare(ctx, asked, values, administrator)
	return reader, question, asUsageError(err)
}

// asUsageError makes a fault in a report's parameter one in its flag.
func asUsageError(err error) error {
	if _, wrong := errors.AsType[*report.ParameterError](err); wrong {
		return usageError(fmt.Errorf("--%w", err))
	}
	return err
}

func (a *app) printSQL(ctx context.Context, asked *report.Report, values url.Values) error {
	if !a.asksServer() {
		_, question, err := a.prepare(ctx, asked, values)
		if err == nil {
			_, err = fmt.Fprintln(a.stdout, question.String())
		}
		return err
	}
	client, err := a.client()
	if err != nil {
		return err
	}
	sql, err := client.SQL(ctx, asked, values)
	if err == nil {
		_, err = fmt.Fprintln(a.stdout, sql)
	}
	return serverError(err)
}

// printReport prints a report's rows, and on standard error its notes and any period that it chose itself.
func (a *app) printReport(ctx context.Context, format *output, asked *report.Report, values url.Values) error {
	replier, err := a.replier(ctx)
	if err != nil {
		return err
	}
	return a.printReply(ctx, replier, format, asked, values)
}

func (a *app) printReply(
	ctx context.Context, replier report.Replier, format *output, asked *report.Report, values url.Values,
) error {
	sent, reshape := values, func(rows *table.Table) *table.Table { return rows }
	if format.format == "table" {
		sent, reshape = report.NameTasks(asked, values)
	}
	reply, err := replier(ctx, asked, sent)
	if err != nil {
		return asUsageError(err)
	}
	rows, forScreen := reshape(reply.Rows), format.isForScreen(a.stdout)
	if empty, err := rows.IsEmpty(); err != nil {
		return err
	} else if empty && forScreen && !a.asksServer() && isLedgerEmpty(ctx, replier) {
		a.say(a.stderr, "The ledger covers no time yet. `sluice run` follows the local cluster, "+
			"and `sluice import --cluster NAME FILE` reads a dump.")
	}
	switch bounded := values.Has("month") || values.Has("from") && values.Has("to"); {
	case reply.From.IsZero() || reply.To.Sub(reply.From) <= time.Second || bounded || format.format != "table":
	case forScreen:
		fmt.Fprintf(a.stderr, "From %s to %s, %s.\n",
			reply.From.Format(table.MinuteLayout), reply.To.Format(table.MinuteLayout), oneLine(reply.Zone))
	default:
		fmt.Fprintf(a.stderr, "From %s to %s.\n", table.Instant(reply.From), table.Instant(reply.To))
	}
	if forScreen && !format.wide {
		reply.Notes = reply.BriefNotes
	}
	if reply.Scoped {
		reply.Notes = append(reply.Notes, "This covers only the jobs that you may see.")
	}
	for _, note := range reply.Notes {
		a.say(a.stderr, note)
	}
	return format.writeAs(a.stdout, rows, asked.Screen(values, rows.Columns, reply.Zone))
}

func isLedgerEmpty(ctx context.Context, replier report.Replier) bool {
	clusters, err := report.Ask(replier.Ask).Names(ctx, "cluster")
	return err == nil && clusters == nil
}
