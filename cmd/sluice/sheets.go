package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sources/input"
)

// sheetReader reads a table that holds for the whole site, and says in a sentence what it has.
type sheetReader func(file string, options input.Options) (event *schemas.SiteEvent, summary string, err error)

// sheetCommand makes the load command of such a table.
func (a *app) sheetCommand(kind string, command *cobra.Command, read sheetReader) *cobra.Command {
	command.Use, command.Args = "load FILE", cobra.ExactArgs(1)
	zoneName := siteZoneFlag(command, "of dates without an offset")
	endDates := command.Flags().String("end-dates", "",
		"`meaning` of an end date: inclusive (the last day) or exclusive (the first day left out)")
	preview := dryRunFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		ctx := command.Context()
		zone, err := a.siteZone(ctx, *zoneName)
		if err != nil {
			return err
		}
		ends := input.EndDates(strings.ToLower(*endDates))
		if ends != input.EndsUnstated && ends != input.EndsInclusive && ends != input.EndsExclusive {
			return usageError(fmt.Errorf("--end-dates is inclusive or exclusive, not %q", *endDates))
		}
		notify := func(sentence string) { fmt.Fprintln(a.stderr, sentence) }
		event, summary, err := read(args[0], input.Options{Zone: zone, EndDates: ends, Notify: notify})
		if err != nil {
			return err
		}
		if err := a.noteUnknownNames(ctx, event); err != nil {
			return err
		}
		change := settings.Change{Kind: kind, Source: args[0], Events: []settings.Event{{Site: event}}}
		err = a.change(ctx, preview, change)
		if err == nil && !preview.on {
			fmt.Fprintln(a.stderr, summary)
		}
		return err
	}
	return command
}

func (a *app) noteUnknownNames(ctx context.Context, event *schemas.SiteEvent) error {
	if !a.hasLedger() {
		return nil
	}
	book, err := a.book(ctx)
	if err != nil {
		return err
	}
	reader, err := a.reader(ctx)
	if err != nil {
		return err
	}
	notices, err := audit.UnknownNames(ctx, reader, book, event)
	const shown = 20
	for _, notice := range notices[:min(len(notices), shown)] {
		fmt.Fprintln(a.stderr, oneLine(notice))
	}
	if len(notices) > shown {
		table.Prose.Fprintf(a.stderr, "There are %d more such names.\n", len(notices)-shown)
	}
	return err
}
