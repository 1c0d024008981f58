package worker_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
)

// reports returns several reports of each of some runs, as scrapes and files give them: pending, running and ended.
// They never contradict one another.
func reports(random *rand.Rand) (all []*schemas.Job) {
	for _, ended := range runs(1, 60) {
		if ended.JobId%3 == 0 {
			ended.ArrayId, ended.Task = 1000, new(uint32(ended.JobId))
		}
		for range 1 + random.IntN(5) {
			job := &schemas.Job{
				Format: schemas.Format(1 + random.IntN(3)), JobId: ended.JobId, ArrayId: ended.ArrayId,
				Task:   ended.Task,
				Submit: ended.Submit, State: schemas.StatePending, Account: []string{"", "lab"}[random.IntN(2)],
			}
			// The reports agree, so each says whether the run was backfilled, whatever its format.
			job.SetTraits(job.Traits() | schemas.TraitReportsBackfill)
			if phase := random.IntN(3); phase > 0 {
				job.State, job.Start, job.Allocated = schemas.StateRunning, ended.Start, ended.Allocated
				job.Elapsed, job.Nodes = 1+random.Int64N(3), []string{"", "n1"}[random.IntN(2)]
				if phase == 2 {
					job.State, job.End, job.Elapsed = ended.State, ended.End, ended.Elapsed
				}
			}
			if random.IntN(3) == 0 {
				job.ScrapedMs = (ended.End + job.Elapsed) * 1000
			}
			all = append(all, job)
		}
	}
	return all
}

// shuffledSteps returns, in a random order, the steps that publish some reports and rates to a cluster, with some
// of the steps repeated.
func (s *site) shuffledSteps(random *rand.Rand, cluster string, jobs []*schemas.Job, repeats int) (steps []func()) {
	for i, weight := range []float64{100, 50, 25} {
		steps = append(steps, func() { s.weigh(cluster, june+1000*int64(i), weight) })
	}
	steps = append(steps, func() {
		mark := &schemas.Scrape{AtMs: (june + 9000) * 1000}
		require.NoError(s, s.Streams.Publisher(s.Context(), cluster).Scrape(mark))
	})
	jobs = slices.Clone(jobs)
	random.Shuffle(len(jobs), func(i, j int) { jobs[i], jobs[j] = jobs[j], jobs[i] })
	for part := range slices.Chunk(jobs, 20+random.IntN(len(jobs))) {
		steps = append(steps, func() { s.Publish(cluster, part...) })
	}
	for range repeats {
		steps = append(steps, steps[random.IntN(len(steps))])
	}
	random.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
	return steps
}

func TestShufflingRepeatingAndSplittingChangeNothing(t *testing.T) {
	const seeds, orders = 3, 4
	s := newSite(t)
	clusterOf := func(seed uint64, order int) string { return fmt.Sprintf("s%d-o%d", seed, order) }
	var plans [][]func()
	for seed := range uint64(seeds) {
		random := rand.New(rand.NewPCG(seed, 0))
		jobs := reports(random)
		for order := range orders {
			plans = append(plans, s.shuffledSteps(random, clusterOf(seed, order), jobs, 2*order))
		}
	}
	// The clusters take a few steps each in every round, so that they share the inserts and the passes over the rates.
	for random := rand.New(rand.NewPCG(0, 1)); len(plans) > 0; s.CatchUp() {
		for i, steps := range plans {
			count := min(1+random.IntN(4), len(steps))
			for _, step := range steps[:count] {
				step()
			}
			plans[i] = steps[count:]
		}
		plans = slices.DeleteFunc(plans, func(steps []func()) bool { return len(steps) == 0 })
	}
	rowsOf := func(cluster string) string {
		return s.ask("SELECT * EXCEPT cluster FROM jobs WHERE cluster = '" + cluster + "' ORDER BY job_id")
	}
	for seed := range uint64(seeds) {
		want := rowsOf(clusterOf(seed, 0))
		for order := 1; order < orders; order++ {
			require.Equal(t, want, rowsOf(clusterOf(seed, order)), "seed %d, order %d", seed, order)
		}
	}
	assert.Equal(t, "60,3",
		s.ask("SELECT DISTINCT count(), uniqExactIf(billed_gpus, gpus > 0) FROM jobs GROUP BY cluster"))
}

func TestARangeOfTasksLeavesNoGhost(t *testing.T) {
	s := newSite(t)
	task := func(number uint32, state string) *schemas.Job {
		job := runs(1, 1)[0]
		job.JobId, job.ArrayId, job.Task, job.State = 0, 7, &number, state
		return job
	}
	waiting := func(first uint32) *schemas.Job {
		return &schemas.Job{ArrayId: 7, Task: new(uint32(2)), FirstTask: &first, TaskCount: 3 - first,
			State: schemas.StatePending, Submit: task(0, "").Submit}
	}
	const tasks = "SELECT task_id, range_tasks, state FROM jobs ORDER BY task_id"
	s.Publish("c", waiting(1), task(0, "COMPLETED"), waiting(0))
	s.CatchUp()
	assert.Equal(t, "0,,COMPLETED\n,2,PENDING", s.ask(tasks))
	s.Publish("c", task(1, "COMPLETED"), task(2, "FAILED"), waiting(0))
	s.CatchUp()
	assert.Equal(t, "0,,COMPLETED\n1,,COMPLETED\n2,,FAILED", s.ask(tasks))
}

func TestOnlyAScrapedRunningRunFollowsTheScrapes(t *testing.T) {
	s := newSite(t)
	jobs := runs(1, 4)
	for _, job := range jobs {
		job.State, job.Submit, job.Start, job.End, job.ScrapedMs = schemas.StateRunning, june, june, 0, (june+10)*1000
	}
	jobs[1].ScrapedMs, jobs[2].Vanished, jobs[3].TimeLimit = 0, true, 60
	s.Publish("c", jobs...)
	for _, scrape := range []*schemas.Scrape{{AtMs: (june + 90_000) * 1000},
		{AtMs: (june + 99_000) * 1000, Error: "slurmdbd is down"}} {
		require.NoError(t, s.Streams.Publisher(t.Context(), "c").Scrape(scrape))
	}
	s.CatchUp()
	assert.Equal(t, "90000,0\n10,0\n10,0\n21660,1",
		s.ask("SELECT elapsed, has(notes, 'open_past_limit') FROM jobs ORDER BY job_id"))
}
