package service

import (
	"context"
	"errors"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/pipeline/worker"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// Past returns a view of the ledger's history, once the database has caught up with the streams.
func (s *Stores) Past(ctx context.Context) (past worker.Past, err error) {
	if !s.HasLedger() {
		return past, errors.New("looking back needs the database too: set SLUICE_CLICKHOUSE_URL")
	}
	err = s.Publish(ctx, func(streams *stream.Streams) error {
		past.Streams = streams
		return nil
	})
	if err != nil {
		return past, err
	}
	if past.Index, err = s.Ledger(ctx); err != nil {
		return past, err
	}
	past.Book, err = s.Book(ctx)
	return past, err
}

// ReadPast calls read with a reader of the ledger as it stood at a point. Its answers are right for the runs that
// waited or ran in [from, to), in Unix seconds. They come from a database that is gone when ReadPast returns.
func (s *Stores) ReadPast(
	ctx context.Context, past worker.Past, point worker.Point, from, to int64, read func(*report.Reader) error,
) (err error) {
	ledger, err := s.Ledger(ctx)
	if err != nil {
		return err
	}
	scratch, err := ledger.NewScratch(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, scratch.Drop(ctx)) }()
	if err := past.Fill(ctx, scratch, point, from, to); err != nil {
		return err
	}
	return read(report.New(scratch.Conn()))
}
