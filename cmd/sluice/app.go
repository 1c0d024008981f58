package main

import (
	"context"
	"io"
	"log/slog"
	"os"
	"sync"

	"github.com/sluice-hpc/sluice/ops/embedded"
	"github.com/sluice-hpc/sluice/ops/service"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/pipeline/worker"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// app is what commands share.
type app struct {
	stdin, stderr *os.File
	stdout        io.Writer
	env           environment
	log           *slog.Logger

	configureStores sync.Once
	opened          service.Stores

	engine        *embedded.Server
	openedStreams lazy[*stream.Streams]
	openedLedger  lazy[*clickhouse.Ledger]
	openedWorker  lazy[*worker.Worker]
}

type lazy[T comparable] struct {
	mu    sync.Mutex
	value T
}

func (l *lazy[T]) set(value T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.value = value
}

// mirror copies what the stores have opened to the fields that some commands still read.
func (a *app) mirror() {
	a.openedStreams.set(a.opened.OpenedStreams())
	a.openedLedger.set(a.opened.OpenedLedger())
	a.openedWorker.set(a.opened.OpenedWorker())
	a.openedWorker.mu.Lock()
	defer a.openedWorker.mu.Unlock()
	if a.engine == nil {
		a.engine = a.opened.Engine()
	}
}

// stores returns the process's streams and ledger. The settings are taken at the first call.
func (a *app) stores() *service.Stores {
	a.configureStores.Do(func() {
		s := &a.opened
		s.NATS, s.ClickHouse, s.DataDir, s.Log, s.Progress = a.env.NATS, a.env.ClickHouse, a.dataDir, a.log, a.stderr
	})
	return &a.opened
}

// These are short names for the methods of service.Stores that most commands use.

func (a *app) streams(ctx context.Context) (*stream.Streams, error) {
	defer a.mirror()
	return a.stores().Streams(ctx)
}

func (a *app) ledger(ctx context.Context) (*clickhouse.Ledger, error) {
	defer a.mirror()
	return a.stores().Ledger(ctx)
}

func (a *app) worker(ctx context.Context) (*worker.Worker, error) {
	defer a.mirror()
	return a.stores().Worker(ctx)
}

func (a *app) book(ctx context.Context) (*rates.Book, error) {
	defer a.mirror()
	return a.stores().Book(ctx)
}

func (a *app) reader(ctx context.Context) (*report.Reader, error) {
	defer a.mirror()
	return a.stores().Reader(ctx)
}

func (a *app) currentReader(ctx context.Context) (*report.Reader, error) {
	defer a.mirror()
	return a.stores().CurrentReader(ctx)
}

func (a *app) publish(ctx context.Context, send func(*stream.Streams) error) error {
	defer a.mirror()
	return a.stores().Publish(ctx, send)
}

func (a *app) hasLedger() bool { return a.stores().HasLedger() }

func (a *app) close() error { return a.opened.Close() }
