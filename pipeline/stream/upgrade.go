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
