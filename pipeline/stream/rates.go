package stream

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/sluice-hpc/sluice/schemas"
)

// PublishRates stores an event of a cluster and returns its revision.
func (s *Streams) PublishRates(ctx context.Context, cluster string, event *schemas.RatesEvent) (uint64, error) {
	payload, err := event.MarshalVT()
	if err != nil {
		return 0, err
	}
	return s.sendFor(ctx, ratesPrefix, cluster, nats.Header{}, payload)
}

// PublishSite stores a site-wide event and returns its revision.
func (s *Streams) PublishSite(ctx context.Context, event *schemas.SiteEvent) (uint64, error) {
	payload, err := event.MarshalVT()
	if err != nil {
		return 0, err
	}
	return s.send(ctx, siteSubject, nats.Header{}, payload)
}

// Forget removes a cluster's events and checkpoints. The cut-off goes first and
// stays, so that every database deletes its rows and no batch in flight brings
// them back. It is safe to repeat.
func (s *Streams) Forget(ctx context.Context, cluster string) error {
	through, err := s.LastSequence(ctx, JobsStream)
	if err != nil {
		return err
	}
	event := &schemas.RatesEvent{ForgetThrough: &through, Change: schemas.NewChange(schemas.KindForget, "")}
	cutOff, err := s.PublishRates(ctx, cluster, event)
	if err != nil {
		return err
	}
	for _, purge := range []struct {
		stream, subject string
		below           uint64 // 0 for all
	}{
		{JobsStream, jobsPrefix + cluster, through + 1},
		{RatesStream, ratesPrefix + cluster, cutOff},
		{checkpointStream, checkpointPrefix + cluster + ".>", 0},
	} {
		if err := s.purge(ctx, purge.stream, purge.subject, purge.below); err != nil {
			return fmt.Errorf("purging %s: %w", purge.subject, err)
		}
	}
	return nil
}
