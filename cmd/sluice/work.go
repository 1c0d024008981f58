package main

import (
	"context"

	"github.com/spf13/cobra"
)

func init() { register(groupOperate, workCommand) }

func workCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "work",
		Short: "Convert events and store them in ClickHouse, continuously",
		Long:  "Any number of workers share one database's backlog. A worker needs the two URLs and nothing else.",
		Example: "  export SLUICE_NATS_URL=nats://nats.example.org SLUICE_CLICKHOUSE_URL=clickhouse://db.example.org/sluice\n" +
			"  sluice work",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return a.work(command.Context()) },
	}
}

func (a *app) work(ctx context.Context) error {
	w, err := a.worker(ctx)
	if err != nil {
		return err
	}
	a.log.Info("working")
	return w.Run(ctx)
}
