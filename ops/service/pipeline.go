package service

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-hpc/sluice/pipeline/worker"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// stateMaxAge is how long the backlog and the freshness are kept.
const stateMaxAge = 10 * time.Second

var (
	backlogMessages = describe("backlog_messages", "Messages that the database has yet to take from a stream.",
		"stream")
	repricing = describe("repricing", "Whether a change of rates is being applied to past runs.")

	lastScrape = describe("cluster_last_scrape_timestamp_seconds",
		"The last successful scrape that the database has.", "cluster")
	scrapeFailing  = describe("cluster_scrape_failing", "Whether the last attempt at a scrape failed.", "cluster")
	scrapeInterval = describe("cluster_scrape_interval_seconds", "How often the cluster should be scraped.", "cluster")
	newestRun      = describe("cluster_newest_run_timestamp_seconds",
		"When the latest run in the database was submitted.", "cluster")
)

// Worker returns the collectors of a worker's counts and of its database's backlog.
func Worker(w *worker.Worker) []prometheus.Collector {
	counter := func(name, help string, load func() uint64) prometheus.Collector {
		return prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "sluice_worker_" + name + "_total", Help: help},
			func() float64 { return float64(load()) })
	}
	return []prometheus.Collector{
		counter("messages", "Messages that this process has stored.", w.Counts.Messages.Load),
		counter("runs", "Reports of runs that this process has stored.", w.Counts.Runs.Load),
		counter("rejects", "Unreadable records that this process has stored.", w.Counts.Rejects.Load),
		counter("set_aside", "Messages that this process could not decode.", w.Counts.SetAside.Load),
		counter("failures", "Times that this process had to start over, as in an outage.", w.Counts.Failures.Load),
		&cached{name: "backlog", maxAge: stateMaxAge, log: w.Log, fetch: func(ctx context.Context, g *gauges) error {
			backlog, err := w.Backlog(ctx)
			g.add(backlogMessages, float64(backlog.Jobs.Messages), "jobs")
			g.add(backlogMessages, float64(backlog.Rates.Messages), "rates")
			g.add(repricing, oneIf(backlog.Repricing.Target > backlog.Repricing.Repriced))
			return err
		}},
	}
}

// Freshness returns the collector of how current each cluster is.
func Freshness(reader *report.Reader, log *slog.Logger) prometheus.Collector {
	return &cached{name: "freshness", maxAge: stateMaxAge, log: log, fetch: func(ctx context.Context, g *gauges) error {
		capped, err := reader.Capped(ctx, report.Cap{Time: fetchTimeout, Memory: 1 << 30})
		if err != nil {
			return err
		}
		clusters, err := capped.Freshness(ctx)
		for _, c := range clusters {
			if !c.Newest.IsZero() {
				g.add(newestRun, float64(c.Newest.Unix()), c.Cluster)
			}
			if c.SucceededMs > 0 {
				g.add(lastScrape, float64(c.Succeeded().Unix()), c.Cluster)
			}
			if c.SucceededMs > 0 || c.Failing {
				g.add(scrapeFailing, oneIf(c.Failing), c.Cluster)
				g.add(scrapeInterval, float64(c.IntervalSeconds), c.Cluster)
			}
		}
		return err
	}}
}
