package scrape_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/pipeline/scrape"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const minute, hour, day = 60, 3600, 86400

// world is a scheduler with a clock that tests move, and a real stream.
type world struct {
	t       *testing.T
	streams *stream.Streams
	config  scrape.Config
	now     int64
	jobs    []*schemas.Job
	// held jobs are in no window.
	held      map[uint64]bool
	maxWindow int64
	down      error
	read      map[string]uint64
}

func newWorld(t *testing.T) *world {
	streams, err := stream.Connect(stream.Config{URL: testbed.NATS(t)})
	require.NoError(t, err)
	t.Cleanup(streams.Close)
	_, err = streams.Ensure(t.Context())
	require.NoError(t, err)
	w := &world{t: t, streams: streams, now: 1_750_000_000, maxWindow: 365 * day, held: map[uint64]bool{}, read: map[string]uint64{}}
	w.config = scrape.Config{Cluster: "c", Log: slog.New(slog.DiscardHandler), Now: func() time.Time { return time.Unix(w.now, 0) }}
	w.config.Source.Window = func(_ context.Context, from, to time.Time, into schemas.Receiver) error {
		if to.Unix()-from.Unix() > w.maxWindow {
			return errors.New("too wide")
		}
		return w.answer(into, func(j *schemas.Job) bool {
			return !w.held[j.JobId] && j.Submit < to.Unix() && (j.End == 0 || j.End >= from.Unix())
		})
	}
	w.config.Source.Recall = func(_ context.Context, ids []uint64, into schemas.Receiver) error {
		return w.answer(into, func(j *schemas.Job) bool { return slices.Contains(ids, j.JobId) })
	}
	return w
}

func (w *world) answer(into schemas.Receiver, selected func(*schemas.Job) bool) error {
	for _, job := range w.jobs {
		if selected(job) && w.down == nil {
			report := proto.CloneOf(job)
			if job.Start != 0 {
				report.Elapsed = cmp.Or(job.End, w.now) - job.Start
			}
			if err := into.Job(report); err != nil {
				return err
			}
		}
	}
	return w.down
}

// add takes how long ago the job started, and ended if it has.
func (w *world) add(state string, started, ended int64) *schemas.Job {
	job := &schemas.Job{JobId: uint64(len(w.jobs) + 1), State: state, Submit: w.now - started, User: "ada"}
	if state != schemas.StatePending {
		job.Start = job.Submit
	}
	if ended != 0 {
		job.End = w.now - ended
	}
	w.jobs = append(w.jobs, job)
	return job
}

func (w *world) unread(name string, visit func(*stream.Message)) {
	last, err := w.streams.LastSequence(w.t.Context(), name)
	require.NoError(w.t, err)
	for message, err := range w.streams.Scan(w.t.Context(), stream.Range{Stream: name, After: w.read[name], Through: last}) {
		require.NoError(w.t, err)
		visit(message)
	}
	w.read[name] = last
}

// news returns what the jobs stream has gained.
func (w *world) news() *schemas.Batch {
	all := &schemas.Batch{}
	w.unread(stream.JobsStream, func(message *stream.Message) {
		rest, err := message.ReadBatch(func(job *schemas.Job, _ uint64) { all.Jobs = append(all.Jobs, proto.CloneOf(job)) })
		require.NoError(w.t, err)
		if rest.GetScrape() != nil {
			all.Scrape = nil
		}
		proto.Merge(all, rest)
	})
	return all
}

// scrape lets time pass and runs a new scraper, as after a restart.
func (w *world) scrape(after int64) *schemas.Batch {
	w.t.Helper()
	w.now += after
	require.Equal(w.t, w.down, scrape.New(w.streams, w.config).Once(w.t.Context()))
	return w.news()
}

func summary(batch *schemas.Batch) (lines []string) {
	for _, job := range batch.Jobs {
		lines = append(lines, strings.TrimSuffix(fmt.Sprint(job.JobId, " ", job.State, " ", job.Elapsed, " vanished=", job.Vanished), " vanished=false"))
	}
	slices.Sort(lines)
	return lines
}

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
	assert.Equal(t, []string{"1 RUNNING 150 vanished=true", "2 PENDING 0 vanished=true", "4 NODE_FAIL 7"}, summary(w.scrape(minute)))
	assert.Empty(t, w.scrape(minute).Jobs)
	w.jobs = all
	assert.Equal(t, []string{"1 RUNNING 330", "2 PENDING 0"}, summary(w.scrape(minute)), "they can come back")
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

func TestOnlyChangedPartsOfSnapshotsArePublished(t *testing.T) {
	w := newWorld(t)
	weight, refused := 1.0, error(nil)
	w.config.Source.Rates = func(context.Context) (*schemas.Snapshot, error) {
		if refused != nil {
			return nil, refused
		}
		return &schemas.Snapshot{Flags: &schemas.Flags{HalfLife: day}, Weights: &schemas.Weights{
			Partitions: []*schemas.Partition{{Weights: []*schemas.Weight{{Tres: "cpu", Value: weight}}}},
		}}, nil
	}
	snapshots := func(after int64) (all []*schemas.Snapshot) {
		assert.Empty(t, w.scrape(after).Scrape.Error)
		w.unread(stream.RatesStream, func(message *stream.Message) {
			event, err := message.ReadRates()
			require.NoError(t, err)
			all = append(all, event.Snapshots...)
		})
		return all
	}
	require.NotNil(t, snapshots(0)[0].Flags)
	assert.Empty(t, snapshots(minute))
	lastSeen := w.now
	weight, refused = 2, errors.New("refused")
	assert.Empty(t, snapshots(minute))
	refused = nil
	changed := snapshots(minute)[0]
	assert.Nil(t, changed.Flags)
	assert.InDelta(t, 2, changed.Weights.Partitions[0].Weights[0].Value, 0)
	assert.Equal(t, []int64{lastSeen, w.now}, []int64{changed.PreviousSeen, changed.Since})
	assert.Equal(t, schemas.Origin_ORIGIN_SCRAPE, changed.Origin)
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
	w.config.Source = scrape.Source{Follow: func(_ context.Context, cursor []byte, into schemas.Receiver) ([]byte, bool, error) {
		if len(cursor) == len(w.jobs) {
			return cursor, false, nil
		}
		return append(cursor, 0), true, into.Job(w.jobs[len(cursor)])
	}}
	w.add("COMPLETED", 9, 1)
	w.add("COMPLETED", 9, 1)
	assert.Len(t, w.scrape(0).Jobs, 2)
	w.add("FAILED", 9, 1)
	assert.Equal(t, []string{"3 FAILED 0"}, summary(w.scrape(minute)))
}

func TestCurrentJobsWaitForNeitherBackfillNorSnapshots(t *testing.T) {
	w := newWorld(t)
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	current := 0
	w.config.Start, w.config.Interval = time.Unix(schemas.EarliestTime, 0), time.Millisecond
	w.config.Source.Rates = func(ctx context.Context) (*schemas.Snapshot, error) { <-ctx.Done(); return nil, ctx.Err() }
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
	assert.Greater(t, w.news().Scrape.BackfillLeft, int64(365*day))
}
