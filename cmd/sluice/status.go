package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/sinks/table"
)

func init() { register(groupAudit, statusCommand) }

func statusCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "status",
		Short: "Show how current each cluster is",
		Long: "Status shows each cluster's last scrape, its backlog in messages, its rejects, the runs whose\n" +
			"RGUs are unknown, and any re-pricing. It also says how SQL tools can reach the embedded ClickHouse.",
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
		result, err := a.statusTable(command.Context())
		if err != nil {
			return err
		}
		if engine := a.stores().Engine(); engine != nil {
			address, _ := url.Parse(engine.ReaderURL) // sluice wrote it
			defer fmt.Fprintf(a.stderr, "\nWhile `sluice run` is up, "+
				"SQL tools can reach database sluice at http://%s as user %s.\n"+
				"`sluice status --sql-url` prints the password. It opens your files too, so keep it to yourself.\n",
				address.Host, address.User.Username())
		}
		return format.write(a.stdout, result)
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

// statusTable reports on the ledger as it is, without catching up first.
func (a *app) statusTable(ctx context.Context) (*table.Table, error) {
	return a.stores().Status(ctx)
}
