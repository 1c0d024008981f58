package scrape_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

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
	// skew is how far the scraper's clock is ahead of the true time, now.
	skew int64
	jobs []*schemas.Job
	// held jobs are in no window.
	held      map[uint64]bool
	maxWindow int64
	down      error
	read      map[string]uint64
}

func newWorld(t *testing.T) *world {
	w := &world{
		t: t, streams: testbed.Streams(t, testbed.NATS(t)), now: 1_750_000_000, maxWindow: 365 * day,
		held: map[uint64]bool{}, read: map[string]uint64{},
	}
	_, err := w.streams.Ensure(t.Context())
	require.NoError(t, err)
	w.config = scrape.Config{
		Cluster: "c", Log: slog.New(slog.DiscardHandler), Now: func() time.Time { return time.Unix(w.now+w.skew, 0) },
	}
	w.config.Source.Window = func(_ context.Context, from, to time.Time, into schemas.Receiver) error {
		if to.Unix()-from.Unix() > w.maxWindow {
			return errors.New("too wide")
		}
		return w.answer(into, func(j *schemas.Job) bool {
			return !w.held[j.JobId] && j.Submit < to.Unix() && (j.End == 0 || j.End >= from.Unix())
		})
	}
	w.config.Source.Recall = func(_ context.Context, ids []uint64, into schemas.Receiver) error {
		return w.answer(into, func(j *schemas.Job) bool {
			return slices.Contains(ids, j.JobId) || slices.Contains(ids, j.ArrayId)
		})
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
	unread := stream.Range{Stream: name, After: w.read[name], Through: last}
	for message, err := range w.streams.Scan(w.t.Context(), unread) {
		require.NoError(w.t, err)
		visit(message)
	}
	w.read[name] = last
}

// news returns what the jobs stream has gained.
func (w *world) news() *schemas.Batch {
	all := &schemas.Batch{}
	w.unread(stream.JobsStream, func(message *stream.Message) {
		rest, err := message.ReadBatch(func(job *schemas.Job, _ uint64) {
			all.Jobs = append(all.Jobs, proto.CloneOf(job))
		})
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
		line := fmt.Sprint(job.JobId, " ", job.State, " ", job.Elapsed)
		if job.Vanished {
			line += " vanished=true"
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines
}
