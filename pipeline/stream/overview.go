package stream

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Now returns the time by the clock of NATS, which dates the messages.
func (s *Streams) Now(ctx context.Context) (time.Time, error) {
	stream, err := s.js.Stream(ctx, JobsStream)
	if err != nil {
		return time.Time{}, fmt.Errorf("opening stream %s: %w", JobsStream, err)
	}
	return stream.CachedInfo().TimeStamp, nil
}

// Clusters returns, in order, the names of the clusters that have messages in the jobs stream.
// A scraper's narrow login may ask for them.
func (s *Streams) Clusters(ctx context.Context) ([]string, error) {
	stream, err := s.js.Stream(ctx, JobsStream)
	if err != nil {
		return nil, fmt.Errorf("opening stream %s: %w", JobsStream, err)
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(jobsPrefix+"*"))
	if err != nil {
		return nil, fmt.Errorf("listing the clusters: %w", err)
	}
	var names []string
	for subject := range info.State.Subjects {
		names = append(names, strings.TrimPrefix(subject, jobsPrefix))
	}
	slices.Sort(names)
	return names, nil
}

// CountByCluster counts each cluster's messages in the jobs stream after a sequence.
func (s *Streams) CountByCluster(ctx context.Context, after uint64) (map[string]uint64, error) {
	clusters, err := s.Clusters(ctx)
	if err != nil {
		return nil, err
	}
	counts := map[string]uint64{}
	for _, cluster := range clusters {
		consumer, err := s.js.CreateConsumer(ctx, JobsStream, jetstream.ConsumerConfig{
			DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
			FilterSubject: JobsSubject(cluster), MemoryStorage: true, Replicas: 1, InactiveThreshold: time.Second,
		})
		if err != nil {
			return nil, err
		}
		counts[cluster] = consumer.CachedInfo().NumPending
	}
	return counts, nil
}
