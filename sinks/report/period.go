package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// Periods lists the periods of a chart, those without usage too.
var Periods = register(&Report{
	Name: "periods", Summary: "The hours, days, weeks, months or years into which reports divide a period",
	Examples: []string{"periods --from 1y --every month --timezone America/Montreal"},
	Audience: Everyone,
	Parameters: slices.Concat(periodParameters, []Parameter{everyParameter(""), clusterParameter},
		orderParameters("period")),
	Columns: columns.Set{
		periodColumn,
		column("since", columns.Time, "Its start, cut to the report's period."),
		column("until", columns.Time, "Its end, cut to the report's period."),
		column("covered_seconds", columns.Seconds, "The time in which some of the chosen clusters are covered."),
		column("fully_covered_seconds", columns.Seconds, "The time in which all the chosen clusters are covered."),
	},
	build: func(ctx context.Context, q *request) query.Clauses {
		q.readPeriod(ctx)
		periods := q.frame.Periods()
		periods.Columns = append(periods.Columns,
			q.Coverage.SecondsSQL(1, "since", "until")+" AS covered_seconds",
			q.Coverage.SecondsSQL(len(q.clusters()), "since", "until")+" AS fully_covered_seconds")
		return q.listView(periods.Nested(), "period")
	},
})

// readPeriod takes the period from the parameters. A bound that is not given is taken from the ledger, or from
// those of its stored rows r that meet some conditions, which spares reading the rest.
func (q *request) readPeriod(ctx context.Context, sought ...string) {
	q.From, q.To = q.instant("from"), q.instant("to")
	q.requireOrder()
	q.readFacts(ctx)
	if q.From.IsZero() || q.To.IsZero() {
		first, last := q.extent(ctx, sought)
		if q.From.IsZero() {
			if q.From = first; !q.To.IsZero() && !q.To.After(first) {
				q.From = q.To.Add(-time.Second)
			}
		}
		if q.To.IsZero() {
			q.To = time.Unix(max(last.Unix(), q.From.Unix()+1), 0).In(q.Zone)
		}
	}
	q.setPeriod(query.Every(q.text("every")))
}

// takeMonth puts from and to in the place of a month.
func (q *request) takeMonth() {
	if _, hasPeriod := q.report.Parameter("from"); !hasPeriod || q.text("month") == "" {
		return
	}
	year, month, err := schemas.Date(q.text("month")).Month()
	if q.check("month", err); q.values.Has("from") || q.values.Has("to") {
		q.refuse("month", "give it or from and to, not both")
	}
	first := time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
	q.values.Set("from", first.Format(time.DateOnly))
	q.values.Set("to", first.AddDate(0, 1, 0).Format(time.DateOnly))
	q.values.Del("month")
}

func (q *request) yearStart() time.Month {
	text := cmp.Or(q.text("year-start"), "1")
	for _, layout := range []string{"1", "Jan", "January"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.Month()
		}
	}
	q.refuse("year-start", "%.64q is not a month such as april or 4", text)
	return time.January
}

func (q *request) requireOrder() {
	if !q.From.IsZero() && !q.To.IsZero() && !q.To.After(q.From) {
		q.refuse("to", "%s is not after %s; the end is exclusive", table.Instant(q.To), table.Instant(q.From))
	}
}

func (q *request) readFacts(ctx context.Context) {
	if q.err == nil {
		q.facts, q.err = remember(q.reader, "facts", func() (query.Facts, error) {
			return query.ReadFacts(ctx, q.reader.Conn())
		})
	}
	q.frame.SetFacts(q.facts)
}

// setPeriod hands From and To to the frame, and works out how much of that time is covered.
func (q *request) setPeriod(every query.Every) {
	if !q.To.After(q.From) {
		q.From = q.To.Add(-time.Second)
	}
	q.period = query.Period{From: q.From, To: q.To, Every: every, YearStart: q.yearStart()}
	q.frame.SetPeriod(q.period)
	q.noteUnknownClusters()
	q.Coverage, q.Uncovered = q.coverageOf(q.period)
	q.leastCovered = 1
	for _, cluster := range q.clusters() {
		q.leastCovered = min(q.leastCovered, q.Coverage.Of(cluster).Duration().Seconds()/q.To.Sub(q.From).Seconds())
	}
}

// coverageOf returns what is covered of a period on the chosen clusters, and a sentence for each that lacks some.
func (q *request) coverageOf(p query.Period) (coverage query.Coverage, gaps []string) {
	for _, cluster := range q.clusters() {
		covered := q.facts.Coverage.Of(cluster).Within(p.From, p.To)
		coverage = append(coverage, covered...)
		if sentence := describeGap(cluster, covered, p.To.Sub(p.From)); sentence != "" {
			gaps = append(gaps, sentence)
		}
	}
	return coverage, gaps
}

// extent returns the first submission and the last instant that the ledger knows of, on the chosen clusters.
func (q *request) extent(ctx context.Context, sought []string) (first, last time.Time) {
	if !q.viewer.Everything {
		sought = nil // the period would tell when somebody else's jobs ran
	}
	sought = append(sought, q.matching("cluster"))
	submitted := query.Clauses{
		Columns: []string{"(min(submit_time), max(submit_time))"}, From: "runs AS r", Where: sought,
	}
	// No run ends before its submission, so the latest submission rules out most of the ledger.
	// The second more takes in runs of no length at the very end.
	extent := selectOne[struct {
		First uint32 `ch:"first"`
		Last  uint32 `ch:"last"`
	}](ctx, q, q.frame.Query(query.Clauses{
		With:    []string{"assumeNotNull(" + submitted.Nested() + ") AS submitted"},
		Columns: []string{"toUInt32(submitted.1) AS first", "toUInt32(max(proven_until) + 1) AS last"},
		From:    "runs AS r",
		Where:   append(sought, "reach >= submitted.2"),
	}))
	if extent.First == 0 {
		return q.now.In(q.Zone), q.now
	}
	since, until := int64(extent.First), int64(extent.Last)
	if q.text("every") != "" {
		since = max(since, schemas.EarliestTime) // a period that starts before 1970 is no DateTime
	}
	for _, cluster := range q.clusters() {
		until = max(until, q.facts.LastScrapes[cluster].Unix())
	}
	return time.Unix(since, 0).In(q.Zone), time.Unix(until, 0)
}

// clusters returns the known clusters that pass the filter.
func (q *request) clusters() []string { return q.chosenOf(q.facts.Clusters()) }

func (q *request) chosenOf(clusters []string) []string {
	wanted := query.ParseFilter("cluster", q.wanted("cluster"))
	return slices.DeleteFunc(slices.Clone(clusters), func(name string) bool { return !wanted.Matches(name) })
}

// notePartial says which of the chosen clusters are scraped for only some accounts.
func (q *request) notePartial() {
	for _, cluster := range q.chosenOf(q.facts.Partial) {
		q.Notes = append(q.Notes,
			fmt.Sprintf("The ledger has only some accounts of %s, so its totals are not the cluster's.", cluster))
	}
}

// noteUnknownClusters keeps a misspelt cluster from passing for an idle one.
func (q *request) noteUnknownClusters() {
	if parameter, _ := q.report.Parameter("cluster"); parameter.Type != TypeList {
		return
	}
	for _, unknown := range unmatchedAmong("cluster", q.list("cluster"), q.facts.Clusters()) {
		q.Notes = append(q.Notes, unknown.String())
	}
}
