package scrape_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/pipeline/scrape"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
)

const year = 365 * day

func TestAClockThatDisagreesWithNATSPublishesOnlyItsError(t *testing.T) {
	w := newWorld(t)
	w.now = time.Now().Unix()
	w.configure(1)
	w.add("COMPLETED", 100, 50)
	once := func(skew int64) error {
		w.skew = skew
		scraper := scrape.New(w.streams, w.config)
		scraper.CompareClocks()
		return scraper.Once(t.Context())
	}
	for _, skew := range []int64{year, -hour} {
		require.ErrorContains(t, once(skew), "that of NATS")
		news := w.news()
		assert.Empty(t, news.Jobs)
		assert.Contains(t, news.Scrape.Error, "clock")
		assert.Empty(t, w.rates().Snapshots)
	}
	require.NoError(t, once(2*minute))
	assert.Equal(t, []string{"1 COMPLETED 50"}, summary(w.news()))
}

func TestAFastClockThatNATSSharesDoesNotStick(t *testing.T) {
	for _, fromTheFirstScrape := range []bool{false, true} {
		w := newWorld(t)
		began := w.now
		w.configure(1)
		running, lost := w.add("RUNNING", 100, 0), w.add("RUNNING", 100, 0)
		if !fromTheFirstScrape {
			w.scrape(0)
		}
		w.skew = year
		w.configure(2)
		w.scrape(minute)
		w.now += 20 * day
		w.add("COMPLETED", 10*day+5, 10*day) // It is older than any sweep reaches.
		require.Empty(t, w.scrape(0).Jobs, "the windows lie in the future")

		w.skew, w.jobs = 0, []*schemas.Job{running, w.jobs[2]}
		w.configure(3)
		news := w.scrape(minute)
		assert.Equal(t, []string{
			fmt.Sprint("1 RUNNING ", w.now-running.Start),
			fmt.Sprint("2 RUNNING ", map[bool]int{false: 100, true: 160}[fromTheFirstScrape], " vanished=true"),
			"3 COMPLETED 5",
		}, summary(news), "job %d is not given the year", lost.JobId)
		assert.Equal(t, w.now*1000, news.Scrape.AtMs)
		assert.InDelta(t, began-30*day, news.Scrape.CoveredFrom, 2*minute)
		assert.Equal(t, []int{3, 3}, []int{w.weightAt(w.now), w.weightAt(w.now + 2*year)})
		for _, snapshot := range w.rates().Snapshots {
			assert.LessOrEqual(t, snapshot.Since, w.now)
			assert.LessOrEqual(t, snapshot.PreviousSeen, snapshot.Since)
		}

		w.add("COMPLETED", 2*hour+6, 2*hour).JobId = 4
		assert.Equal(t, []string{"4 COMPLETED 6"}, summary(w.scrape(hour)), "sweeps are due again")
	}
}

func TestAClockThatTheSchedulerExposesLeavesNoTrace(t *testing.T) {
	p, w := testbed.NewPipeline(t), newWorld(t)
	w.streams = p.Streams
	failing := func() bool {
		p.CatchUp()
		scrapes, err := report.New(p.Ledger.Conn()).Scrapes(t.Context())
		require.NoError(t, err)
		return scrapes[0].Failing
	}
	w.configure(1)
	w.skew, w.down = year, &schemas.ClockError{Other: "Slurm"}
	w.add("COMPLETED", 100, 50)
	w.scrape(0)
	assert.Empty(t, w.rates().Snapshots)
	assert.True(t, failing())

	w.skew, w.down = 0, nil
	assert.Equal(t, []string{"1 COMPLETED 50"}, summary(w.scrape(minute)))
	assert.False(t, failing(), "though the failure is dated later")
}

func TestASlowClockHarmsNoHistory(t *testing.T) {
	w := newWorld(t)
	w.configure(1)
	w.scrape(0)
	w.configure(2)
	w.now += day
	w.add("RUNNING", 100, 0)
	w.scrape(0)

	w.skew = -year
	ctx, scraper := t.Context(), scrape.New(w.streams, w.config)
	require.ErrorContains(t, scraper.Once(ctx), "job 1 was submitted at")
	require.ErrorContains(t, scraper.TakeSnapshot(ctx), "job 1 was submitted at")
	assert.Empty(t, w.news().Jobs)
	assert.Equal(t, []int{0, 1, 2}, []int{w.weightAt(w.now - year), w.weightAt(w.now - 1), w.weightAt(w.now)})

	w.skew = 0
	assert.Empty(t, w.scrape(minute).Jobs)
}

func TestScrapingResumesWhenTheSchedulersClockIsPutBackToo(t *testing.T) {
	w := newWorld(t)
	w.add("COMPLETED", 100, 50)
	w.scrape(0)
	w.now -= year
	require.ErrorContains(t, scrape.New(w.streams, w.config).Once(t.Context()), "clock")
	w.add("RUNNING", 10, 0)
	assert.Equal(t, []string{"2 RUNNING 10"}, summary(w.scrape(0)))
}

func TestNoJobIsLostWhateverTheClockDoes(t *testing.T) {
	for seed := range uint64(4) {
		w, random := newWorld(t), rand.New(rand.NewPCG(seed, 0))
		w.config.Start = time.Unix(w.now, 0)
		want, got := map[uint64]bool{}, map[uint64]bool{}
		step := func(after int64) {
			w.now += after
			err := scrape.New(w.streams, w.config).Once(t.Context())
			require.True(t, err == nil || w.skew < 0, err)
			for _, job := range w.news().Jobs {
				got[job.JobId] = true
			}
		}
		for range 15 {
			passing := []int64{minute, hour, 9 * day}[random.IntN(3)]
			w.now += passing
			ago := 1 + random.Int64N(passing-10)
			want[w.add("COMPLETED", ago+5, ago).JobId] = true
			w.skew = []int64{0, 0, 18 * minute, 3 * hour, 40 * day, -3 * hour, -40 * day}[random.IntN(7)]
			step(0)
		}
		w.skew = 0
		step(minute)
		step(day)
		assert.True(t, maps.Equal(want, got), "seed %d: %v", seed, got)
	}
}

func TestTheLedgerRecoversFromAFastClock(t *testing.T) {
	p, w := testbed.NewPipeline(t), newWorld(t)
	w.streams = p.Streams
	running, suspended, lost := w.add("RUNNING", 100, 0), w.add("PENDING", 0, 0), w.add("RUNNING", 100, 0)
	w.scrape(0)
	w.skew, suspended.State, suspended.Start, lost.Account = year, "RUNNING", w.now, "moved"
	w.scrape(minute)
	p.CatchUp()

	w.skew, w.jobs = 0, []*schemas.Job{running, suspended}
	w.scrape(minute)
	suspended.State = "SUSPENDED"
	w.scrape(minute)
	w.scrape(minute)
	p.CatchUp()
	var runs []string
	require.NoError(t, p.Ledger.Conn().QueryRow(t.Context(),
		"SELECT arraySort(groupArray(concat(job_id, ' ', state, ' ', elapsed))) FROM jobs").Scan(&runs))
	assert.Equal(t, []string{"1 RUNNING 340", "2 SUSPENDED 180", "3 RUNNING 160"}, runs)
}
