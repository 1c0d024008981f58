package worker_test

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/pipeline/worker"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
)

func TestAChangeOfRatesUnderThreeWorkersLeavesNoRowBehind(t *testing.T) {
	s := newSite(t)
	for range 3 {
		s.Start(s.Worker())
	}
	for batch := range 40 {
		if s.Publish("c", runs(1+batch*500, 500)...); batch%8 == 0 {
			s.weigh("c", june, float64(100+batch))
		}
		if batch == 36 {
			s.weigh("c", june, 50)
		}
	}
	s.awaitWorkers()
	assert.Equal(t, "2,20000", s.ask("SELECT billed_gpus, count() FROM jobs GROUP BY ALL"))
}

func TestRepricingWritesOnlyTheRunsThatItReaches(t *testing.T) {
	s := newSite(t)
	s.Publish("c", runs(1, 100)...)
	s.Publish("c", runs(101, 100)...)
	s.Publish("other", runs(1, 300)...)
	s.CatchUp()
	s.weigh("c", june+60*191, 100)
	w := s.Worker()
	require.NoError(t, w.CatchUp(t.Context(), closed()))
	assert.Equal(t, []uint64{1, 10}, []uint64{w.Counts.Messages.Load(), w.Counts.Runs.Load()})
	assert.Equal(t, "10", s.ask("SELECT count(billed_gpus) FROM jobs"))
}

func TestAQOSThatLiftsATimeLimitRepricesAnOpenRun(t *testing.T) {
	s := newSite(t)
	add := func(snapshot *schemas.Snapshot) {
		event := &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{snapshot}}
		_, err := s.Streams.PublishRates(t.Context(), "c", event)
		require.NoError(t, err)
		s.CatchUp()
	}
	job := runs(1, 1)[0]
	job.State, job.End, job.Elapsed, job.Qos = schemas.StateRunning, 0, 90_000, "long"
	s.Publish("c", job)
	add(&schemas.Snapshot{Since: june, Weights: &schemas.Weights{Partitions: []*schemas.Partition{{MaxTime: 60}}}})
	require.Equal(t, "21660", s.ask("SELECT elapsed FROM jobs"))
	long := &schemas.Qos{Name: "long", Limits: &schemas.Limits{MaxWall: new(int64(100_000))}}
	add(&schemas.Snapshot{Since: june, Qos: &schemas.QosList{Qos: []*schemas.Qos{long}}})
	assert.Equal(t, "90000", s.ask("SELECT elapsed FROM jobs"))
}

// interposed is the real database, with something done before each insert.
type interposed struct {
	worker.Sink
	before func() error
}

func (i interposed) Write(ctx context.Context, fill func(schemas.RowWriter) error) error {
	if err := i.before(); err != nil {
		return err
	}
	return i.Sink.Write(ctx, fill)
}

func TestRepricingResumesWhereAWorkerStopped(t *testing.T) {
	s := newSite(t)
	for id := range 3100 { // more messages than three inserts take
		s.Publish("c", runs(1+id, 1)...)
	}
	s.CatchUp()
	s.weigh("c", june, 100)
	first := s.Worker()
	var inserts atomic.Int32
	first.Sink = interposed{s.Ledger, func() error {
		if inserts.Add(1) > 2 {
			assert.Eventually(t, func() bool {
				progress, err := s.Ledger.Progress(t.Context())
				return err == nil && progress.Position == 2000
			}, time.Minute, 20*time.Millisecond)
			return errors.Join(schemas.ErrIncompatible, errors.New("the worker stops here"))
		}
		return nil
	}}
	require.ErrorContains(t, first.CatchUp(t.Context(), closed()), "stops here")
	backlog, err := s.Worker().Backlog(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []uint64{2000, 3100}, []uint64{backlog.Repricing.Position, backlog.Repricing.Through})

	second := s.Worker()
	require.NoError(t, second.CatchUp(t.Context(), closed()))
	assert.EqualValues(t, 1100, second.Counts.Runs.Load())
	assert.Equal(t, "3100", s.ask("SELECT count(billed_gpus) FROM jobs"))
}

func TestABatchInFlightCannotUndoForget(t *testing.T) {
	s := newSite(t)
	s.weigh("gone", june, 100)
	s.Publish("kept", runs(1, 3)...)
	s.CatchUp()
	s.Publish("gone", runs(1, 5)...)
	slow, forgotten := s.Worker(), false
	slow.Sink = interposed{s.Ledger, func() error {
		if !forgotten { // it happens after the batch was fetched and its rates were read
			forgotten = true
			require.NoError(t, s.Streams.Forget(t.Context(), "gone"))
			require.Eventually(t, func() bool {
				return s.ask("SELECT count() FROM gpu_billing") == "0"
			}, time.Minute, 20*time.Millisecond)
		}
		return nil
	}}
	stop := s.Start(slow)
	require.Eventually(t, func() bool { return slow.Counts.Runs.Load() == 5 }, time.Minute, 20*time.Millisecond)
	stop()
	assert.Equal(t, "kept,3", s.ask("SELECT cluster, count() FROM jobs GROUP BY ALL"))

	s.Publish("gone", runs(9, 1)...)
	s.CatchUp()
	assert.Equal(t, "9,", s.ask("SELECT job_id, billed_gpus FROM jobs WHERE cluster = 'gone'"),
		"the name is free again, without its old rates")
}

