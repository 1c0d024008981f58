package scrape

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sluice-hpc/sluice/schemas"
)

// Metrics count the work of a process's scrapers.
type Metrics struct {
	queries, failures, querySeconds *prometheus.CounterVec
	read, published, rejected       *prometheus.CounterVec
	snapshots                       *prometheus.CounterVec
	lastSuccess, backfillLeft       *prometheus.GaugeVec
}

// NewMetrics registers the metrics, unless the registerer is nil.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	factory := promauto.With(registerer)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		options := prometheus.CounterOpts{Name: "sluice_scraper_" + name, Help: help}
		return factory.NewCounterVec(options, append(labels, "cluster"))
	}
	gauge := func(name, help string) *prometheus.GaugeVec {
		options := prometheus.GaugeOpts{Name: "sluice_scraper_" + name, Help: help}
		return factory.NewGaugeVec(options, []string{"cluster"})
	}
	return &Metrics{
		queries:      counter("queries_total", "Queries of a scheduler.", "kind"),
		failures:     counter("query_failures_total", "Queries of a scheduler that failed.", "kind"),
		querySeconds: counter("query_seconds_total", "Time spent in queries of a scheduler.", "kind"),
		read:         counter("runs_read_total", "Reports of runs that a scheduler gave."),
		published:    counter("runs_published_total", "New or changed reports of runs that the stream acknowledged."),
		rejected:     counter("rejects_total", "Records that could not be read."),
		snapshots:    counter("snapshots_total", "Changes of configuration that were published."),
		lastSuccess:  gauge("last_success_timestamp_seconds", "When the last successful scrape of current jobs began."),
		backfillLeft: gauge("backfill_left_seconds", "History that has yet to be fetched."),
	}
}

func (m *Metrics) query(cluster, kind string, took time.Duration, err error) {
	m.queries.WithLabelValues(kind, cluster).Inc()
	m.querySeconds.WithLabelValues(kind, cluster).Add(took.Seconds())
	if failures := m.failures.WithLabelValues(kind, cluster); err != nil {
		failures.Inc()
	}
}

func (m *Metrics) pass(cluster string, p *pass) {
	m.read.WithLabelValues(cluster).Add(float64(p.read))
	m.published.WithLabelValues(cluster).Add(float64(p.published))
	m.rejected.WithLabelValues(cluster).Add(float64(p.rejected))
}

func (m *Metrics) mark(cluster string, mark *schemas.Scrape) {
	if mark.Error == "" {
		m.lastSuccess.WithLabelValues(cluster).Set(float64(mark.AtMs) / 1000)
		m.backfillLeft.WithLabelValues(cluster).Set(float64(mark.BackfillLeft))
	}
}
