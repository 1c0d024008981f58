package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/pipeline/worker"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// reportsOfThePast take --as-of.
var reportsOfThePast = []*report.Report{report.Usage, report.Jobs}

func asOfFlag(command *cobra.Command) *string {
	return nonEmptyFlag(command, "as-of", "as the ledger stood at this `time`, or after the change of this number")
}

// earlierLedger is the ledger at the point that --as-of names.
type earlierLedger struct {
	worker.Past
	worker.Point
	// name is the point in words that fit a file's name.
	name string
}

// asOf reads the value of --as-of. zoneFlag is that of --timezone.
func (a *app) asOf(ctx context.Context, text, zoneFlag string) (then earlierLedger, err error) {
	zone, err := a.siteZone(ctx, zoneFlag)
	if err != nil {
		return then, err
	}
	if then.Past, err = a.stores().Past(ctx); err != nil {
		return then, err
	}
	number, numberErr := strconv.ParseUint(text, 10, 64)
	at, timeErr := schemas.ParseTime(text, zone, time.Now())
	_, isChange := then.Book.Change(number)
	switch {
	case isChange || numberErr == nil && timeErr != nil: // 20250301 is a date too
		then.Point, err = then.AfterChange(ctx, number)
		then.name = fmt.Sprint("change-", number)
	case timeErr != nil:
		err = usageError(fmt.Errorf("%w; or the number of a change", timeErr))
	case at.After(time.Now()):
		err = usageError(fmt.Errorf("%s is in the future", table.Instant(at)))
	default:
		then.Point, err = then.AtTime(ctx, at)
		then.name = at.UTC().Format("20060102T150405Z")
	}
	if err != nil {
		return then, fmt.Errorf("--as-of: %w", err)
	}
	then.At = then.At.In(zone)
	fmt.Fprintf(a.stderr, "As the ledger stood at %s.\n", table.Instant(then.At))
	return then, nil
}

func (a *app) printPastReport(
	ctx context.Context, format *output, asked *report.Report, values url.Values, asOf string,
) error {
	from, to, err := report.Reach(asked, values)
	if err != nil {
		return asUsageError(err)
	}
	if err := a.requireDatabase("--as-of"); err != nil {
		return err
	}
	then, err := a.asOf(ctx, asOf, values.Get("timezone"))
	if err != nil {
		return err
	}
	// A closed pipe, as under `head`, must not end the process before it has removed its database.
	closed := make(chan os.Signal, 1)
	signal.Notify(closed, syscall.SIGPIPE)
	defer signal.Stop(closed)
	return a.stores().ReadPast(ctx, then.Past, then.Point, from, to, func(reader *report.Reader) error {
		replier := reader.ReplyTo(administrator)
		if err := a.printReply(ctx, replier, format, asked, values); !errors.Is(err, syscall.EPIPE) {
			return err
		}
		return nil
	})
}
