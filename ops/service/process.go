package service

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/pipeline/worker"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// Registry returns the process's metrics, which start with those of the Go runtime.
var Registry = sync.OnceValue(func() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector())
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
})

// Process gives the probes and the metrics the parts that a process uses. Each function returns nil until the process
// has opened that part. Some parts are never opened: a lone scraper has no ledger.
type Process struct {
	Streams func() *stream.Streams
	Ledger  func() *clickhouse.Ledger
	Worker  func() *worker.Worker
	Log     *slog.Logger
}

// Ready fails while a server that the process uses is out of reach.
func (p Process) Ready(ctx context.Context) error {
	streams, ledger := p.Streams(), p.Ledger()
	switch {
	case streams == nil && ledger == nil:
		return errors.New("starting")
	case streams != nil && !streams.Connected():
		return errors.New("NATS is out of reach")
	case ledger != nil:
		return ledger.Conn().Ping(ctx)
	}
	return nil
}

// Metrics serves the Registry, to which it adds the metrics of the worker and the ledger once they are open.
func (p Process) Metrics() http.Handler {
	handler := promhttp.HandlerFor(Registry(), promhttp.HandlerOpts{})
	var ofWorker, ofLedger sync.Once
	return http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if w := p.Worker(); w != nil {
			ofWorker.Do(func() { Registry().MustRegister(Worker(w)...) })
		}
		if ledger := p.Ledger(); ledger != nil {
			ofLedger.Do(func() { Registry().MustRegister(Freshness(report.New(ledger.Conn()), p.Log)) })
		}
		handler.ServeHTTP(response, request)
	})
}
