package scrape_test

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/pipeline/scrape"
	"github.com/sluice-hpc/sluice/schemas"
)

func TestLongJobCostsThreeEvents(t *testing.T) {
	w := newWorld(t)
	job := w.add("PENDING", 0, 0)
	assert.Equal(t, []string{"1 PENDING 0"}, summary(w.scrape(minute)))
	job.State, job.Start = "RUNNING", w.now
	first := w.scrape(minute)
	assert.Equal(t, []string{"1 RUNNING 60"}, summary(first))
	assert.Equal(t, w.now*1000, first.Jobs[0].ScrapedMs)
	for range 7 {
		quiet := w.scrape(day)
		assert.Empty(t, quiet.Jobs)
		assert.Equal(t, w.now*1000, quiet.Scrape.AtMs)
	}
	job.State, job.End = "COMPLETED", w.now
	assert.Equal(t, []string{"1 COMPLETED 604860"}, summary(w.scrape(minute)))
	for _, after := range []int64{minute, hour, day, 5 * day, 5 * day} {
		assert.Empty(t, w.scrape(after).Jobs)
	}
}

func TestBackfillGivesEveryJobOnceThroughNarrowWindows(t *testing.T) {
	w := newWorld(t)
	w.maxWindow, w.config.Start = 7*hour, time.Unix(w.now-20*day, 0)
	for ago := int64(hour); ago < 30*day; ago += hour {
		w.add("COMPLETED", ago+2*day, ago)
	}
	first := w.scrape(0)
	assert.Len(t, slices.Compact(summary(first)), 20*24)
	assert.Len(t, first.Jobs, 20*24)
	assert.Zero(t, first.Scrape.BackfillLeft)
	assert.Equal(t, w.config.Start.Unix(), first.Scrape.CoveredFrom)

	w.config.Start = w.config.Start.Add(-24 * time.Hour)
	assert.Len(t, w.scrape(minute).Jobs, 24, "an earlier start fetches only what it adds")
}

func TestSweepsFindLateAndCorrectedRecords(t *testing.T) {
	w := newWorld(t)
	corrected := w.add("COMPLETED", 3*day+10, 3*day)
	w.add("COMPLETED", 3*day+20, 3*day)
	w.scrape(0)
	corrected.State = "FAILED"
	w.add("COMPLETED", 2*hour+30, 2*hour)
	w.add("COMPLETED", 5*minute+40, 5*minute)
	assert.Equal(t, []string{"4 COMPLETED 40"}, summary(w.scrape(minute)))
	assert.Equal(t, []string{"3 COMPLETED 30"}, summary(w.scrape(hour)))
	assert.Equal(t, []string{"1 FAILED 10"}, summary(w.scrape(day)))
}

func TestACorrectedOwnerOrQueueIsPublished(t *testing.T) {
	w := newWorld(t)
	ended, running := w.add("COMPLETED", hour+10, hour), w.add("RUNNING", day, 0)
	w.scrape(0)
	for _, field := range []func(*schemas.Job) *string{
		func(j *schemas.Job) *string { return &j.Account }, func(j *schemas.Job) *string { return &j.User },
		func(j *schemas.Job) *string { return &j.Partition }, func(j *schemas.Job) *string { return &j.Qos },
	} {
		*field(ended), *field(running) = "right", "right"
		published := w.scrape(day).Jobs
		require.Len(t, published, 2)
		assert.Equal(t, []string{"right", "right"}, []string{*field(published[0]), *field(published[1])})
	}
}

func TestOpenRunsAreRecalledOrVanish(t *testing.T) {
	w := newWorld(t)
	w.add("RUNNING", 100, 0)
	w.add("PENDING", 100, 0)
	held, backdated := w.add("PENDING", 100, 0), w.add("RUNNING", 2*day, 0)
	w.scrape(0)
	w.scrape(50)
	all := w.jobs
	w.jobs, w.held[held.JobId] = w.jobs[2:], true
	backdated.State, backdated.End = "NODE_FAIL", backdated.Start+7
	assert.Equal(t, []string{"1 RUNNING 150 vanished=true", "2 PENDING 0 vanished=true", "4 NODE_FAIL 7"},
		summary(w.scrape(minute)))
	assert.Empty(t, w.scrape(minute).Jobs)
	w.jobs = all
	assert.Equal(t, []string{"1 RUNNING 330", "2 PENDING 0"}, summary(w.scrape(minute)), "they can come back")
}

