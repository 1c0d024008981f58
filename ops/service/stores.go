// Package service wires a process together: it opens the stores, starts scrapers and measurers, and serves the
// probes and the metrics.
package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-hpc/sluice/ops/embedded"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/pipeline/worker"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
)

// Stores opens the streams and the ledger for one process, each only when it is needed.
// A server without a URL is embedded. Its methods are safe for concurrent use.
type Stores struct {
	NATS       stream.Config
	ClickHouse clickhouse.Config
	// DataDir returns the folder of the embedded servers.
	DataDir func() (string, error)
	Log     *slog.Logger
	// Progress is told when the embedded engine is being fetched. It may be nil.
	Progress io.Writer

	natsServer, engine lazy[embedded.Server]
	connection         lazy[stream.Streams]
	ledger             lazy[clickhouse.Ledger]
	worker             lazy[worker.Worker]
	follower           lazy[settings.Follower]
	// wantsWorker is set as soon as the worker is asked for, which is before either store is open.
	wantsWorker atomic.Bool
	// inspected says that this process has found the two stores to agree.
	inspected atomic.Bool
}

// lazy holds what open returned the first time that it succeeded.
type lazy[T any] struct {
	opening sync.Mutex
	atomic.Pointer[T]
}

func (l *lazy[T]) get(open func() (*T, error)) (*T, error) {
	l.opening.Lock()
	defer l.opening.Unlock()
	if l.Load() == nil {
		value, err := open()
		if err != nil {
			return nil, err
		}
		l.Store(value)
	}
	return l.Load(), nil
}

// HasLedger is false where only an external NATS is named. What a command publishes
// there is for other machines' workers to store.
func (s *Stores) HasLedger() bool { return s.NATS.URL == "" || s.ClickHouse.URL != "" }

// OpenedStreams returns the connection to NATS if there is one, and never opens it.
func (s *Stores) OpenedStreams() *stream.Streams { return s.connection.Load() }

// OpenedLedger returns the ledger if it is open, and never opens it.
func (s *Stores) OpenedLedger() *clickhouse.Ledger { return s.ledger.Load() }

// Engine returns the embedded ClickHouse if it is in use.
func (s *Stores) Engine() *embedded.Server { return s.engine.Load() }

// connect returns the connection to NATS, whatever state the streams are in.
func (s *Stores) connect(ctx context.Context) (*stream.Streams, error) {
	return s.connection.get(func() (*stream.Streams, error) {
		if s.NATS.URL != "" {
			return stream.Connect(s.NATS)
		}
		server, err := s.attach(&s.natsServer, func(dir string) (*embedded.Server, error) {
			return embedded.NATS(ctx, dir)
		})
		if err != nil {
			return nil, err
		}
		return stream.Connect(stream.Config{URL: server.URL})
	})
}

func (s *Stores) attach(
	server *lazy[embedded.Server], start func(dir string) (*embedded.Server, error),
) (*embedded.Server, error) {
	return server.get(func() (*embedded.Server, error) {
		dir, err := s.DataDir()
		if err != nil {
			return nil, err
		}
		return start(dir)
	})
}

// Streams connects to NATS. On an external server it creates nothing, since a scraper
// may not; the worker does.
func (s *Stores) Streams(ctx context.Context) (*stream.Streams, error) {
	if s.NATS.URL == "" {
		return s.ensuredStreams(ctx)
	}
	return s.connect(ctx)
}

func (s *Stores) ensuredStreams(ctx context.Context) (*stream.Streams, error) {
	streams, err := s.connect(ctx)
	if err == nil {
		_, err = streams.Ensure(ctx)
	}
	if err != nil {
		return nil, err
	}
	return streams, nil
}

// Ledger opens the pool of connections to ClickHouse.
func (s *Stores) Ledger(ctx context.Context) (*clickhouse.Ledger, error) {
	return s.ledger.get(func() (*clickhouse.Ledger, error) {
		if s.ClickHouse.URL != "" {
			return clickhouse.Open(s.ClickHouse)
		}
		engine, err := s.attach(&s.engine, func(dir string) (*embedded.Server, error) {
			return embedded.ClickHouse(ctx, dir, s.Progress)
		})
		if err != nil {
			return nil, err
		}
		return clickhouse.Open(clickhouse.Config{URL: engine.URL})
	})
}

// Worker starts both servers side by side and returns this process's worker. It first
// verifies any embedded server's data that has changed while the server was stopped.
func (s *Stores) Worker(ctx context.Context) (*worker.Worker, error) {
	s.wantsWorker.Store(true)
	return s.worker.get(func() (*worker.Worker, error) {
		w := &worker.Worker{Log: s.Log, VerifyAfterRestart: s.ClickHouse.URL != ""}
		var group errgroup.Group
		group.Go(func() (err error) { w.Streams, err = s.Streams(ctx); return err })
		group.Go(func() (err error) { w.Sink, err = s.Ledger(ctx); return err })
		if err := group.Wait(); err != nil {
			return nil, err
		}
		err := s.examine(ctx, w)
		// A loss that the database has recorded stops whatever must stop, and `status` can show it.
		if errors.Is(err, schemas.ErrLoss) && errors.Is(s.OpenedLedger().Whole(ctx), schemas.ErrLoss) {
			return w, nil
		}
		return w, err
	})
}

func (s *Stores) examine(ctx context.Context, w *worker.Worker) error {
	verified := false
	verify := func(embedded.Change) (err error) {
		if !verified {
			_, err = w.Verify(ctx)
		}
		verified = true
		return err
	}
	if engine := s.Engine(); engine != nil {
		err := engine.Examine(ctx, func(change embedded.Change) error {
			if change == embedded.Touched {
				return verify(change)
			}
			verified = true
			return w.Rebuild(ctx, errors.New("its files changed while it was stopped"))
		})
		// Where the streams are at fault, the database may be the last copy, and must stay.
		if err != nil && !worker.IsFinal(err) && ctx.Err() == nil {
			return fmt.Errorf("%w\n%s", err, embedded.EngineRemedy)
		}
		if err != nil {
			return err
		}
	}
	if server := s.natsServer.Load(); server != nil {
		return server.Examine(ctx, verify)
	}
	return nil
}

// Close leaves both servers side by side. Pools go first, because an open connection
// holds up the engine's exit.
func (s *Stores) Close() error {
	var group errgroup.Group
	group.Go(func() error {
		if streams := s.OpenedStreams(); streams != nil {
			streams.Close()
		}
		return leave(s.natsServer.Load())
	})
	group.Go(func() error {
		if ledger := s.OpenedLedger(); ledger != nil {
			_ = ledger.Close() // every write was acknowledged already
		}
		return leave(s.Engine())
	})
	return group.Wait()
}

func leave(server *embedded.Server) error {
	if server == nil {
		return nil
	}
	return server.Close()
}
