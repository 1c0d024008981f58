package main

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/sinks/clickhouse"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
)

func init() { register(groupReport, sqlCommand) }

func sqlCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "sql QUERY",
		Short: "Run any ClickHouse query on the ledger",
		Long:  "Sql runs one query, with the views as unqualified names. A QUERY of - is read from standard input.",
		Example: "  sluice sql 'SELECT account, sum(rgu_hours) FROM jobs GROUP BY account'\n" +
			"  sluice sql --output parquet 'SELECT * FROM jobs' > jobs.parquet",
		Args: cobra.ExactArgs(1),
	}
	format := outputFlag(command, "parquet")
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := a.requireDatabase(a.command); err != nil {
			return err
		}
		if args[0] == "-" {
			text, err := io.ReadAll(a.stdin)
			if err != nil {
				return err
			}
			args[0] = string(text)
		}
		asked := query.Query{SQL: strings.TrimRight(args[0], "; \t\r\n")}
		if asked.SQL == "" {
			return usageError(errors.New("the query is empty"))
		}
		if format.format == "parquet" {
			return a.printParquet(command.Context(), asked)
		}
		return a.printQuery(command.Context(), format, asked)
	}
	return command
}

// printQuery gives the columns no units, since a query may give any name to any figure.
func (a *app) printQuery(ctx context.Context, format *output, asked query.Query) error {
	reader, err := a.reader(ctx)
	if err != nil {
		return err
	}
	rows, err := reader.Table(ctx, asked)
	if err != nil {
		return err
	}
	screen := table.Screen{Looks: map[string]table.Look{}}
	for i, name := range rows.Columns {
		screen.Looks[name] = table.Look{Rank: i, Asked: true}
	}
	return format.writeAs(a.stdout, rows, screen)
}

// printParquet leaves the encoding to ClickHouse, which offers it only over HTTP.
func (a *app) printParquet(ctx context.Context, asked query.Query) error {
	if isTerminal(os.Stdout) {
		return usageError(errors.New("send Parquet to a file: add > jobs.parquet"))
	}
	config := a.env.ClickHouse
	if config.URL != "" && !strings.HasPrefix(config.URL, "http") {
		return usageError(errors.New("for Parquet, set SLUICE_CLICKHOUSE_URL to the server's HTTP or HTTPS address"))
	}
	if _, err := a.reader(ctx); err != nil {
		return err
	}
	if engine := a.stores().Engine(); engine != nil {
		config = clickhouse.Config{URL: engine.HTTPURL}
	}
	ledger, err := clickhouse.Open(config)
	if err != nil {
		return err
	}
	defer ledger.Close()
	return report.New(ledger.Conn()).Parquet(ctx, asked, a.stdout)
}
