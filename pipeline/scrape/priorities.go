package scrape

import (
	"context"

	"github.com/sluice-hpc/sluice/schemas"
)

// wantPriorities notes the pending jobs among those just published, which
// happens when a job is queued or its record changes, however long it waits.
func (s *Scraper) wantPriorities(published []*schemas.Job) {
	if s.Source.Priorities == nil {
		return
	}
	s.queuedMutex.Lock()
	defer s.queuedMutex.Unlock()
	for _, job := range published {
		if job.State == schemas.StatePending && !job.Vanished {
			if s.queued == nil {
				s.queued = map[uint64]bool{}
			}
			s.queued[job.JobId] = true
		}
	}
}

func (s *Scraper) publishPriorities(ctx context.Context, wanted map[uint64]bool) error {
	var priorities []*schemas.Priority
	now := s.Now().Unix()
	if err := s.ask(ctx, "priorities", func(ctx context.Context) (err error) {
		priorities, err = s.Source.Priorities(ctx)
		return err
	}); err != nil {
		return err
	}
	publisher := s.streams.Publisher(ctx, s.Cluster)
	for _, priority := range priorities {
		if wanted[priority.JobId] {
			delete(wanted, priority.JobId) // A job is listed for each partition that it may run in.
			priority.At = now
			if err := publisher.Priority(priority); err != nil {
				return err
			}
		}
	}
	return publisher.Flush()
}
