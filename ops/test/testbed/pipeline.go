package testbed

import (
	"context"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/pipeline/worker"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
)

// Pipeline is a pair of streams and a database, with workers in the test's own process.
type Pipeline struct {
	NATSURL string
	Streams *stream.Streams
	Ledger  *clickhouse.Ledger

	tb testing.TB
}

// NewPipeline returns empty streams and an empty database that is bound to them.
func NewPipeline(tb testing.TB) *Pipeline {
	tb.Helper()
	p := OpenPipeline(tb, NATS(tb), clickhouse.Config{URL: EmptyDatabase(tb)})
	require.NoError(tb, p.Worker().Prepare(tb.Context()))
	return p
}

// OpenPipeline connects to the given servers, and creates nothing on them.
func OpenPipeline(tb testing.TB, natsURL string, database clickhouse.Config) *Pipeline {
	tb.Helper()
	return &Pipeline{NATSURL: natsURL, Streams: Streams(tb, natsURL), Ledger: Ledger(tb, database), tb: tb}
}

// Streams connects to NATS until the test ends.
func Streams(tb testing.TB, url string) *stream.Streams {
	tb.Helper()
	streams, err := stream.Connect(stream.Config{URL: url})
	require.NoError(tb, err)
	tb.Cleanup(streams.Close)
	return streams
}

// Ledger opens a database until the test ends. It does not migrate it.
func Ledger(tb testing.TB, config clickhouse.Config) *clickhouse.Ledger {
	tb.Helper()
	ledger, err := clickhouse.Open(config)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, ledger.Close()) })
	return ledger
}

// Worker returns a new worker that logs to the test's output.
func (p *Pipeline) Worker() *worker.Worker {
	return &worker.Worker{Streams: p.Streams, Sink: p.Ledger, Log: slog.New(slog.NewTextHandler(p.tb.Output(), nil))}
}

// Start runs a worker until stop is called or the test ends.
func (p *Pipeline) Start(w *worker.Worker) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		assert.NoError(p.tb, w.Run(ctx))
	}()
	stop = func() {
		cancel()
		<-done
	}
	p.tb.Cleanup(stop)
	return stop
}

// Publish stores jobs in the stream. CatchUp takes them to the database.
func (p *Pipeline) Publish(cluster string, jobs ...*schemas.Job) {
	p.tb.Helper()
	publisher := p.Streams.Publisher(p.tb.Context(), cluster)
	for _, job := range jobs {
		require.NoError(p.tb, publisher.Job(job))
	}
	require.NoError(p.tb, publisher.Flush())
}

// CatchUp returns once the database reflects all that the streams hold.
func (p *Pipeline) CatchUp() {
	p.tb.Helper()
	require.NoError(p.tb, p.TryCatchUp())
}

// TryCatchUp is CatchUp for a test that expects it to fail.
func (p *Pipeline) TryCatchUp() error {
	published := make(chan struct{})
	close(published)
	return p.Worker().CatchUp(p.tb.Context(), published)
}
