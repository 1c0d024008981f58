package main

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// completeWith has shells offer some choices for a flag that the command has.
func completeWith(command *cobra.Command, flag string, choices []string) {
	_ = command.RegisterFlagCompletionFunc(flag,
		func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return completions(typed, choices), cobra.ShellCompDirectiveNoFileComp
		})
}

// completions returns the ways to finish what was typed with one of some choices. That may be the last item of a list,
// and may follow the ! of a filter or the - of a sort.
func completions(typed string, choices []string) (found []string) {
	last := strings.TrimLeft(typed[strings.LastIndex(typed, ",")+1:], "!-")
	for _, choice := range choices {
		if strings.HasPrefix(choice, typed) { // A person's name may hold a comma.
			found = append(found, choice)
		} else if strings.HasPrefix(choice, last) && !strings.HasPrefix(last, " ") {
			found = append(found, strings.TrimSuffix(typed, last)+choice)
		}
	}
	return found
}

// lister returns some of the ledger's names.
type lister func(context.Context, report.Ask) ([]string, error)

func columnOf(asked *report.Report, column string) lister {
	return func(ctx context.Context, ask report.Ask) ([]string, error) {
		return ask.Column(ctx, asked, url.Values{}, column)
	}
}

// completeNames has shells offer the ledger's own names, for a command and for all under it.
func (a *app) completeNames(command *cobra.Command) {
	listers := map[string]lister{
		"payer": columnOf(report.Invoices, "payer"), "invoice": columnOf(report.Invoices, "invoice"),
	}
	for _, dimension := range columns.Dimensions.Names() {
		listers[strings.ReplaceAll(dimension, "_", "-")] = func(ctx context.Context, ask report.Ask) ([]string, error) {
			return ask.Names(ctx, dimension)
		}
	}
	for name, list := range listers {
		if flag := command.Flags().Lookup(name); flag != nil {
			_, isFilter := flag.Value.(parameterFlag)
			_ = command.RegisterFlagCompletionFunc(name, a.completeFrom(list, isFilter))
		}
	}
	for _, under := range command.Commands() {
		a.completeNames(under)
	}
}

// completeFrom offers nothing where the ledger is out of reach, and never starts a new one.
func (a *app) completeFrom(list lister, isFilter bool) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		const patience = 5 * time.Second
		ctx, cancel := context.WithTimeout(command.Context(), patience)
		defer cancel()
		var names []string
		if a.configure(ctx) == nil && (a.asksServer() || a.env.ClickHouse.URL != "" || a.hasEmbeddedLedger()) {
			if replier, err := a.replier(ctx); err == nil {
				names, _ = list(ctx, replier.Ask)
			}
		}
		// A tab or a line break in a name would be taken for the shell's own.
		names = slices.DeleteFunc(names, func(name string) bool { return name != oneLine(name) })
		for i := 0; isFilter && i < len(names); i++ {
			names[i] = report.Literal(names[i])
		}
		return completions(typed, names), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}
