package backup

import (
	"context"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// newNumbers gives the new sequence of each displaced event of the rates stream, by its old one. A change's number is
// such a sequence, so whatever names the change must be rewritten, or it would name the change that is given back.
type newNumbers map[uint64]uint64

// moveDisplaced adds the displaced messages to the end of their streams.
func (s *Salvage) moveDisplaced(ctx context.Context) error {
	numbers := newNumbers{}
	err := s.Rates.addDisplaced(ctx, s.streams, func(message *stream.Message) (schemas.Record, error) {
		numbers[message.Sequence] = s.Rates.last + uint64(len(s.Rates.added)) + 1
		return numbers.rewriteEvent(message)
	})
	if err != nil {
		return err
	}
	return s.Jobs.addDisplaced(ctx, s.streams, func(message *stream.Message) (schemas.Record, error) {
		if number, moved := numbers[message.Change]; moved {
			return stream.WithChange(message.Record(), number), nil
		}
		return message.Record(), nil
	})
}

func (r *Remains) addDisplaced(
	ctx context.Context, streams *stream.Streams, rewrite func(*stream.Message) (schemas.Record, error),
) error {
	for _, span := range r.Displaced {
		for message, err := range streams.Scan(ctx, span.In(r.Stream)) {
			if err != nil {
				return err
			}
			record, err := rewrite(message)
			if err != nil {
				return err
			}
			r.added = append(r.added, record)
		}
	}
	return nil
}

// rewriteEvent returns an event of the rates stream with the new numbers of the changes that it names. One that cannot
// be decoded stays as it is, for its readers to judge.
func (n newNumbers) rewriteEvent(message *stream.Message) (schemas.Record, error) {
	var event interface {
		GetChange() *schemas.Change
		MarshalVT() ([]byte, error)
	}
	var fault error
	if message.Cluster == "" {
		event, fault = message.ReadSite()
	} else {
		event, fault = message.ReadRates()
	}
	record := message.Record()
	if altered := fault == nil && n.renumber(event.GetChange()); !altered {
		return record, nil
	}
	payload, err := event.MarshalVT()
	record.Data = stream.Compress(payload)
	return record, err
}

// renumber updates the record of a change, which may be nil, and reports whether that altered it.
func (n newNumbers) renumber(change *schemas.Change) (altered bool) {
	if number, moved := n[change.GetPartOf()]; moved {
		change.PartOf, altered = number, true
	}
	if number, moved := n[change.GetUndoes()]; moved {
		change.Undoes, change.Source, altered = number, schemas.UndoSource(number), true
	}
	return altered
}