func TestTheRangeBehindAThrottleIsFoundThroughItsTasks(t *testing.T) {
	for name, ended := range map[string]int64{"RUNNING": 0, "COMPLETED": 5} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			waiting, first := w.add("PENDING", 100, 0), w.add(name, 100, ended)
			waiting.ArrayId, waiting.FirstTask, waiting.Task, waiting.TaskCount = 1, new(uint32(2)), new(uint32(50)), 49
			first.ArrayId, first.Task, w.held[waiting.JobId] = 1, new(uint32(1)), true
			published := summary(w.scrape(0))
			require.Len(t, published, 2)
			assert.Equal(t, "1 PENDING 0", published[0])
			assert.Empty(t, w.scrape(minute).Jobs)

			waiting.State, waiting.End = "CANCELLED", w.now
			assert.Equal(t, []string{"1 CANCELLED 0"}, summary(w.scrape(minute)))
		})
	}
}

func TestManyOpenRunsSurviveARestart(t *testing.T) {
	w := newWorld(t)
	for range 30_000 {
		w.add("PENDING", 10, 0).Command = rand.Text() + rand.Text() + rand.Text() // together, far above one message
	}
	assert.Len(t, w.scrape(0).Jobs, 30_000)
	assert.Empty(t, w.scrape(minute).Jobs)
	w.jobs = nil
	assert.Len(t, w.scrape(minute).Jobs, 30_000)
}

func TestFailureIsMarkedAndLosesNothing(t *testing.T) {
	w := newWorld(t)
	w.add("RUNNING", 100, 0)
	w.scrape(0)
	w.down = errors.New("no database")
	failed := w.scrape(2 * day)
	assert.Empty(t, failed.Jobs)
	assert.Equal(t, "no database", failed.Scrape.Error)
	assert.Zero(t, failed.Scrape.CoveredFrom)
	w.add("COMPLETED", day+5, day)
	w.down = nil
	assert.Equal(t, []string{"2 COMPLETED 5"}, summary(w.scrape(20*day)))
}

func TestForgetAndNewAccountsStartAfresh(t *testing.T) {
	w := newWorld(t)
	w.add("RUNNING", 100, 0)
	w.add("COMPLETED", 100, 50)
	w.config.Accounts = []string{"rrg-ada"}
	scraper := scrape.New(w.streams, w.config)
	for range 2 {
		require.NoError(t, scraper.Once(t.Context()))
		news := w.news()
		assert.Len(t, news.Jobs, 2)
		assert.Equal(t, w.config.Accounts, news.Scrape.Accounts)
		require.NoError(t, w.streams.Forget(t.Context(), "c"))
	}
	w.scrape(0)
	w.add("COMPLETED", 20*day+9, 20*day)
	w.config.Accounts = nil
	assert.Equal(t, []string{"3 COMPLETED 9"}, summary(w.scrape(minute)))
}

func TestPrioritiesAreTakenOnce(t *testing.T) {
	w := newWorld(t)
	w.config.Source.Priorities = func(context.Context) ([]*schemas.Priority, error) {
		return []*schemas.Priority{{JobId: 1}, {JobId: 1}, {JobId: 2}}, nil
	}
	w.add("PENDING", 10, 0)
	assert.Len(t, w.scrape(0).Priorities, 1)
	assert.Empty(t, w.scrape(minute).Priorities)
}

func TestLogIsFollowedFromItsCursor(t *testing.T) {
	w := newWorld(t)
	follow := func(_ context.Context, cursor []byte, into schemas.Receiver) (schemas.LogPosition, error) {
		if len(cursor) == len(w.jobs) {
			return schemas.LogPosition{Cursor: cursor, CoveredFrom: w.jobs[0].End, UncoveredSeconds: 8}, nil
		}
		return schemas.LogPosition{Cursor: append(cursor, 0), More: true}, into.Job(w.jobs[len(cursor)])
	}
	w.config.Source = scrape.Source{Follow: follow}
	w.add("COMPLETED", 9, 1)
	w.add("COMPLETED", 9, 1)
	first := w.scrape(0)
	assert.Len(t, first.Jobs, 2)
	assert.Equal(t, w.jobs[0].End, first.Scrape.CoveredFrom)
	assert.EqualValues(t, 8, first.Scrape.UncoveredSeconds)
	w.add("FAILED", 9, 1)
	assert.Equal(t, []string{"3 FAILED 0"}, summary(w.scrape(minute)))
}

func TestCurrentJobsWaitForNeitherBackfillNorSnapshots(t *testing.T) {
	w := newWorld(t)
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	current := 0
	w.config.Start, w.config.Interval = time.Unix(schemas.EarliestTime, 0), time.Millisecond
	w.config.Source.Rates = func(ctx context.Context) (*schemas.Snapshot, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	w.config.Source.Window = func(_ context.Context, _, to time.Time, _ schemas.Receiver) error {
		if to.Unix() > w.now {
			if current++; current == 5 {
				stop()
			}
		}
		return nil
	}
	scrape.New(w.streams, w.config).Run(ctx)
	assert.Equal(t, 5, current)
	mark := w.news().Scrape
	assert.Greater(t, mark.BackfillLeft, int64(365*day))
	assert.Equal(t, schemas.EarliestTime+mark.BackfillLeft, mark.CoveredFrom, "only what was fetched is covered")
}
