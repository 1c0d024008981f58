package backup

import (
	"context"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// newNumbers gives the new sequence of each displaced message, by its old one. Whatever names such a message must be
// rewritten, or it would name the one that is given back.
type newNumbers struct {
	// changes are those of the rates stream, since a change's number is its sequence there.
	changes, jobs map[uint64]uint64
}

// moveDisplaced adds the displaced messages to the end of their streams.
func (s *Salvage) moveDisplaced(ctx context.Context) error {
	numbers := newNumbers{changes: map[uint64]uint64{}, jobs: map[uint64]uint64{}}
	// Each stream names messages of the other, so those of the jobs stream are numbered first and rewritten last.
	firstMoved := len(s.Jobs.added)
	err := s.Jobs.addDisplaced(ctx, s.streams, func(message *stream.Message) (schemas.Record, error) {
		numbers.jobs[message.Sequence] = s.Jobs.end() + 1
		return message.Record(), nil
	})
	if err != nil {
		return err
	}
	err = s.Rates.addDisplaced(ctx, s.streams, func(message *stream.Message) (schemas.Record, error) {
		numbers.changes[message.Sequence] = s.Rates.end() + 1
		return numbers.rewriteEvent(message)
	})
	for i := firstMoved; i < len(s.Jobs.added); i++ {
		if number, moved := numbers.changes[stream.ChangeOf(s.Jobs.added[i])]; moved {
			s.Jobs.added[i] = stream.WithChange(s.Jobs.added[i], number)
		}
	}
	return err
}

// end returns the last sequence of the salvaged stream so far.
func (r *Remains) end() uint64 { return r.last + uint64(len(r.added)) }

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

// rewriteEvent returns an event of the rates stream with the new numbers of the messages that it names. One that
// cannot be decoded stays as it is, for its readers to judge.
func (n newNumbers) rewriteEvent(message *stream.Message) (schemas.Record, error) {
	var event interface {
		GetChange() *schemas.Change
		MarshalVT() ([]byte, error)
	}
	var site *schemas.SiteEvent
	var fault error
	if message.Cluster == "" {
		site, fault = message.ReadSite()
		event = site
	} else {
		event, fault = message.ReadRates()
	}
	record := message.Record()
	namesChange, namesCharges := n.renumber(event.GetChange()), n.renumberCharges(site.GetClosing())
	if altered := fault == nil && (namesChange || namesCharges); !altered {
		return record, nil
	}
	payload, err := event.MarshalVT()
	record.Data = stream.Compress(payload)
	return record, err
}

// renumber updates the record of a change, which may be nil, and reports whether that altered it.
func (n newNumbers) renumber(change *schemas.Change) (altered bool) {
	if number, moved := n.changes[change.GetPartOf()]; moved {
		change.PartOf, altered = number, true
	}
	if number, moved := n.changes[change.GetUndoes()]; moved {
		change.Undoes, change.Source, altered = number, schemas.UndoSource(number), true
	}
	return altered
}

// renumberCharges does the same for the messages that hold the charges of a closing.
func (n newNumbers) renumberCharges(closing *schemas.Closing) (altered bool) {
	for _, booking := range closing.GetBookings() {
		for i, sequence := range booking.Sequences {
			if number, moved := n.jobs[sequence]; moved {
				booking.Sequences[i], altered = number, true
			}
		}
	}
	return altered
}
