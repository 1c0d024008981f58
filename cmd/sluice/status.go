package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/sinks/report"
)

func init() { register(groupAudit, statusCommand) }

func statusCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "status",
		Short: "Show how current each cluster is",
		Long: "Status shows each cluster's last scrape, its backlog in messages, its rejects, the runs whose\n" +
			"RGUs are unknown, and any re-pricing. While `sluice run` is up, SQL tools can reach the embedded\n" +
			"ClickHouse at the URL of --sql-url. Its password opens your files too, so keep it to yourself.",
		Example: "  sluice status\n  sluice status --sql-url",
		Args:    cobra.NoArgs,
	}
	format := outputFlag(command)
	format.addFields(command)
	sqlURL := command.Flags().Bool("sql-url", false,
		"print only the embedded ClickHouse's read-only URL, with its password")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *sqlURL {
			return a.printSQLURL(command.Context())
		}
		values := url.Values{"fields": format.fields}
		if a.asksServer() {
			return a.printReport(command.Context(), format, report.Status, values)
		}
		result, err := a.stores().Status(command.Context())
		if err != nil {
			return err
		}
		if result, err = result.Pick(format.fields); err != nil {
			return usageError(fmt.Errorf("--fields: %w", err))
		}
		return format.writeAs(a.stdout, result, report.Status.Screen(values, result.Columns, "UTC"))
	}
	return command
}

func (a *app) printSQLURL(ctx context.Context) error {
	if _, err := a.ledger(ctx); err != nil {
		return err
	}
	engine := a.stores().Engine()
	if engine == nil {
		return usageError(errors.New("ClickHouse is external: connect to it as SLUICE_CLICKHOUSE_URL does"))
	}
	_, err := fmt.Fprintln(a.stdout, engine.ReaderURL)
	return err
}
