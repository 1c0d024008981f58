package worker_test

import (
	"bytes"
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/pipeline/worker"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/report"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const june = 1717200000

// site is a pair of streams and a database.
type site struct {
	*testing.T
	natsURL string
	streams *stream.Streams
	ledger  *clickhouse.Ledger
}

func newSite(t *testing.T) *site {
	s := &site{T: t, natsURL: testbed.NATS(t), ledger: openLedger(t, testbed.ClickHouse(t))}
	var err error
	s.streams, err = stream.Connect(stream.Config{URL: s.natsURL})
	require.NoError(t, err)
	t.Cleanup(s.streams.Close)
	_, err = s.streams.Ensure(t.Context())
	require.NoError(t, err)
	return s
}

func openLedger(t *testing.T, url string) *clickhouse.Ledger {
	ledger, err := clickhouse.Open(clickhouse.Config{URL: url})
	require.NoError(t, err)
	t.Cleanup(func() { ledger.Close() })
	return ledger
}

func (s *site) worker() *worker.Worker {
	return &worker.Worker{Streams: s.streams, Sink: s.ledger, Log: slog.New(slog.NewTextHandler(s.Output(), nil))}
}

// start runs a worker until stop is called or the test ends.
func (s *site) start(w *worker.Worker) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		assert.NoError(s, w.Run(ctx))
	}()
	stop = func() { cancel(); <-done }
	s.Cleanup(stop)
	return stop
}

func closed() <-chan struct{} {
	published := make(chan struct{})
	close(published)
	return published
}

func (s *site) catchUp() { require.NoError(s, s.worker().CatchUp(s.Context(), closed())) }

// awaitWorkers waits for the running workers without helping them.
func (s *site) awaitWorkers() {
	require.Eventually(s, func() bool {
		backlog, err := s.worker().Backlog(s.Context())
		return err == nil && backlog.Jobs.Messages+backlog.Rates.Messages == 0
	}, time.Minute, 20*time.Millisecond)
}

func (s *site) publish(cluster string, jobs ...*schemas.Job) {
	publisher := s.streams.Publisher(s.Context(), cluster)
	for _, job := range jobs {
		require.NoError(s, publisher.Job(job))
	}
	require.NoError(s, publisher.Flush())
}

// weigh gives every GPU of a cluster a weight from an instant on.
func (s *site) weigh(cluster string, since int64, weight float64) {
	_, err := s.streams.PublishRates(s.Context(), cluster, &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{{
		Since: since, Weights: &schemas.Weights{GpusOnly: true, Partitions: []*schemas.Partition{{
			Weights: []*schemas.Weight{{Tres: schemas.TRESGPU, Value: weight}},
		}}},
	}}})
	require.NoError(s, err)
}

// ask returns a query's result as CSV, without the header.
func (s *site) ask(sql string) string {
	table, err := report.New(s.ledger.Conn()).Table(s.Context(), query.Query{SQL: sql})
	require.NoError(s, err)
	var out bytes.Buffer
	require.NoError(s, table.WriteCSV(&out))
	_, rows, _ := bytes.Cut(out.Bytes(), []byte("\n"))
	return string(bytes.TrimSpace(rows))
}

func (s *site) views() (all string) {
	for _, view := range []string{"jobs", "gpu_billing", "rgu_weights", "rejects"} {
		all += s.ask("SELECT * FROM "+view+" ORDER BY ALL") + "\n"
	}
	return all
}

// runs returns ended runs of one GPU, billed 100, with ids from first on and a minute apart.
func runs(first, count int) []*schemas.Job {
	var jobs []*schemas.Job
	for id := first; id < first+count; id++ {
		start := int64(june + 60*id)
		jobs = append(jobs, &schemas.Job{
			Format: schemas.Format_FORMAT_SLURM_TEXT, JobId: uint64(id), State: "COMPLETED", Submit: start, Start: start, End: start + 10,
			Elapsed: 10, Allocated: "billing=100,cpu=1,gres/gpu=1,gres/gpu:t4=1",
		})
	}
	return jobs
}
