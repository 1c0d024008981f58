package worker

import (
	"context"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// progressFunc is told how many of the messages that an undo needs have been stored again.
type progressFunc func(done, total uint64) error

func unreported(uint64, uint64) error { return nil }

// removeSince carries out each `forget` and each undo of an import that came after a revision. It is safe to repeat,
// and it is repeated until the revision is saved, so what a kill leaves half done is finished by the next worker.
func (s *session) removeSince(ctx context.Context, book *rates.Book, since uint64, report progressFunc) error {
	for _, name := range book.Clusters() {
		if at := book.Cluster(name).ForgottenAt; at > since {
			if err := s.Sink.Forget(ctx, name, at); err != nil {
				return err
			}
		}
	}
	for _, number := range book.ReversedSince(since) {
		var err error
		if change, _ := book.Change(number); book.Undone(number) {
			err = s.takeBack(ctx, number, nil, report)
		} else {
			err = s.bringBack(ctx, change, report)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// takeBack deletes an import's rows, and stores again the reports that they had replaced. The order matters: a merge
// would drop a restored row for as long as the one that beat it is there. With sequences, it restores only the runs
// of those messages.
func (s *session) takeBack(ctx context.Context, change uint64, sequences []uint64, report progressFunc) error {
	if err := s.Sink.DeleteChange(ctx, change); err != nil {
		return err
	}
	rivals, err := s.Sink.RivalMessages(ctx, change, sequences)
	if err != nil {
		return err
	}
	var batch []*stream.Message
	var load stream.Load
	var done uint64
	flush := func() error {
		if len(batch) == 0 {
			return nil
		}
		if err := s.store(ctx, batch, func(string, *schemas.Run) bool { return true }); err != nil {
			return err
		}
		done, batch, load = done+uint64(len(batch)), nil, stream.Load{}
		return report(done, uint64(len(rivals)))
	}
	for message, err := range s.Streams.JobMessages(ctx, rivals) {
		if err != nil {
			return err
		}
		batch = append(batch, message)
		if load.Add(message); load.Full() {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return flush()
}

// bringBack stores the messages of an import whose undo was itself undone.
func (s *session) bringBack(ctx context.Context, change rates.Change, report progressFunc) error {
	through, err := s.Streams.LastSequence(ctx, stream.JobsStream)
	if err != nil {
		return err
	}
	messages := stream.Range{Stream: stream.JobsStream, Cluster: change.OnlyCluster(), Through: through}
	own := selection{message: func(m *stream.Message) bool { return m.Change == change.Number }}
	return s.replay(ctx, messages, own, func(position uint64) error { return report(position, through) })
}

// followLateRemovals mends what an insert brought back of a cluster or an import that went while it was in flight.
func (s *session) followLateRemovals(ctx context.Context, used *rates.Book) error {
	book, err := s.follower.Current(ctx)
	if err != nil || book.Revision == used.Revision {
		return err
	}
	return s.removeSince(ctx, book, used.Revision, unreported)
}

// removeLeftovers handles the messages of undone imports. A worker may have stored them after the undo was carried out,
// and died before followLateRemovals; that is when they are delivered again.
func (s *session) removeLeftovers(ctx context.Context, book *rates.Book, messages []*stream.Message) error {
	byChange := map[uint64][]uint64{}
	for _, message := range messages {
		// What was undone before the database existed was never stored in it.
		if book.UndoneSince(message.Change) > s.identity.FirstRevision {
			byChange[message.Change] = append(byChange[message.Change], message.Sequence)
		}
	}
	for change, sequences := range byChange {
		if err := s.takeBack(ctx, change, sequences, unreported); err != nil {
			return err
		}
	}
	return nil
}