func TestFaultyMessagesAreSetAsideAndCounted(t *testing.T) {
	s := newSite(t)
	require.NoError(t, s.publishRaw("sluice.jobs.c", "1", []byte("not zstd")))
	require.NoError(t, s.publishRaw("sluice.rates.c", "", []byte("no format")))
	jobs := runs(1, 3)
	jobs[1].Submit = 12345
	s.Publish("c", jobs...)
	s.weigh("c", june, 100)
	w := s.Worker()
	require.NoError(t, w.CatchUp(t.Context(), closed()))

	assert.Equal(t, "1,1\n3,1", s.ask("SELECT job_id, billed_gpus FROM jobs ORDER BY job_id"))
	rejects := strings.Split(s.ask("SELECT source, line, reason FROM rejects ORDER BY ALL"), "\n")
	require.Len(t, rejects, 3)
	for i, want := range []string{"JOBS,1,.*decompressing", "JOBS,2,.*1990 and 2100", "RATES,1,.*no format version"} {
		assert.Regexp(t, want, rejects[i])
	}
	assert.EqualValues(t, 1, w.Counts.SetAside.Load())
}

func TestADroppedDatabaseRefillsToTheSameViews(t *testing.T) {
	s := newSite(t)
	s.Publish("c", runs(1, 50)...)
	publisher := s.Streams.Publisher(t.Context(), "c")
	require.NoError(t,
		errors.Join(publisher.Reject(&schemas.Reject{Source: "f", Line: 3, Reason: "bad"}), publisher.Flush()))
	s.CatchUp()
	s.weigh("c", june+600, 100)
	s.CatchUp()
	want := s.views()
	drop := "DROP DATABASE " + s.ask("SELECT currentDatabase()") + " SYNC"

	require.NoError(t, s.Ledger.Conn().Exec(t.Context(), drop))
	require.NoError(t,
		s.Worker().Replay(t.Context(), worker.Replay{To: schemas.LatestTime, Progress: func(_, _ uint64) {}}))
	assert.Equal(t, want, s.views(), "by replay")

	running := s.watchfulWorker()
	s.Start(running)
	s.Publish("c", runs(1, 1)...)
	s.awaitWorkers()
	require.NoError(t, s.Ledger.Conn().Exec(t.Context(), drop))
	s.Publish("c", runs(1, 1)...)
	require.Eventually(t, func() bool { return running.Counts.Runs.Load() > 50 }, time.Minute, 20*time.Millisecond)
	s.awaitWorkers()
	assert.Equal(t, want, s.views(), "by a worker that was running")
}

func TestReplayRestoresTheChosenRuns(t *testing.T) {
	s := newSite(t)
	s.Publish("a", runs(1, 9)...)
	s.Publish("b", runs(1, 9)...)
	s.CatchUp()
	// A TRUNCATE would count as damage, and have everything filled again.
	const deletion = "ALTER TABLE runs DELETE WHERE job_id > 0 SETTINGS mutations_sync = 2"
	require.NoError(t, s.Ledger.Conn().Exec(t.Context(), deletion))
	require.NoError(t, s.Worker().Replay(t.Context(),
		worker.Replay{Cluster: "b", From: june + 185, To: june + 360, Progress: func(_, _ uint64) {}}))
	assert.Equal(t, "b,3\nb,4\nb,5", s.ask("SELECT cluster, job_id FROM jobs ORDER BY ALL"))
}

func TestADatabaseRefusesOtherStreams(t *testing.T) {
	w := newSite(t).Worker()
	w.Streams = testbed.Streams(t, testbed.NATSFromConfig(t, "jetstream {}").ClientURL())
	assert.ErrorIs(t, w.Run(t.Context()), schemas.ErrIncompatible)
}

func TestAnOutageOfClickHouseLosesNothing(t *testing.T) {
	direct := testbed.ClickHouse(t)
	s := newSiteAt(t, direct)
	address, err := url.Parse(direct)
	require.NoError(t, err)
	proxy := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), "clickhouse",
		testbed.FreeAddress(t), address.Host)
	require.NoError(t, proxy.Start())
	t.Cleanup(proxy.Stop)
	address.Host = proxy.Listen
	w := s.Worker()
	w.Sink = testbed.Ledger(t, clickhouse.Config{URL: address.String()})
	s.Start(w)
	s.Publish("c", runs(1, 10)...)
	s.awaitWorkers()

	proxy.Stop()
	s.Publish("c", runs(11, 10)...)
	s.weigh("c", june, 100)
	require.Eventually(t, func() bool { return w.Counts.Failures.Load() >= 3 }, time.Minute, 20*time.Millisecond)
	assert.Equal(t, "10", s.ask("SELECT count() FROM jobs"))
	require.NoError(t, proxy.Start())
	s.awaitWorkers()
	assert.Equal(t, "20", s.ask("SELECT count(billed_gpus) FROM jobs"))
}
