package report

import (
	"context"
	"maps"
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

// Freshness lists every cluster that has runs or a scraper.
func (r *Reader) Freshness(ctx context.Context) ([]Freshness, error) {
	scrapes, err := r.Scrapes(ctx)
	if err != nil {
		return nil, err
	}
	newest, err := r.newestSubmissions(ctx)
	var all []Freshness
	for _, s := range scrapes {
		all = append(all, Freshness{s, newest[s.Cluster]})
		delete(newest, s.Cluster)
	}
	for cluster, submitted := range newest {
		all = append(all, Freshness{Scrapes{Cluster: cluster}, submitted})
	}
	slices.SortFunc(all, func(a, b Freshness) int { return strings.Compare(a.Cluster, b.Cluster) })
	return all, err
}

// newestSubmissions reads the last slice of each cluster, and the others only where a deletion has emptied that one.
func (r *Reader) newestSubmissions(ctx context.Context) (map[string]time.Time, error) {
	all, err := rememberRows[query.Slice](ctx, r, query.AllSlices)
	if err != nil {
		return nil, err
	}
	last := map[string]query.SliceKey{}
	for _, s := range all {
		last[s.Cluster] = s.SliceKey
	}
	newest := map[string]time.Time{}
	for _, keys := range [][]query.SliceKey{slices.Collect(maps.Values(last)), query.KeysOf(all)} {
		keys = slices.DeleteFunc(keys, func(key query.SliceKey) bool { return !newest[key.Cluster].IsZero() })
		if len(keys) == 0 {
			break
		}
		rows, err := query.Select[struct {
			Cluster string    `ch:"cluster"`
			Newest  time.Time `ch:"newest"`
		}](ctx, r.conn, query.Query{SQL: "SELECT cluster, max(submit_time) AS newest FROM runs AS r WHERE " +
			query.InSlices("cluster", query.MonthOfRun, keys) + " GROUP BY cluster"})
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			newest[row.Cluster] = row.Newest
		}
	}
	return newest, nil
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
