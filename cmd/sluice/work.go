package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
)

func init() { register(groupOperate, workCommand) }

func workCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "work",
		Short: "Convert events and store them in ClickHouse, continuously",
		Long:  "Any number of workers share one database's backlog. A worker needs the two URLs and nothing else.",
		Example: "  export SLUICE_NATS_URL=nats://nats.example.org \\\n" +
			"    SLUICE_CLICKHOUSE_URL=clickhouse://db.example.org/sluice\n" +
			"  sluice work",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return together(command.Context(), a.work, func(ctx context.Context) error {
				return a.serveHTTP(ctx, false)
			})
		},
	}
	a.httpAddrFlag(command)
	return command
}

// together runs services until ctx ends or one of them fails, and waits for all.
func together(ctx context.Context, services ...func(context.Context) error) error {
	group, shared := errgroup.WithContext(ctx)
	for _, service := range services {
		group.Go(func() error { return service(shared) })
	}
	if err := group.Wait(); ctx.Err() == nil || !errors.Is(err, context.Canceled) {
		return err
	}
	return nil // a signal is how services end, even those that were still starting
}

func (a *app) work(ctx context.Context) error {
	w, err := a.worker(ctx)
	if err != nil {
		return err
	}
	a.log.Info("working")
	return w.Run(ctx)
}
