package service

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	// collectWait is how long a scrape waits for new figures, within Prometheus's default time-out of 10 s.
	collectWait  = 5 * time.Second
	fetchTimeout = 2 * time.Minute
)

// cached is a collector whose figures cost a query. It asks only when it is
// scraped, at most once in maxAge, so a service that nobody watches stays idle.
type cached struct {
	name   string
	maxAge time.Duration
	log    *slog.Logger
	fetch  func(context.Context, *gauges) error

	mu      sync.Mutex
	latest  gauges
	expires time.Time
	// fetching is closed once the last fetch that began has ended.
	fetching chan struct{}
}

type gauges []prometheus.Metric

func (g *gauges) add(desc *prometheus.Desc, value float64, labels ...string) {
	*g = append(*g, prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...))
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("sluice_"+name, help, labels, nil)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

var collectorUp = describe("collector_up", "Whether the last query behind a group of gauges succeeded.", "collector")

// Describe sends nothing, since the series are not known before the query.
func (c *cached) Describe(chan<- *prometheus.Desc) {}

func (c *cached) Collect(out chan<- prometheus.Metric) {
	select {
	case <-c.refresh():
	case <-time.After(collectWait):
	}
	c.mu.Lock()
	latest := c.latest
	c.mu.Unlock()
	for _, metric := range latest {
		out <- metric
	}
}

func (c *cached) refresh() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().Before(c.expires) {
		return c.fetching
	}
	done := make(chan struct{})
	c.fetching, c.expires = done, time.Now().Add(fetchTimeout)
	go func() {
		defer close(done)
		ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
		defer cancel()
		var fetched gauges
		keep := c.maxAge
		err := c.fetch(ctx, &fetched)
		if err != nil {
			c.log.Warn("some metrics are missing", "collector", c.name, "error", err)
			fetched, keep = nil, stateMaxAge // old figures would pass for current ones
		}
		fetched.add(collectorUp, oneIf(err == nil), c.name)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.latest, c.expires = fetched, time.Now().Add(keep)
	}()
	return done
}
