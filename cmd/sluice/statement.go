package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/sinks/invoice"
	"github.com/sluice-hpc/sluice/sinks/report"
)

func init() { register(groupReport, statementCommand) }

func statementCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "statement --month YYYY-MM --by supervisor|account|person --out DIR",
		Short: "Write each supervisor's, account's or person's statement for a month",
		Long: "For each that had usage in the month, statement writes a page that stands alone and a CSV file, and\n" +
			"lists them. Usage that has no supervisor gets a statement too, so that all add up to the month's.\n" +
			"It removes the files of those who no longer have usage in the month. Statements that a filter narrows\n" +
			"say so, and have files of their own.",
		Example: "  sluice statement --month 2025-03 --by supervisor --timezone America/Montreal " +
			"--out statements\n  sluice statement --by account --account rrg-ada_gpu --out statements",
		Args: cobra.NoArgs,
	}
	flags, filters := command.Flags(), url.Values{}
	month := nonEmptyFlag(command, "month", "the month, such as `2025-03` (default: the last that is over)")
	by := flags.String("by", "account", "a statement for each `account, supervisor or person`")
	out := nonEmptyFlag(command, "out", "the `folder` to write into (required)")
	zone := siteZoneFlag(command, "in which the month begins and ends")
	for _, name := range []string{"cluster", "account", "supervisor", "person"} {
		parameter, _ := report.Usage.Parameter(name)
		flags.Var(parameterFlag{parameter, filters}, name, parameter.Help)
	}
	_ = command.MarkFlagRequired("out") // the flag exists
	asOf := asOfFlag(command)
	format := outputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		request := invoice.Request{By: strings.ToLower(*by), Filters: filters}
		if !slices.Contains(invoice.Payers, request.By) {
			return usageError(errors.New("--by: use account, supervisor or person"))
		}
		if err := a.requireDatabase(a.command); err != nil {
			return err
		}
		location, err := a.siteZone(command.Context(), *zone)
		if err != nil {
			return err
		}
		if request.Month, err = parseMonth(*month, location); err != nil {
			return err
		}
		batch, err := a.computeStatements(command.Context(), request, *asOf)
		if err != nil {
			return err
		}
		written, err := batch.Save(*out)
		if err != nil {
			return err
		}
		for _, path := range batch.Removed {
			fmt.Fprintf(a.stderr, "Removed %s, which is no longer among the month's statements.\n", path)
		}
		if batch.NobodyListed() {
			fmt.Fprintf(a.stderr, "No job has a %s. `sluice people load people.csv` reads them.\n", batch.By)
		}
		return format.write(a.stdout, written)
	}
	return command
}

// computeStatements takes the ledger as it is or, if asOf is set, as it stood then.
func (a *app) computeStatements(ctx context.Context, request invoice.Request, asOf string) (*invoice.Batch, error) {
	if !a.hasLedger() {
		return nil, usageError(errors.New("statements need the database too: set SLUICE_CLICKHOUSE_URL"))
	}
	if asOf == "" {
		return a.stores().Statements(ctx, request)
	}
	then, err := a.asOf(ctx, asOf, request.Month.Location().String())
	if err != nil {
		return nil, err
	}
	request.AsOf = then.name
	return a.stores().PastStatements(ctx, then.Past, then.Point, request)
}
