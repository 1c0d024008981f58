package query

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Span is a time [Since, Until) for which the ledger has all of a cluster's runs.
type Span struct {
	Cluster      string
	Since, Until time.Time
}

// Coverage is the time that the ledger covers. Any other time is unknown, and not idle.
// The spans are in order of cluster and time, and those of one cluster do not touch.
type Coverage []Span

// Of returns the spans of one cluster.
func (c Coverage) Of(cluster string) Coverage {
	return slices.DeleteFunc(slices.Clone(c), func(s Span) bool { return s.Cluster != cluster })
}

// Within returns the coverage cut to [from, to), in the zone of from.
func (c Coverage) Within(from, to time.Time) Coverage {
	var cut Coverage
	for _, s := range c {
		since, until := max(s.Since.Unix(), from.Unix()), min(s.Until.Unix(), to.Unix())
		if zone := from.Location(); since < until {
			cut = append(cut, Span{s.Cluster, time.Unix(since, 0).In(zone), time.Unix(until, 0).In(zone)})
		}
	}
	return cut
}

// Duration returns the sum of the spans' lengths.
func (c Coverage) Duration() (total time.Duration) {
	for _, s := range c {
		total += s.Until.Sub(s.Since)
	}
	return total
}

// SecondsSQL returns the SQL of the seconds of [since, until) in which at least n clusters are covered.
func (c Coverage) SecondsSQL(n int, since, until string) string {
	steps := map[int64]int{}
	for _, s := range c {
		steps[s.Since.Unix()]++
		steps[s.Until.Unix()]--
	}
	terms, clusters, start := []string{"toInt64(0)"}, 0, int64(0)
	for _, t := range slices.Sorted(maps.Keys(steps)) {
		was := clusters >= max(n, 1)
		switch clusters += steps[t]; {
		case !was:
			start = t
		case clusters < max(n, 1):
			terms = append(terms, overlap(Unix(since), Unix(until), fmt.Sprint(start), fmt.Sprint(t)))
		}
	}
	return "(" + strings.Join(terms, " + ") + ")"
}

// Unix returns the SQL of a time's Unix seconds.
func Unix(time string) string { return "toInt64(" + time + ")" }

// overlap returns the SQL of the seconds that two stretches of time have in common. All are Unix seconds.
func overlap(since, until, otherSince, otherUntil string) string {
	return fmt.Sprintf("greatest(least(%s, %s) - greatest(%s, %s), 0)", until, otherUntil, since, otherSince)
}

// perCluster looks a cluster up in parallel arrays of names and Unix seconds. It gives 0 for any other cluster.
func perCluster(cluster, names, times, sqlType string) string {
	return fmt.Sprintf("CAST(transform(%s, %s, %s, toUInt32(0)) AS %s)", cluster, names, times, sqlType)
}

// knownClusters returns the SQL of the array of Facts.Clusters. Its empty name keeps it from having no type.
func (f *Frame) knownClusters() string {
	if f.facts == nil {
		return f.viewCoverage() + ".1"
	}
	return f.Define("known_clusters", "["+JoinEach(append(f.facts.Clusters(), ""), Quote)+"]")
}

// times defines an array with a time for each of the known clusters.
func (f *Frame) times(name string, of func(cluster string) time.Time) string {
	return f.Define(name, "["+JoinEach(append(f.facts.Clusters(), ""), func(cluster string) string {
		return fmt.Sprint(max(of(cluster).Unix(), 0))
	})+"]")
}

// lastScrape returns the SQL of a cluster's last successful scrape, or of 0.
func (f *Frame) lastScrape(cluster string) string {
	const dateTime = "DateTime('UTC')"
	if f.facts == nil {
		scrapes := f.Define("scrape_times",
			"(SELECT (groupArray(CAST(cluster AS String)), groupArray(toUInt32(scraped))) FROM last_scrapes)")
		return perCluster(cluster, scrapes+".1", scrapes+".2", dateTime)
	}
	if len(f.facts.LastScrapes) == 0 {
		return Instant(time.Unix(0, 0))
	}
	scrapes := f.times("scrape_times", func(cluster string) time.Time { return f.facts.LastScrapes[cluster] })
	return perCluster(cluster, f.knownClusters(), scrapes, dateTime)
}

// mostSpans is how many spans a cluster can have: one from its files and one from its scraper.
const mostSpans = 2

// viewCoverage defines a tuple of arrays: the clusters, and the bounds of the first and the second span of each.
func (f *Frame) viewCoverage() string {
	return f.Define("covered_times", `(
SELECT (groupArray(cluster), groupArray(s[1].1), groupArray(s[1].2), groupArray(s[2].1), groupArray(s[2].2))
FROM (SELECT cluster, groupArray((toUInt32(since), toUInt32(until))) AS s FROM coverage GROUP BY cluster))`)
}

// span returns the SQL of the arrays that hold the bounds of each known cluster's nth span, if any has one.
func (f *Frame) span(n int) (since, until string, found bool) {
	if f.facts == nil {
		return fmt.Sprint(f.viewCoverage(), ".", 2*n+2), fmt.Sprint(f.viewCoverage(), ".", 2*n+3), true
	}
	nth := func(cluster string) Span {
		return append(f.facts.Coverage.Of(cluster), make(Coverage, mostSpans)...)[n]
	}
	if n > 0 && !slices.ContainsFunc(f.facts.Clusters(), func(cluster string) bool { return nth(cluster) != Span{} }) {
		return "", "", false
	}
	return f.times(fmt.Sprint("covered_since_", n+1), func(cluster string) time.Time { return nth(cluster).Since }),
		f.times(fmt.Sprint("covered_until_", n+1), func(cluster string) time.Time { return nth(cluster).Until }), true
}

// Covered returns the SQL of the seconds of [since, until) for which the ledger covers a cluster.
// The bounds are Unix seconds.
func (f *Frame) Covered(cluster, since, until string) string {
	var terms []string
	for n := range mostSpans {
		if starts, ends, found := f.span(n); found {
			names := f.knownClusters()
			start, end := perCluster(cluster, names, starts, "Int64"), perCluster(cluster, names, ends, "Int64")
			terms = append(terms, overlap(since, until, start, end))
		}
	}
	return "(" + strings.Join(terms, " + ") + ")"
}
