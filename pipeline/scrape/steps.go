package scrape

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
)

// What a run used is in its steps, which cost the scheduler far more than runs do. So a pass holds back the runs that
// have just ended, asks for their steps by id, and publishes each once. A run whose steps do not come is published
// without them, and asked about again whenever a later window or sweep lists it.

const (
	// justEnded is how long after its end, in seconds, a run's steps are asked for.
	justEnded = 6 * hour
	// mostWithSteps bounds the runs whose steps one pass asks for. A query that fails halves the bound.
	mostWithSteps = 2000
	// stepsTimeout is short, because the scrape waits.
	stepsTimeout = 20 * time.Second
)

// stepless is an ended run whose steps are wanted.
type stepless struct {
	job    *schemas.Job
	digest uint64
	// published says that the stream has the run, without its steps.
	published bool
}

// holdForSteps reports whether it has taken over an ended run, which completeWithSteps then publishes.
func (p *pass) holdForSteps(job *schemas.Job, digest uint64, isNew bool) bool {
	key, endedRuns := job.Key(), p.state.ended
	if p.stepless == nil || job.Start == 0 || job.JobId == 0 || job.End < p.at.Unix()-justEnded ||
		!isNew && !endedRuns.lacksSteps(job.End, hashKey(key), digest) {
		return false
	}
	endedRuns.setLacksSteps(job.End, hashKey(key), digest, true)
	earlier, held := p.stepless[key]
	if !held && len(p.stepless) >= p.mostStepless {
		return false
	}
	p.stepless[key] = stepless{job.Clone(), digest, !isNew && (!held || earlier.published)}
	return true
}

// completeWithSteps publishes the runs that a pass has held back. Only a failure to publish is an error.
func (s *Scraper) completeWithSteps(ctx context.Context, p *pass) error {
	if len(p.stepless) == 0 {
		return nil
	}
	var ids []uint64
	for _, run := range p.stepless {
		ids = append(ids, run.job.JobId)
	}
	slices.Sort(ids)
	answer := &stepsAnswer{wanted: p.stepless, jobs: map[schemas.RunKey]*schemas.Job{}}
	err := s.ask(ctx, "steps", func(ctx context.Context) error {
		ctx, cancel := context.WithTimeoutCause(ctx, stepsTimeout, fmt.Errorf("no answer in %s", stepsTimeout))
		defer cancel()
		return s.Source.Steps(ctx, slices.Compact(ids), stamped{Receiver: answer, at: p.at})
	})
	if err != nil {
		if !s.stepsFailing && ctx.Err() == nil {
			s.Log.Warn("could not read the runs' steps, so their efficiency is unknown; `steps: false` stops asking",
				"error", err)
		}
		clear(answer.jobs) // the last may have lost steps
		s.mostStepless = max(len(ids)/2, 1)
	} else {
		s.mostStepless = min(2*s.mostStepless, mostWithSteps)
	}
	s.stepsFailing = err != nil
	for _, key := range slices.SortedFunc(maps.Keys(p.stepless), compareKeys) {
		run, job := p.stepless[key], answer.jobs[key]
		switch {
		case job != nil:
			p.state.ended.setLacksSteps(run.job.End, hashKey(key), run.digest, false)
		case run.published:
			continue
		default:
			job = run.job
		}
		p.published++
		if err := p.publisher.Job(job); err != nil {
			return err
		}
	}
	return nil
}

func compareKeys(a, b schemas.RunKey) int {
	return cmp.Or(cmp.Compare(a.Submit, b.Submit), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Task, b.Task))
}

// stepsAnswer keeps the runs that were asked about. An id also brings a job's other runs, and an array's other tasks.
type stepsAnswer struct {
	wanted map[schemas.RunKey]stepless
	jobs   map[schemas.RunKey]*schemas.Job
}

// Job passes over a record that contradicts the window's. The scraper remembers only the window's, so it would never
// correct the other.
func (a *stepsAnswer) Job(job *schemas.Job) error {
	if run, found := a.wanted[job.Key()]; found && run.job.End == job.End && run.job.Allocated == job.Allocated {
		a.jobs[job.Key()] = job.Clone()
	}
	return nil
}

// Reject does nothing: a window has already published any run that cannot be read.
func (a *stepsAnswer) Reject(*schemas.Reject) error { return nil }
