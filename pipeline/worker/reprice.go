package worker

import (
	"context"
	"errors"

	"github.com/sluice-hpc/sluice/pipeline/dimensions"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

var errSuperseded = errors.New("newer rates take over")

// followRates brings the database in line with the newest rates. The caller
// holds the one message that the rates queue lets out, so no other worker does
// this at the same time, and another resumes it if this one dies.
func (s *session) followRates(ctx context.Context) error {
	progress, err := s.Sink.Progress(ctx)
	if err != nil {
		return err
	}
	progress.Repriced = max(progress.Repriced, s.identity.FirstRevision)
	for {
		book, err := s.publishRates(ctx, &progress)
		if err != nil || progress.Repriced >= book.Revision {
			return err
		}
		if err := s.reprice(ctx, book, &progress); err != nil && !errors.Is(err, errSuperseded) {
			return err
		}
	}
}

// publishRates applies new rates to the lookups, deletes what they forget or undo, and
// plans the re-pricing that they call for.
func (s *session) publishRates(ctx context.Context, progress *schemas.Repricing) (*rates.Book, error) {
	book, err := s.follower.Current(ctx)
	if err != nil {
		return nil, err
	}
	saved := *progress
	planned, err := s.plan(ctx, book, progress)
	if err != nil || !planned && book.Revision <= progress.Published {
		return book, err
	}
	// A new plan is saved only together with the lookups, so an undo reports on a copy of the saved progress.
	err = s.removeSince(ctx, book, max(progress.Published, s.identity.FirstRevision), func(done, total uint64) error {
		saved.Restored, saved.ToRestore = done, total
		return s.save(ctx, &saved, nil)
	})
	if progress.Step = saved.Step; err != nil {
		return nil, err
	}
	progress.Restored, progress.ToRestore = 0, 0
	lookups, err := dimensions.Since(book, progress.Published)
	if err != nil {
		return nil, err
	}
	progress.Published = book.Revision
	return book, s.save(ctx, progress, lookups)
}

// plan starts a pass for the changes that no pass covers, and reports whether it
// altered progress. The new pass takes over one that is under way, unless that is
// half done: frequent changes must not keep a long pass from ever ending.
func (s *session) plan(ctx context.Context, book *rates.Book, progress *schemas.Repricing) (bool, error) {
	covered := max(progress.Repriced, progress.Target)
	underWay := progress.Target > progress.Repriced
	changed := len(book.ReachSince(covered)) > 0
	if covered >= book.Revision || underWay && (!changed || progress.Position > progress.Through/2) {
		return false, nil
	}
	through, err := s.Streams.LastSequence(ctx, stream.JobsStream)
	if err != nil {
		return false, err
	}
	progress.Target, progress.Position, progress.Through = book.Revision, 0, through
	if !changed || through == 0 {
		progress.Repriced = book.Revision
	}
	return true, nil
}

// reprice replays the rest of the pass that is under way.
func (s *session) reprice(ctx context.Context, book *rates.Book, progress *schemas.Repricing) error {
	reach := book.ReachSince(progress.Repriced)
	messages := stream.Range{Stream: stream.JobsStream, After: progress.Position, Through: progress.Through}
	if len(reach) == 1 {
		for cluster := range reach {
			messages.Cluster = cluster
		}
	}
	target := progress.Target
	err := s.replay(ctx, messages, selection{
		message: func(m *stream.Message) bool { return !m.StartsBefore(reach.From(m.Cluster)) },
		run:     func(cluster string, run *schemas.Run) bool { return run.PricedAt() >= reach.From(cluster) },
	}, func(position uint64) error {
		if position == progress.Through {
			return nil
		}
		progress.Position = position
		if _, err := s.publishRates(ctx, progress); err != nil {
			return err
		}
		if progress.Target != target {
			return errSuperseded
		}
		return s.save(ctx, progress, nil)
	})
	if err != nil {
		return err
	}
	progress.Repriced, progress.Position = progress.Target, progress.Through
	return s.save(ctx, progress, nil)
}

func (s *session) save(ctx context.Context, progress *schemas.Repricing, lookups []schemas.Lookup) error {
	progress.Step++
	return s.Sink.SaveProgress(ctx, *progress, lookups)
}

// prepareRates takes over a database that is new, or that an older edition priced. The edition is announced in the
// rates stream: like any change of rates, that re-prices every run, and rows of the older edition can never win again.
func (s *session) prepareRates(ctx context.Context) error {
	priced, err := s.Sink.PricedEdition(ctx)
	if err != nil || priced >= schemas.Edition {
		return err
	}
	book, err := s.follower.Current(ctx)
	if err != nil {
		return err
	}
	// A database that names no edition is read from the start of the stream in any case.
	if priced != 0 && book.Edition < schemas.Edition {
		if _, err := s.Streams.PublishSite(ctx, &schemas.SiteEvent{Edition: schemas.Edition}); err != nil {
			return err
		}
	}
	lookups, err := dimensions.Since(book, 0)
	if err != nil {
		return err
	}
	return s.Sink.SaveEdition(ctx, lookups)
}
