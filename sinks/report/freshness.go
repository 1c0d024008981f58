package report

import (
	"context"
	"time"
)

// Freshness says how current a cluster's figures are.
type Freshness struct {
	Cluster string `ch:"cluster"`
	// Newest is the submission of the latest run, or nil if there is no run.
	Newest *time.Time `ch:"newest"`
	// Scraped is the last scrape that succeeded, or nil if there was none.
	Scraped *time.Time `ch:"scraped"`
	// Failing reports that the last attempt at a scrape failed.
	Failing         bool   `ch:"failing"`
	IntervalSeconds uint32 `ch:"scrape_interval"`
}

// Freshness lists every cluster that has runs or a scraper.
func (r *Reader) Freshness(ctx context.Context) ([]Freshness, error) {
	return selectAll[Freshness](ctx, r, Query{SQL: `
		SELECT CAST(cluster AS String) AS cluster, nullIf(max(submitted), 0) AS newest,
			nullIf(toDateTime(intDiv(max(succeeded_ms), 1000), 'UTC'), 0) AS scraped,
			CAST(max(failed_ms) > max(succeeded_ms) AS Bool) AS failing, max(seconds) AS scrape_interval
		FROM (
			SELECT cluster, max(submit_time) AS submitted, 0 AS succeeded_ms, 0 AS failed_ms, 0 AS seconds FROM runs GROUP BY cluster
			UNION ALL
			SELECT cluster, toDateTime(0, 'UTC'), maxIf(at_ms, succeeded), maxIf(at_ms, NOT succeeded), argMax(interval_seconds, at_ms)
			FROM scrapes GROUP BY cluster)
		GROUP BY cluster ORDER BY cluster`})
}
