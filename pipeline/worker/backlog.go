package worker

import (
	"context"
	"errors"
	"time"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// Backlog reports on the database without working on it or mending it.
func (w *Worker) Backlog(ctx context.Context) (backlog schemas.Backlog, err error) {
	s, err := w.attach(ctx)
	if err != nil {
		return backlog, err
	}
	if backlog.Fault, err = s.fault(ctx); err != nil {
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
	if err != nil || !acknowledgedThrough(last, jobs, rates) {
		return false, err
	}
	return true, s.confirm(ctx, jobs.Done)
}

// await returns once the messages that were stored before the call are
// acknowledged and have their receipts. It tells report how far the jobs are.
func (s *session) await(ctx context.Context, report func(done uint64)) error {
	last, err := s.lastSequences(ctx)
	if err != nil {
		return err
	}
	delays, inspected := stream.Backoff(time.Millisecond, 20*time.Millisecond), time.Now()
	for ; ; time.Sleep(delays.NextBackOff()) {
		jobs, rates, err := s.backlogs(ctx)
		if err != nil {
			return err
		}
		if report(jobs.Done); acknowledgedThrough(last, jobs, rates) {
			return s.confirm(ctx, jobs.Done)
		}
		// A queue that has come to a corrupt message waits there for ever.
		if time.Since(inspected) > s.inspectEvery()/4 {
			if err := s.inspect(ctx); err != nil {
				return err
			}
			inspected = time.Now()
		}
	}
}

// confirm inspects the stores after the queues have been emptied, unless the last
// inspection already vouches for the jobs up to a sequence.
func (s *session) confirm(ctx context.Context, jobs uint64) error {
	if !s.filling.Load() && s.jobsRead.Load() >= jobs {
		return nil
	}
	if err := s.inspect(ctx); err != nil {
		return err
	}
	if s.jobsRead.Load() < jobs {
		return errors.New("the database lacks messages that were acknowledged, and will read them again")
	}
	return nil
}

func (s *session) lastSequences(ctx context.Context) (last schemas.Position, err error) {
	if last.Jobs, err = s.Streams.LastSequence(ctx, stream.JobsStream); err != nil {
		return last, err
	}
	last.Rates, err = s.Streams.LastSequence(ctx, stream.RatesStream)
	return last, err
}

// acknowledgedThrough reports whether both queues have been emptied up to a position.
func acknowledgedThrough(last schemas.Position, jobs, rates schemas.QueueBacklog) bool {
	return jobs.Done >= last.Jobs && rates.Done >= last.Rates
}
