package main

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-hpc/sluice/ops/embedded"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/pipeline/worker"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// app is what commands share. It starts a server only when a command needs it.
type app struct {
	stdin, stderr *os.File
	stdout        io.Writer
	env           environment
	log           *slog.Logger

	// Each server is nil unless it is embedded and in use.
	natsServer, engine *embedded.Server

	openedStreams lazy[*stream.Streams]
	openedLedger  lazy[*clickhouse.Ledger]
	openedWorker  lazy[*worker.Worker]
	follower      lazy[*settings.Follower]
}

// lazy holds what open returned the first time that it succeeded.
type lazy[T comparable] struct {
	mu    sync.Mutex
	value T
}

func (l *lazy[T]) get(open func() (T, error)) (_ T, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var unset T
	if l.value == unset {
		l.value, err = open()
	}
	return l.value, err
}

// streams connects to NATS. On an external server it creates nothing, since a
// scraper may not; the worker does.
func (a *app) streams(ctx context.Context) (*stream.Streams, error) {
	return a.openedStreams.get(func() (*stream.Streams, error) {
		if a.env.NATS.URL != "" {
			return stream.Connect(a.env.NATS)
		}
		dir, err := a.dataDir()
		if err == nil && a.natsServer == nil {
			a.natsServer, err = embedded.NATS(ctx, dir)
		}
		if err != nil {
			return nil, err
		}
		streams, err := stream.Connect(stream.Config{URL: a.natsServer.URL})
		if err != nil {
			return nil, err
		}
		if _, err := streams.Ensure(ctx); err != nil {
			streams.Close()
			return nil, err
		}
		return streams, nil
	})
}

// ledger opens the pool of connections to ClickHouse.
func (a *app) ledger(ctx context.Context) (*clickhouse.Ledger, error) {
	return a.openedLedger.get(func() (*clickhouse.Ledger, error) {
		if a.env.ClickHouse.URL != "" {
			return clickhouse.Open(a.env.ClickHouse)
		}
		dir, err := a.dataDir()
		if err == nil && a.engine == nil {
			a.engine, err = embedded.ClickHouse(ctx, dir, a.stderr)
		}
		if err != nil {
			return nil, err
		}
		return clickhouse.Open(clickhouse.Config{URL: a.engine.URL})
	})
}

// worker starts both servers side by side and returns this process's worker.
func (a *app) worker(ctx context.Context) (*worker.Worker, error) {
	return a.openedWorker.get(func() (*worker.Worker, error) {
		w := &worker.Worker{Log: a.log}
		var group errgroup.Group
		group.Go(func() (err error) { w.Streams, err = a.streams(ctx); return err })
		group.Go(func() (err error) { w.Sink, err = a.ledger(ctx); return err })
		if err := group.Wait(); err != nil {
			return nil, err
		}
		return w, nil
	})
}

// book returns the rates as they are now.
func (a *app) book(ctx context.Context) (*rates.Book, error) {
	follower, err := a.follower.get(func() (*settings.Follower, error) {
		streams, err := a.streams(ctx)
		if err != nil {
			return nil, err
		}
		if _, err := streams.Ensure(ctx); err != nil {
			return nil, err
		}
		return settings.Follow(streams), nil
	})
	if err != nil {
		return nil, err
	}
	return follower.Current(ctx)
}

// hasLedger is false where only an external NATS is named: what a command
// publishes there is for other machines' workers to store.
func (a *app) hasLedger() bool { return a.env.NATS.URL == "" || a.env.ClickHouse.URL != "" }

// publish runs send beside a worker, and returns once what it published can be
// queried. That holds for the part that was published before a failure, too.
func (a *app) publish(ctx context.Context, send func(*stream.Streams) error) error {
	published := make(chan struct{})
	var working errgroup.Group
	if a.hasLedger() {
		working.Go(func() error {
			w, err := a.worker(ctx)
			if err != nil {
				return err
			}
			return w.CatchUp(ctx, published)
		})
	}
	streams, err := a.streams(ctx)
	if err == nil {
		_, err = streams.Ensure(ctx)
	}
	if err == nil {
		err = send(streams)
	}
	close(published)
	if workErr := working.Wait(); err == nil && workErr != nil {
		return errors.Join(errors.New("the stream has the events, but the database has not caught up"), workErr)
	}
	return err
}

// reader returns a reader of the views. If this command is alone with an
// embedded server, no worker is running, so it first stores what is waiting.
func (a *app) reader(ctx context.Context) (*report.Reader, error) {
	if a.env.NATS.URL == "" || a.env.ClickHouse.URL == "" {
		w, err := a.worker(ctx)
		if err != nil {
			return nil, err
		}
		if a.natsServer != nil && a.natsServer.Started || a.engine != nil && a.engine.Started {
			err = a.publish(ctx, func(*stream.Streams) error { return nil })
		} else {
			err = w.Prepare(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
	return a.currentReader(ctx)
}

// currentReader returns a reader of the views as they are, however far behind.
func (a *app) currentReader(ctx context.Context) (*report.Reader, error) {
	ledger, err := a.ledger(ctx)
	if err != nil {
		return nil, err
	}
	return report.New(ledger.Conn()), ledger.Migrate(ctx)
}

// close leaves both servers side by side. Pools go first: an open connection
// holds up the engine's exit.
func (a *app) close() error {
	var group errgroup.Group
	group.Go(func() error {
		if streams := a.openedStreams.value; streams != nil {
			streams.Close()
		}
		return leave(a.natsServer)
	})
	group.Go(func() error {
		if ledger := a.openedLedger.value; ledger != nil {
			_ = ledger.Close() // every write was acknowledged already
		}
		return leave(a.engine)
	})
	return group.Wait()
}

func leave(server *embedded.Server) error {
	if server == nil {
		return nil
	}
	return server.Close()
}
