package worker_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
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
	*testbed.Pipeline
}

func newSite(t *testing.T) *site { return newSiteAt(t, testbed.ClickHouse(t)) }

// newSiteAt has a NATS that does not sync each message, since no test here cuts its power.
func newSiteAt(t *testing.T, databaseURL string) *site {
	t.Parallel()
	natsURL := testbed.NATSFromConfig(t, "jetstream {}").ClientURL()
	s := &site{t, testbed.OpenPipeline(t, natsURL, clickhouse.Config{URL: databaseURL})}
	require.NoError(t, s.Worker().Prepare(t.Context()))
	return s
}

// watchfulWorker returns a worker that soon notices a change to its database.
func (s *site) watchfulWorker() *worker.Worker {
	w := s.Worker()
	w.InspectEvery = time.Second
	return w
}

func closed() <-chan struct{} {
	published := make(chan struct{})
	close(published)
	return published
}

// awaitWorkers waits for the running workers without helping them. It polls only NATS, since Worker.Backlog would
// cost the database more than their work does.
func (s *site) awaitWorkers() {
	identity, err := s.Ledger.Identity(s.Context())
	require.NoError(s, err)
	for _, name := range stream.Names {
		queue, err := s.Streams.Queue(s.Context(), name, identity.Database)
		require.NoError(s, err)
		require.Eventually(s, func() bool {
			backlog, err := queue.Backlog(s.Context())
			return err == nil && backlog.Messages == 0
		}, time.Minute, 20*time.Millisecond)
	}
}

// publishRaw stores a message that no publisher of this build would.
func (s *site) publishRaw(subject, format string, data []byte) error {
	conn, err := nats.Connect(s.NATSURL)
	if err != nil {
		return err
	}
	defer conn.Close()
	header := nats.Header{"Sluice-Format": {format}}
	_, err = conn.RequestMsg(&nats.Msg{Subject: subject, Header: header, Data: data}, time.Minute)
	return err
}

// weigh gives every GPU of a cluster a weight from an instant on.
func (s *site) weigh(cluster string, since int64, weight float64) {
	_, err := s.Streams.PublishRates(s.Context(), cluster, &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{{
		Since: since, Weights: &schemas.Weights{GpusOnly: true, Partitions: []*schemas.Partition{{
			Weights: []*schemas.Weight{{Tres: schemas.TRESGPU, Value: weight}},
		}}},
	}}})
	require.NoError(s, err)
}

// ask returns a query's result as CSV, without the header.
func (s *site) ask(sql string) string {
	table, err := report.New(s.Ledger.Conn()).Table(s.Context(), query.Query{SQL: sql})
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
			Format: schemas.Format_FORMAT_SLURM_TEXT, JobId: uint64(id), State: "COMPLETED",
			Submit: start, Start: start, End: start + 10, Elapsed: 10,
			Allocated: "billing=100,cpu=1,gres/gpu=1,gres/gpu:t4=1",
		})
	}
	return jobs
}
