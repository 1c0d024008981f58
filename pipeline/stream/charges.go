package stream

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/sluice-hpc/sluice/schemas"
)

// A closing keeps each run that it charged in the jobs stream, on its cluster's subject. Every command reads all of
// the rates stream, which must therefore stay small, and `forget` must be able to delete the runs. Workers pass
// over these messages, and those of a closing that never came to count are never read.

// StoreCharges stores a cluster's charges, and returns the sequences of their messages.
func (s *Streams) StoreCharges(ctx context.Context, cluster string, charges []*schemas.Charge) ([]uint64, error) {
	var sequences []uint64
	for len(charges) > 0 {
		count := 1
		for size := charges[0].SizeVT(); count < len(charges); count++ {
			if size += charges[count].SizeVT(); size > s.partBytes()/8*7 {
				break
			}
		}
		encoded, err := (&schemas.Charges{Charges: charges[:count]}).MarshalVT()
		if err == nil {
			encoded, err = (&schemas.Batch{Charges: encoded}).MarshalVT()
		}
		if err != nil {
			return nil, err
		}
		sequence, err := s.sendFor(ctx, jobsPrefix, cluster, nats.Header{latestHeader: {"0"}}, encoded)
		if err != nil {
			return nil, err
		}
		sequences, charges = append(sequences, sequence), charges[count:]
	}
	return sequences, nil
}

// ReadCharges visits the charges in some messages, in order. It passes over those of a forgotten cluster.
func (s *Streams) ReadCharges(
	ctx context.Context, sequences []uint64, visit func(cluster string, charge *schemas.Charge),
) error {
	for message, err := range s.JobMessages(ctx, sequences) {
		if err != nil {
			return err
		}
		var charges schemas.Charges
		batch, err := message.ReadBatch(func(*schemas.Job, uint64) {})
		if err == nil {
			err = charges.UnmarshalVTUnsafe(batch.Charges)
		}
		if err != nil {
			return fmt.Errorf("message %d of stream %s: %w", message.Sequence, JobsStream, err)
		}
		for _, charge := range charges.Charges {
			visit(message.Cluster, charge)
		}
	}
	return nil
}
