package stream

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-hpc/sluice/schemas"
)

// consumerPrefix starts the name of every durable consumer that sluice makes.
const consumerPrefix = "db-"

// consumerSuffix ends the names of this format's durable consumers. A database
// therefore reads both streams from the start after each change of format, which
// is what fills the tables that its migration added.
var consumerSuffix = "-format-" + strconv.Itoa(schemas.FormatVersion)

// upgrade raises a stream of an earlier format to this one, at which the workers
// of that format stop.
//
// Their consumers are deleted, so that they cannot acknowledge a message that they
// cannot read. That is done before the format is raised, in case this process is
// killed, and again afterwards, because a worker may have made its consumer anew.
func (s *Streams) upgrade(ctx context.Context, stream jetstream.Stream) error {
	if err := deleteOldConsumers(ctx, stream); err != nil {
		return err
	}
	if err := s.recordOldGaps(ctx, stream); err != nil {
		return err
	}
	config := stream.CachedInfo().Config
	config.Metadata[formatKey] = strconv.Itoa(schemas.FormatVersion)
	if _, err := s.js.UpdateStream(ctx, config); err != nil {
		return err
	}
	return deleteOldConsumers(ctx, stream)
}

func deleteOldConsumers(ctx context.Context, stream jetstream.Stream) error {
	var old []string
	names := stream.ConsumerNames(ctx)
	for name := range names.Name() {
		if strings.HasPrefix(name, consumerPrefix) && !strings.HasSuffix(name, consumerSuffix) {
			old = append(old, name)
		}
	}
	if err := names.Err(); err != nil {
		return fmt.Errorf("listing the consumers: %w", err)
	}
	for _, name := range old {
		if err := stream.DeleteConsumer(ctx, name); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return fmt.Errorf("deleting consumer %s: %w", name, err)
		}
	}
	return nil
}

// recordOldGaps accounts for the messages that format 1's `forget` purged. It kept no
// list of them, only its cut-off, so whatever is absent before the last cut-off counts
// as purged, and whatever is absent after it as lost.
func (s *Streams) recordOldGaps(ctx context.Context, stream jetstream.Stream) error {
	absent, last, err := absentFrom(ctx, stream)
	if err != nil || len(absent) == 0 {
		return err
	}
	name := stream.CachedInfo().Config.Name
	purgedThrough, err := s.lastCutOff(ctx)
	if err != nil {
		return err
	}
	return s.widenExtent(ctx, name, extent{Gaps: absent.Without(Sequences{{purgedThrough[name] + 1, last + 1}})})
}

// lastCutOff returns, for each stream, the last sequence that a `forget` may have purged.
func (s *Streams) lastCutOff(ctx context.Context) (map[string]uint64, error) {
	rates, err := s.js.Stream(ctx, RatesStream)
	if err != nil {
		return nil, err
	}
	through := map[string]uint64{}
	for after := uint64(0); ; {
		raw, err := rates.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(ratesPrefix+"*"))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return through, nil
		}
		if err != nil {
			return nil, err
		}
		after = raw.Sequence
		if jobs, isCutOff := CutOff(recordOfStored(raw)); isCutOff {
			through[JobsStream], through[RatesStream] = max(through[JobsStream], jobs), raw.Sequence-1
		}
	}
}
