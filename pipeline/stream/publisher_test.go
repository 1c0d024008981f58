package stream_test

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// noise returns text that does not compress much.
func noise(random *rand.Rand, size int) string {
	text := make([]byte, size)
	for i := range text {
		text[i] = byte('!' + random.IntN(90))
	}
	return string(text)
}

func TestJobsOfAnySizeArriveOnceAndBeforeTheirMark(t *testing.T) {
	streams, random := ensured(t, stream.Config{URL: testbed.NATS(t)}), rand.New(rand.NewPCG(1, 1))
	publisher, want := streams.Publisher(t.Context(), "c"), map[uint64]int{}
	for id := uint64(1); id <= 300; id++ {
		want[id] = random.IntN(1 << random.IntN(19))
		require.NoError(t, publisher.Job(&schemas.Job{JobId: id, Comment: noise(random, want[id])}))
	}
	require.NoError(t, publisher.Job(&schemas.Job{JobId: 301, Comment: strings.Repeat("x", 2<<20)}))
	require.NoError(t, publisher.Scrape(&schemas.Scrape{AtMs: 1}))

	got, messages := map[uint64]int{}, 0
	var last *schemas.Batch
	for message, err := range streams.Scan(t.Context(),
		stream.Range{Stream: stream.JobsStream, Cluster: "c", Through: 1000}) {
		require.NoError(t, err)
		require.Nil(t, last.GetScrape(), "a message follows the mark")
		last, err = message.ReadBatch(func(job *schemas.Job, _ uint64) { got[job.JobId] += len(job.Comment) })
		require.NoError(t, err)
		messages++
	}
	assert.Equal(t, want, got)
	assert.Greater(t, messages, 3)
	assert.NotNil(t, last.Scrape)
	require.Len(t, last.Rejects, 1)
	assert.Equal(t, "job 301", last.Rejects[0].Source)
}

func TestAFullStreamRefusesAndKeepsItsHistory(t *testing.T) {
	url := testbed.NATS(t)
	streams, js := ensured(t, stream.Config{URL: url}), plainClient(t, url)
	jobs, err := js.Stream(t.Context(), stream.JobsStream)
	require.NoError(t, err)
	config := jobs.CachedInfo().Config
	config.MaxMsgs = 1
	_, err = js.UpdateStream(t.Context(), config)
	require.NoError(t, err)

	send := func() error {
		publisher := streams.Publisher(t.Context(), "c")
		return errors.Join(publisher.Job(&schemas.Job{JobId: 1}), publisher.Flush())
	}
	require.NoError(t, send())
	assert.ErrorContains(t, send(), "maximum messages")
	_, err = jobs.GetMsg(t.Context(), 1)
	assert.NoError(t, err)
}

func TestNothingIsStoredAfterAMessageThatWasRefused(t *testing.T) {
	url := testbed.NATS(t)
	streams, js := ensured(t, stream.Config{URL: url}), plainClient(t, url)
	jobs, err := js.Stream(t.Context(), stream.JobsStream)
	require.NoError(t, err)
	config := jobs.CachedInfo().Config
	config.MaxMsgSize = 100_000
	_, err = js.UpdateStream(t.Context(), config)
	require.NoError(t, err)

	publisher := streams.Publisher(t.Context(), "c")
	require.NoError(t, publisher.Job(&schemas.Job{JobId: 1, Comment: noise(rand.New(rand.NewPCG(1, 1)), 600_000)}))
	require.NoError(t, publisher.Job(&schemas.Job{JobId: 2, Comment: strings.Repeat("x", 600_000)}))
	require.ErrorContains(t, publisher.Flush(), "message size")
	last, err := streams.LastSequence(t.Context(), stream.JobsStream)
	require.NoError(t, err)
	assert.Zero(t, last)
}

func TestCheckpointsMoveOnlyFromTheRevisionThatWasRead(t *testing.T) {
	streams, ctx := ensured(t, stream.Config{URL: testbed.NATS(t)}), t.Context()
	for _, cluster := range []string{"a", "b"} {
		_, err := streams.SaveCheckpoint(ctx, cluster, "jobs", []byte(cluster), 0)
		require.NoError(t, err)
	}
	_, err := streams.SaveCheckpoint(ctx, "a", "jobs", []byte("late"), 0)
	assert.ErrorIs(t, err, stream.ErrCheckpointMoved)

	require.NoError(t, streams.Forget(ctx, "a"))
	for cluster, want := range map[string]string{"a": "", "b": "b"} {
		value, _, err := streams.Checkpoint(ctx, cluster, "jobs")
		require.NoError(t, err)
		assert.Equal(t, want, string(value))
	}
}

func TestANameCannotReachAnotherSubject(t *testing.T) {
	_, err := ensured(t, stream.Config{URL: testbed.NATS(t)}).PublishRates(t.Context(), "a.b", &schemas.RatesEvent{})
	assert.ErrorContains(t, err, "cluster name")
}

func TestMain(m *testing.M) { testbed.Main(m) }
