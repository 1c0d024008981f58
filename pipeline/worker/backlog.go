package worker

import (
	"context"
	"time"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// Backlog reports on the database without working on it.
func (w *Worker) Backlog(ctx context.Context) (backlog schemas.Backlog, err error) {
	s, err := w.open(ctx)
	if err != nil {
		return backlog, err
	}
	if backlog.Jobs, backlog.Rates, err = s.backlogs(ctx); err != nil {
		return backlog, err
	}
	if backlog.Jobs.Messages > 0 {
		if backlog.JobsByCluster, err = w.Streams.CountByCluster(ctx, backlog.Jobs.Done); err != nil {
			return backlog, err
		}
	}
	backlog.Repricing, err = w.Sink.Progress(ctx)
	return backlog, err
}

func (s *session) backlogs(ctx context.Context) (jobs, rates schemas.QueueBacklog, err error) {
	if jobs, err = s.jobs.Backlog(ctx); err != nil {
		return jobs, rates, err
	}
	rates, err = s.rates.Backlog(ctx)
	return jobs, rates, err
}

// idle reports whether the database is current.
func (s *session) idle(ctx context.Context) (bool, error) {
	last, err := s.lastSequences(ctx)
	if err != nil {
		return false, err
	}
	jobs, rates, err := s.backlogs(ctx)
	return err == nil && last.reachedBy(jobs, rates), err
}

// await returns once the messages that were stored before the call are
// acknowledged. It tells report how far the jobs are.
func (s *session) await(ctx context.Context, report func(done uint64)) error {
	last, err := s.lastSequences(ctx)
	if err != nil {
		return err
	}
	for delay := time.Millisecond; ; delay = min(delay*3/2, 25*time.Millisecond) {
		jobs, rates, err := s.backlogs(ctx)
		if err != nil {
			return err
		}
		if report(jobs.Done); last.reachedBy(jobs, rates) {
			return nil
		}
		time.Sleep(delay)
	}
}

type sequences struct{ jobs, rates uint64 }

func (s *session) lastSequences(ctx context.Context) (last sequences, err error) {
	if last.jobs, err = s.Streams.LastSequence(ctx, stream.JobsStream); err != nil {
		return last, err
	}
	last.rates, err = s.Streams.LastSequence(ctx, stream.RatesStream)
	return last, err
}

func (last sequences) reachedBy(jobs, rates schemas.QueueBacklog) bool {
	return jobs.Done >= last.jobs && rates.Done >= last.rates
}
