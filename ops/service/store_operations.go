package service

import (
	"context"
	"errors"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/pipeline/worker"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// Book returns the rates as they are now. It fails if the ledger shows that their stream has lost some.
func (s *Stores) Book(ctx context.Context) (*rates.Book, error) {
	follower, err := s.follower.get(func() (*settings.Follower, error) {
		// The rates can be read while the database is out of reach, or is another site's.
		if err := s.inspectOnce(ctx); errors.Is(err, schemas.ErrLoss) {
			return nil, err
		}
		streams, err := s.ensuredStreams(ctx)
		if err != nil {
			return nil, err
		}
		return settings.Follow(streams), nil
	})
	if err != nil {
		return nil, err
	}
	return follower.Current(ctx)
}

func (s *Stores) inspectOnce(ctx context.Context) error {
	if s.inspected.Load() {
		return nil
	}
	return s.withWorker(ctx, func(w *worker.Worker) error { return w.Inspect(ctx) })
}

// withWorker calls inspect with the worker, unless this process has no ledger or may not read the streams.
func (s *Stores) withWorker(ctx context.Context, inspect func(*worker.Worker) error) error {
	if !s.HasLedger() {
		return nil
	}
	w, err := s.Worker(ctx)
	if err != nil || w.Streams.Confined() {
		return err
	}
	if err := inspect(w); err != nil {
		return err
	}
	s.inspected.Store(true)
	return nil
}

// Publish runs send beside a worker, and returns once what it published can be queried.
// That holds for the part that was published before a failure, too. Nothing is sent to
// streams that have lost messages, since it might take their sequences.
func (s *Stores) Publish(ctx context.Context, send func(*stream.Streams) error) error {
	var finish func() error
	workErr := s.withWorker(ctx, func(w *worker.Worker) (err error) {
		finish, err = w.Begin(ctx)
		return err
	})
	if worker.IsFinal(workErr) {
		return workErr
	}
	streams, err := s.ensuredStreams(ctx)
	if err == nil {
		err = send(streams)
	}
	if finish != nil {
		workErr = finish()
	}
	if err == nil && workErr != nil {
		return errors.Join(errors.New("the stream has the events, but the database has not caught up"), workErr)
	}
	return err
}

// Reader returns a reader of the views, once the stores are known to have lost nothing.
// If this process is alone with an embedded server, no worker is running, so it first
// stores what is waiting.
func (s *Stores) Reader(ctx context.Context) (*report.Reader, error) {
	var err error
	if s.NATS.URL != "" && s.ClickHouse.URL != "" {
		err = s.prepareExternal(ctx)
	} else {
		err = s.prepareEmbedded(ctx)
	}
	if err != nil {
		return nil, err
	}
	return s.CurrentReader(ctx)
}

func (s *Stores) prepareEmbedded(ctx context.Context) error {
	w, err := s.Worker(ctx)
	if err != nil {
		return err
	}
	nats, engine := s.natsServer.Load(), s.Engine()
	if nats != nil && nats.Started || engine != nil && engine.Started {
		published := make(chan struct{})
		close(published)
		err = w.CatchUp(ctx, published)
	} else {
		err = w.Prepare(ctx)
	}
	s.inspected.Store(err == nil)
	return err
}

// prepareExternal lets reports go on while NATS is out of reach, on the database's own word.
func (s *Stores) prepareExternal(ctx context.Context) error {
	err := s.withWorker(ctx, func(w *worker.Worker) error { return w.Prepare(ctx) })
	untrusted := worker.IsFinal(err) || errors.Is(err, schemas.ErrIncomplete) || errors.Is(err, schemas.ErrDamaged)
	if s.inspected.Load() || untrusted {
		return err
	}
	ledger, ledgerErr := s.Ledger(ctx)
	if ledgerErr == nil {
		ledgerErr = ledger.Migrate(ctx)
	}
	if ledgerErr == nil {
		ledgerErr = ledger.Whole(ctx)
	}
	if ledgerErr == nil && err != nil {
		s.Log.Warn("the database could not be compared with its streams", "error", err)
	}
	return ledgerErr
}

// CurrentReader returns a reader of the views as they are, however far behind the streams.
// Its queries fail for as long as the database knows that its figures are wrong.
func (s *Stores) CurrentReader(ctx context.Context) (*report.Reader, error) {
	ledger, err := s.Ledger(ctx)
	if err != nil {
		return nil, err
	}
	if !s.inspected.Load() { // An inspection migrates.
		err = ledger.Migrate(ctx)
	}
	return report.New(ledger.GuardedConn()), err
}

// Status describes each cluster as the ledger has it now, even while the ledger is being filled.
func (s *Stores) Status(ctx context.Context) (*table.Table, error) {
	w, err := s.Worker(ctx)
	if err != nil {
		return nil, err
	}
	book, err := s.Book(ctx)
	if err != nil {
		return nil, err
	}
	backlog, err := w.Backlog(ctx)
	if err != nil {
		return nil, err
	}
	if errors.Is(backlog.Fault, schemas.ErrIncomplete) {
		s.Log.Warn("the database is being filled from the streams; reports wait until its backlog is gone")
	} else if backlog.Fault != nil {
		return nil, backlog.Fault
	}
	return audit.Status(ctx, report.New(s.OpenedLedger().Conn()), book, backlog)
}

// Verify reads every byte of both stores, and mends what the streams can mend. It fails with
// schemas.ErrLoss if they have lost anything, and logs what it had no right to read.
func (s *Stores) Verify(ctx context.Context) error {
	return s.withWorker(ctx, func(w *worker.Worker) error {
		unchecked, err := w.Verify(ctx)
		for _, reason := range unchecked {
			s.Log.Warn(reason)
		}
		return err
	})
}
