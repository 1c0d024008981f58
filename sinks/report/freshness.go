package report

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/sinks/query"
)

// Freshness says how current a cluster's figures are.
type Freshness struct {
	// Scrapes has only the cluster's name if it was never scraped.
	Scrapes
	// Newest is when the latest run was submitted; zero if there is no run.
	Newest time.Time
}

// newestRuns reads only the last day of the clusters that are in use.
const newestRuns = `
	WITH (SELECT toInt64(max(submit_time)) FROM runs) - 86400 AS last_day,
		toDateTime(greatest(last_day, 0), 'UTC') AS lately
	SELECT cluster, max(submit_time) AS newest FROM runs
	WHERE submit_time >= lately OR cluster GLOBAL NOT IN (SELECT cluster FROM runs WHERE submit_time >= lately)
	GROUP BY cluster`

// Freshness lists every cluster that has runs or a scraper.
func (r *Reader) Freshness(ctx context.Context) ([]Freshness, error) {
	scrapes, err := r.Scrapes(ctx)
	if err != nil {
		return nil, err
	}
	latest, err := query.Select[struct {
		Cluster string    `ch:"cluster"`
		Newest  time.Time `ch:"newest"`
	}](ctx, r.conn, query.Query{SQL: newestRuns})
	var all []Freshness
	for _, s := range scrapes {
		all = append(all, Freshness{Scrapes: s})
	}
	for _, l := range latest {
		if i := slices.IndexFunc(scrapes, func(s Scrapes) bool { return s.Cluster == l.Cluster }); i >= 0 {
			all[i].Newest = l.Newest
		} else {
			all = append(all, Freshness{Scrapes{Cluster: l.Cluster}, l.Newest})
		}
	}
	slices.SortFunc(all, func(a, b Freshness) int { return strings.Compare(a.Cluster, b.Cluster) })
	return all, err
}

// Succeeded is the time of the last scrape that succeeded; zero if none has.
func (s Scrapes) Succeeded() time.Time {
	if s.SucceededMs == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(s.SucceededMs)).UTC()
}

// Overdue reports whether too many scrapes have been missed for it to be a hiccup.
func (s Scrapes) Overdue(now time.Time) bool {
	return now.Sub(s.Succeeded()) > max(15*time.Minute, 5*time.Duration(s.IntervalSeconds)*time.Second)
}

// Scrapes is the last attempts to scrape a cluster. A time of 0 means "never".
type Scrapes struct {
	Cluster     string `ch:"cluster"`
	SucceededMs uint64 `ch:"succeeded_ms"`
	// Failing is whether the last attempt failed. The order is the stream's, since a wrong clock dates its failures.
	Failing         bool   `ch:"failing"`
	Error           string `ch:"last_error"`
	IntervalSeconds uint32 `ch:"every"`
	BackfillLeft    int64  `ch:"backfill"`
}

// Scrapes returns the state of each cluster that was ever scraped.
func (r *Reader) Scrapes(ctx context.Context) ([]Scrapes, error) {
	return query.Select[Scrapes](ctx, r.Conn(), query.Query{SQL: `
		SELECT cluster, maxIf(at_ms, succeeded) AS succeeded_ms,
			CAST(NOT argMax(succeeded, sequence) AS Bool) AS failing,
			argMaxIf(error, sequence, NOT succeeded) AS last_error, argMax(interval_seconds, sequence) AS every,
			argMaxIf(backfill_left, at_ms, succeeded) AS backfill
		FROM scrape_marks FINAL GROUP BY cluster ORDER BY cluster`})
}
