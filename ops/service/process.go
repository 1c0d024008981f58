package service

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sluice-hpc/sluice/sinks/report"
)

// Registry returns the process's metrics, which start with those of the Go runtime.
var Registry = sync.OnceValue(func() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector())
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
})

// Ready fails while the process starts, or a server that it uses is out of reach. A lone scraper uses no ledger.
func (s *Stores) Ready(ctx context.Context) error {
	streams, ledger := s.OpenedStreams(), s.OpenedLedger()
	switch {
	case streams == nil && ledger == nil, s.wantsWorker.Load() && s.worker.Load() == nil:
		return errors.New("starting")
	case streams != nil && !streams.Connected():
		return errors.New("NATS is out of reach")
	case ledger != nil:
		return ledger.Conn().Ping(ctx)
	}
	return nil
}

// Metrics serves the Registry, to which it adds the metrics of the worker and the ledger once they are open.
func (s *Stores) Metrics() http.Handler {
	handler := promhttp.HandlerFor(Registry(), promhttp.HandlerOpts{})
	var ofWorker, ofLedger sync.Once
	return http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if w := s.worker.Load(); w != nil {
			ofWorker.Do(func() { Registry().MustRegister(Worker(w)...) })
		}
		if ledger := s.OpenedLedger(); ledger != nil {
			ofLedger.Do(func() {
				Registry().MustRegister(
					Freshness(report.New(ledger.Conn()), s.Log), Awards(report.New(ledger.GuardedConn()), s.Log))
			})
		}
		handler.ServeHTTP(response, request)
	})
}
