package scrape_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
)

// stepsOf stands in for a scheduler that tells what its runs used.
type stepsOf struct {
	// asked has the ids of each query.
	asked      [][]uint64
	unfinished uint64
	refusal    error
	// blank leaves out the runs' resources.
	blank bool
}

func (w *world) withSteps() *stepsOf {
	steps := &stepsOf{}
	w.config.Source.Steps = func(_ context.Context, ids []uint64, into schemas.Receiver) error {
		steps.asked = append(steps.asked, ids)
		for _, job := range w.jobs {
			if _, wanted := slices.BinarySearch(ids, job.JobId); wanted && job.JobId != steps.unfinished {
				if job = job.Clone(); steps.blank {
					job.Allocated = ""
				}
				if job.CpuSeconds = new(1.0); steps.refusal == nil {
					assert.NoError(w.t, into.Job(job))
				}
			}
		}
		return steps.refusal
	}
	return steps
}

func timed(batch *schemas.Batch) (lines []string) {
	for _, job := range batch.Jobs {
		lines = append(lines, fmt.Sprint(job.JobId, " ", job.CpuSeconds != nil))
	}
	slices.Sort(lines)
	return lines
}

func TestStepsAreAskedForOnceAndNeverHoldUpARun(t *testing.T) {
	w := newWorld(t)
	steps := w.withSteps()
	w.add("COMPLETED", 3*day, 2*day)
	w.add(schemas.StateRunning, hour, 0)
	w.add("COMPLETED", hour, minute)
	steps.unfinished = w.add("CANCELLED", hour, 1).JobId
	assert.Equal(t, []string{"1 false", "2 false", "3 true", "4 false"}, timed(w.scrape(0)))
	assert.Empty(t, timed(w.scrape(minute)), "its steps are still being killed")
	steps.unfinished = 0
	assert.Equal(t, []string{"4 true"}, timed(w.scrape(minute)))
	assert.Empty(t, timed(w.scrape(minute)))
	assert.Equal(t, [][]uint64{{3, 4}, {4}, {4}, {4}}, steps.asked, "the first round looks again after its backfill")

	steps.refusal = errors.New("refused")
	w.add("COMPLETED", minute, 1)
	refused := w.scrape(minute)
	assert.Equal(t, []string{"5 false"}, timed(refused))
	assert.Empty(t, refused.Scrape.Error)
	assert.Empty(t, timed(w.scrape(30*minute)))
	steps.refusal = nil
	assert.Equal(t, []string{"5 true"}, timed(w.scrape(hour)), "a sweep asks again")
}

func TestStepsThatContradictTheWindowAreAskedForAgain(t *testing.T) {
	w := newWorld(t)
	steps := w.withSteps()
	w.scrape(0)
	w.add("COMPLETED", minute, 1).Allocated = "cpu=1,gres/gpu=1"
	steps.blank = true
	for _, want := range []string{"1 false", "1 true"} {
		batch := w.scrape(minute)
		require.Equal(t, []string{want}, timed(batch))
		assert.Equal(t, "cpu=1,gres/gpu=1", batch.Jobs[0].Allocated)
		steps.blank = false
	}
}

func TestABurstOfStepsIsSpreadOverScrapes(t *testing.T) {
	w := newWorld(t)
	steps := w.withSteps()
	w.scrape(0)
	for range 2500 {
		w.add("COMPLETED", minute, 1)
	}
	assert.Len(t, w.scrape(minute).Jobs, 2500)
	assert.Len(t, w.scrape(minute).Jobs, 500)
	assert.Empty(t, w.scrape(minute).Jobs)
	if assert.Len(t, steps.asked, 2) {
		assert.Len(t, steps.asked[0], 2000)
	}
}
