package service

import (
	"context"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/pipeline/worker"
	"github.com/sluice-hpc/sluice/sinks/invoice"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// Statements computes a month's statements from all that the streams hold.
func (s *Stores) Statements(ctx context.Context, request invoice.Request) (*invoice.Batch, error) {
	reader, err := s.CurrentReader(ctx)
	if err != nil {
		return nil, err
	}
	book, err := s.Book(ctx)
	if err != nil {
		return nil, err
	}
	request.Currency = book.Prices.Currency
	ledger := invoice.Ledger{Reader: reader, Stored: s.storedPosition, Published: s.publishedPosition}
	return invoice.Compute(ctx, ledger, request)
}

// PastStatements computes a month's statements as the ledger stood at a point.
func (s *Stores) PastStatements(
	ctx context.Context, past worker.Past, point worker.Point, request invoice.Request,
) (batch *invoice.Batch, err error) {
	book, err := past.BookAt(ctx, point)
	if err != nil {
		return nil, err
	}
	request.Currency, request.Then = book.Prices.Currency, point.At
	position := func(context.Context) (invoice.Position, error) { return point.Position, nil }
	from, to := request.Reach(book.Awards)
	err = s.ReadPast(ctx, past, point, from, to, func(reader *report.Reader) (err error) {
		ledger := invoice.Ledger{Reader: reader, Stored: position, Published: position}
		batch, err = invoice.Compute(ctx, ledger, request)
		return err
	})
	return batch, err
}

// storedPosition returns the end of the streams, once the database has all up to there.
func (s *Stores) storedPosition(ctx context.Context) (position invoice.Position, err error) {
	err = s.Publish(ctx, func(*stream.Streams) (err error) {
		position, err = s.publishedPosition(ctx)
		return err
	})
	return position, err
}

func (s *Stores) publishedPosition(ctx context.Context) (position invoice.Position, err error) {
	streams, err := s.Streams(ctx)
	if err == nil {
		position.Jobs, err = streams.LastSequence(ctx, stream.JobsStream)
	}
	if err == nil {
		position.Rates, err = streams.LastSequence(ctx, stream.RatesStream)
	}
	return position, err
}
