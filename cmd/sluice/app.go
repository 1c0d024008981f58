package main

import (
	"context"
	"io"
	"log/slog"
	"os"
	"sync"

	"github.com/sluice-hpc/sluice/ops/service"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/pipeline/worker"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// app is what commands share.
type app struct {
	stdin  *os.File
	stdout io.Writer
	stderr messages
	// flags are the global ones as they were given, and env is those completed by the environment.
	flags, env environment
	httpAddr   string // of --http-addr
	// command is the one that runs, such as "sluice rates add".
	command string
	log     *slog.Logger

	configureStores sync.Once
	opened          service.Stores
}

func newApp() *app {
	a := &app{stdin: os.Stdin, stdout: os.Stdout}
	a.stderr = messages{file: os.Stderr, app: a}
	return a
}

// stores returns the process's streams and ledger. The settings are taken at the first call.
func (a *app) stores() *service.Stores {
	a.configureStores.Do(func() {
		s := &a.opened
		s.NATS, s.ClickHouse, s.DataDir, s.Log, s.Progress = a.env.NATS, a.env.ClickHouse, a.ledgerDir, a.log, a.stderr
	})
	return &a.opened
}

// These are short names for the methods of service.Stores that most commands use.

func (a *app) streams(ctx context.Context) (*stream.Streams, error) {
	return a.stores().Streams(ctx)
}

func (a *app) ledger(ctx context.Context) (*clickhouse.Ledger, error) {
	return a.stores().Ledger(ctx)
}

func (a *app) worker(ctx context.Context) (*worker.Worker, error) {
	return a.stores().Worker(ctx)
}

func (a *app) book(ctx context.Context) (*rates.Book, error) {
	return a.stores().Book(ctx)
}

func (a *app) reader(ctx context.Context) (*report.Reader, error) {
	return a.stores().Reader(ctx)
}

func (a *app) currentReader(ctx context.Context) (*report.Reader, error) {
	return a.stores().CurrentReader(ctx)
}

func (a *app) publish(ctx context.Context, send func(*stream.Streams) error) error {
	return a.stores().Publish(ctx, send)
}

// catchUp returns once the database has all that the streams hold.
func (a *app) catchUp(ctx context.Context) error {
	return a.publish(ctx, func(*stream.Streams) error { return nil })
}

func (a *app) hasLedger() bool { return a.stores().HasLedger() }

func (a *app) close() error { return a.opened.Close() }
