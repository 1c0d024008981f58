package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/sinks/report"
)

func init() { register(groupLoad, undoCommand) }

func undoCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "undo CHANGE",
		Short: "Take back an import, or a change of rates, settings, people or awards",
		Long: "Afterwards every figure is what it would be had the change never been made. Later changes stay.\n" +
			"`sluice history` gives the numbers. An undo is itself a change, and can be undone.",
		Example: "  sluice undo 2",
		Args:    cobra.ExactArgs(1),

		ValidArgsFunction: a.completeFrom(columnOf(report.History, "change"), false),
		RunE: func(command *cobra.Command, args []string) error {
			number, err := strconv.ParseUint(args[0], 10, 64)
			if err != nil {
				return usageError(fmt.Errorf("%q is not a change's number; `sluice history` lists them", args[0]))
			}
			return a.undo(command.Context(), number)
		},
	}
}

func (a *app) undo(ctx context.Context, number uint64) error {
	book, err := a.book(ctx)
	if err != nil {
		return err
	}
	change, err := settings.Undo(book, number)
	if err != nil && !errors.Is(err, settings.ErrUndone) {
		return err
	}
	// For a change that is undone already this publishes nothing, and finishes an undo that was interrupted.
	err = cmp.Or(a.change(ctx, nil, change), err)
	if err == nil {
		target, _ := book.Change(number)
		fmt.Fprintf(a.stdout, "Undid change %d: %s\n", number,
			oneLine(strings.TrimSpace(target.Kind+" "+target.Source)))
	}
	return err
}
