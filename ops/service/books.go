package service

import (
	"context"

	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/sinks/invoice/closing"
)

// WithBooks calls use once the database has all that the streams hold, and returns once it also has what use entered.
func (s *Stores) WithBooks(ctx context.Context, use func(closing.Books) error) error {
	if err := s.Publish(ctx, func(*stream.Streams) error { return nil }); err != nil {
		return err
	}
	reader, err := s.CurrentReader(ctx)
	if err != nil {
		return err
	}
	return s.Publish(ctx, func(streams *stream.Streams) error {
		return use(closing.Books{Reader: reader, Journal: settings.Journal{Streams: streams, Book: s.Book}})
	})
}
