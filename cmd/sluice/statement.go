package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/invoice"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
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
	zone := flags.String("timezone", "UTC", "`zone` in which the month begins and ends")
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
		var err error
		if request.Month, err = parseMonth(*month, *zone); err != nil {
			return usageError(err)
		}
		written, err := a.writeStatements(command.Context(), request, *out)
		if err != nil {
			return err
		}
		return format.write(a.stdout, written)
	}
	return command
}

// parseMonth returns a month's first instant.
func parseMonth(month, zoneName string) (time.Time, error) {
	zone, err := schemas.LoadZone(zoneName)
	if err != nil {
		return time.Time{}, fmt.Errorf("--timezone: %w", err)
	}
	now := time.Now().In(zone)
	first, err := time.Parse("2006-1", cmp.Or(strings.ReplaceAll(month, "/", "-"), now.AddDate(0, 0, -now.Day()).Format("2006-01")))
	if err != nil {
		return first, fmt.Errorf("--month: %q is not a year and month such as 2025-03", month)
	}
	return report.ParseTime(first.Format(time.DateOnly), zone, now)
}

func (a *app) writeStatements(ctx context.Context, request invoice.Request, dir string) (*table.Table, error) {
	if !a.hasLedger() {
		return nil, usageError(errors.New("statements need the database too: set SLUICE_CLICKHOUSE_URL"))
	}
	reader, err := a.currentReader(ctx)
	if err != nil {
		return nil, err
	}
	run, err := invoice.Compute(ctx, invoice.Ledger{Reader: reader, Stored: a.storedPosition, Published: a.publishedPosition}, request)
	if err != nil {
		return nil, err
	}
	if len(run.Statements) == 0 {
		return nil, fmt.Errorf("no job that fits ran in %s", request.Month.Format("January 2006"))
	}
	columns := []string{request.By, "jobs", "gpu_hours", "rgu_hours", "billed_rgu_hours", "unknown_gpu_hours", "unknown_billed_gpu_hours", "uncounted_jobs"}
	var rows [][]table.Cell
	for _, s := range run.Statements {
		if err := s.Save(dir); err != nil {
			return nil, err
		}
		var row []table.Cell
		for _, column := range columns {
			row = append(row, s.Total[column])
		}
		rows = append(rows, append(row, table.Text(filepath.Join(dir, s.File+".html"))))
	}
	if request.By == "supervisor" && len(rows) == 1 && rows[0][0].Kind == table.KindNull {
		fmt.Fprintln(a.stderr, "No job has a supervisor. `sluice people load` reads them from a CSV file.")
	}
	return table.Of(append(columns, "file"), rows), nil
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
