package query

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"golang.org/x/sync/errgroup"
)

// Facts is what a report must know of the ledger before it can be built.
type Facts struct {
	Coverage Coverage
	// LastScrapes has the time of each cluster's last successful scrape.
	LastScrapes map[string]time.Time
	// Partial are the clusters of which the ledger holds only some accounts, in order.
	Partial []string
	// Measured says that monitoring has seen some run.
	Measured bool
	// Surveyed says that some slice has been surveyed, and so may have rollups.
	Surveyed bool
	// FixedSettings says that the database user has readonly = 1, and so may change no setting.
	FixedSettings bool
}

// Clusters returns, in order, the clusters that are covered at some time or have been scraped.
func (f Facts) Clusters() []string {
	names := slices.Collect(maps.Keys(f.LastScrapes))
	for _, s := range f.Coverage {
		names = append(names, s.Cluster)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// FixedSettingsSQL is true for a database user who may change no setting.
const FixedSettingsSQL = "toBool(getSetting('readonly') = 1)"

// MeasuredSQL is true once monitoring has seen some run.
const MeasuredSQL = "toBool(ifNull((SELECT count() FROM measurements), 0))"

const (
	// Open runs count up to the last scrape, so the coverage must be of the same instant.
	coverageQuery = `WITH
	(SELECT groupArray((cluster, since, until)) FROM coverage) AS spans,
	(SELECT groupArray((CAST(cluster AS String), scraped)) FROM last_scrapes) AS scrapes
SELECT spans.1, spans.2, spans.3, scrapes.1, scrapes.2`
	otherFactsQuery = `SELECT
	(SELECT arraySort(groupArray(cluster)) FROM partial_clusters),
	toBool(ifNull((SELECT count() FROM slice_surveys), 0)),
	` + MeasuredSQL + ", " + FixedSettingsSQL
)

// ReadFacts asks the ledger for its facts, in two queries at once.
func ReadFacts(ctx context.Context, conn driver.Conn) (Facts, error) {
	facts := Facts{LastScrapes: map[string]time.Time{}}
	var covered, scraped []string
	var since, until, scrapes []time.Time
	var group errgroup.Group
	group.Go(func() error {
		return conn.QueryRow(ctx, coverageQuery).Scan(&covered, &since, &until, &scraped, &scrapes)
	})
	group.Go(func() error {
		return conn.QueryRow(ctx, otherFactsQuery).
			Scan(&facts.Partial, &facts.Surveyed, &facts.Measured, &facts.FixedSettings)
	})
	if err := group.Wait(); err != nil {
		return facts, err
	}
	for i, cluster := range covered {
		facts.Coverage = append(facts.Coverage, Span{cluster, since[i], until[i]})
	}
	slices.SortFunc(facts.Coverage, func(a, b Span) int {
		return cmp.Or(strings.Compare(a.Cluster, b.Cluster), a.Since.Compare(b.Since))
	})
	for i, cluster := range scraped {
		facts.LastScrapes[cluster] = scrapes[i]
	}
	return facts, nil
}
