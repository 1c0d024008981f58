package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/sinks/invoice"
	"github.com/sluice-hpc/sluice/sinks/report"
)

func init() { register(groupReport, statementCommand) }

func statementCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "statement --month YYYY-MM --by supervisor|account --out DIR",
		Short: "Write each supervisor's or account's statement for a month",
		Long: "For each that had usage in the month, statement writes a page that stands alone and a CSV file, and\n" +
			"lists them. Usage that has no supervisor gets a statement too, so that all add up to the month's.",
		Example: "  sluice statement --month 2025-03 --by supervisor --out statements\n" +
			"  sluice statement --by account --account rrg-ada_gpu --timezone America/Montreal --out statements",
		Args: cobra.NoArgs,
	}
	flags, filters := command.Flags(), url.Values{}
	month := flags.String("month", "", "the month, such as `2025-03` (default: the last that is over)")
	by := flags.String("by", "account", "a statement for each `supervisor or account`")
	out := flags.String("out", "", "the `folder` to write into (required)")
	zone := siteZoneFlag(command, "in which the month begins and ends")
	for _, name := range []string{"cluster", "account", "supervisor"} {
		parameter, _ := report.Usage.Parameter(name)
		flags.Var(parameterFlag{parameter, filters}, name, parameter.Help)
	}
	_ = command.MarkFlagRequired("out") // the flag exists
	format := outputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		request := invoice.Request{By: strings.ToLower(*by), Filters: filters}
		if request.By != "supervisor" && request.By != "account" {
			return usageError(errors.New("--by: use supervisor or account"))
		}
		location, err := a.siteZone(command.Context(), *zone)
		if err != nil {
			return err
		}
		if request.Month, err = invoice.ParseMonth(*month, time.Now().In(location)); err != nil {
			return usageError(fmt.Errorf("--month: %w", err))
		}
		run, err := a.computeStatements(command.Context(), request)
		if err != nil {
			return err
		}
		written, err := run.Save(*out)
		if err != nil {
			return err
		}
		if run.NobodySupervised() {
			fmt.Fprintln(a.stderr, "No job has a supervisor. `sluice people load` reads them from a CSV file.")
		}
		return format.write(a.stdout, written)
	}
	return command
}

func (a *app) computeStatements(ctx context.Context, request invoice.Request) (*invoice.Run, error) {
	if !a.hasLedger() {
		return nil, usageError(errors.New("statements need the database too: set SLUICE_CLICKHOUSE_URL"))
	}
	reader, err := a.currentReader(ctx)
	if err != nil {
		return nil, err
	}
	ledger := invoice.Ledger{Reader: reader, Stored: a.storedPosition, Published: a.publishedPosition}
	return invoice.Compute(ctx, ledger, request)
}

// storedPosition returns the end of the streams, once the database has all up to there.
func (a *app) storedPosition(ctx context.Context) (position invoice.Position, err error) {
	err = a.publish(ctx, func(*stream.Streams) (err error) {
		position, err = a.publishedPosition(ctx)
		return err
	})
	return position, err
}

func (a *app) publishedPosition(ctx context.Context) (position invoice.Position, err error) {
	streams, err := a.streams(ctx)
	if err == nil {
		position.Jobs, err = streams.LastSequence(ctx, stream.JobsStream)
	}
	if err == nil {
		position.Rates, err = streams.LastSequence(ctx, stream.RatesStream)
	}
	return position, err
}
