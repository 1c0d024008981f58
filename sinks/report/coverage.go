package report

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// Coverage lists the time for which the ledger has each cluster's runs.
var Coverage = register(&Report{
	Name: "coverage", Summary: "The time for which the ledger has each cluster's runs", Audience: Everyone,
	Help: "Files cover the first to the last instant that they prove, and a scraper the start of its finished\n" +
		"backfill to its last scrape. Any other time is unknown, so means, utilization and pace leave it out.",
	Examples:   []string{"coverage"},
	Parameters: listParameters("cluster, then since", clusterParameter),
	Columns: columns.Set{
		clusterColumn,
		column("since", columns.Time, "The start of a covered stretch."),
		column("until", columns.Time, "Its end."),
	},
	build: func(_ context.Context, q *request) query.Clauses { return q.listView("coverage", "cluster", "since") },
})

// describeGap returns a sentence on a cluster that is covered for less than was asked for, or else "".
// The minutes since the last scrape deserve none, unless they are a noticeable part of the period.
func describeGap(cluster string, covered query.Coverage, asked time.Duration) string {
	if len(covered) == 0 {
		return fmt.Sprintf("The ledger covers none of this period on %s.", cluster)
	}
	if asked-covered.Duration() <= max(min(15*time.Minute, asked/100), time.Second) {
		return ""
	}
	var spans []string
	for _, span := range covered {
		spans = append(spans, "from "+table.Instant(span.Since)+" to "+table.Instant(span.Until))
	}
	return fmt.Sprintf("The ledger covers %s only %s.", cluster, strings.Join(spans, " and "))
}

// noteUncovered is for a report with figures that are taken over covered time.
func (q *request) noteUncovered() {
	if len(q.Uncovered) > 0 {
		q.Notes = append(append(q.Notes, q.Uncovered...), "Means are over the time that is covered.")
	}
}

// brief returns some notes with one sentence in place of several on uncovered clusters.
func (q *Question) brief(notes []string) []string {
	isUncovered := func(note string) bool { return slices.Contains(q.Uncovered, note) }
	first := slices.IndexFunc(notes, isUncovered)
	if first < 0 || len(q.Uncovered) == 1 {
		return notes
	}
	// Rounding down keeps a gap from passing for 100%.
	sentence := fmt.Sprintf("%d clusters are covered only in part, the least for %s: see `sluice coverage`.",
		len(q.Uncovered), table.Percent(math.Floor(1000*q.leastCovered)/1000))
	return slices.Insert(slices.DeleteFunc(slices.Clone(notes), isUncovered), first, sentence)
}
