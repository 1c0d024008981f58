package report

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
)

var usualTotals = []string{
	"jobs", "cpu_hours", "gpu_hours", "rgu_hours", "billed_rgu_hours", "unknown_gpu_hours", "unknown_billed_gpu_hours",
	"uncounted_jobs", "billing_hours",
}

// usageMeasures are those of running jobs. A mean comes with its hours, and so with what those leave out.
var usageMeasures = func() columns.Set {
	all := plain(columns.MeasuresWhere(func(m columns.Measure) bool { return !m.Queued }))
	for i, c := range all {
		if m, _ := columns.FindMeasure(c.Name); m.Of != "" {
			all[i] = c.Leaving(m.Of)
		}
	}
	return all
}()

var usageColumns = plain(columns.Set{periodColumn}, columns.Dimensions, usageMeasures, shareColumns)

// Usage sums what runs held, split over the periods in which they ran.
var Usage = register(&Report{
	Name: "usage", Summary: "CPU-, GPU- and RGU-hours, by any dimensions and periods", Audience: Scoped,
	Help: "Usage splits each run over the periods in which it ran. Each total comes with the columns that say what\n" +
		"it leaves out: unknown_gpu_hours have no RGU, for one, and uncounted_jobs held an unknown number of GPUs.\n" +
		"A total of nothing but unknowns is NULL.",
	Examples: []string{
		"usage --from 30d --by account --sort -rgu_hours --limit 10",
		"usage --from 1y --every month --by cluster --timezone America/Montreal",
		"usage --from 30d --by user,billed_by --with overbilling",
		"usage --from 2y --every year --year-start april --by supervisor --fields rgu_years,rgu_share",
		"usage --month 2025-03 --by account --compare year",
		"usage --from 30d --by account --with efficiency,energy",
	},
	Parameters: slices.Concat(periodParameters, []Parameter{byParameter(columns.Dimensions, ""), everyParameter("")},
		bundleParameters(usageColumns, "waste", "efficiency", "energy", "overbilling", "requested", "means",
			"years", "share"),
		[]Parameter{{Name: "tres", Type: TypeList, Help: "add the hours of these resources, such as license/matlab"}},
		[]Parameter{compareParameter}, orderParameters("period, then the dimensions"), runFilters),
	Columns: usageColumns,
	build: func(ctx context.Context, q *request) query.Clauses {
		q.readPeriod(ctx)
		totals := query.Totals{By: q.list("by")}
		for _, tres := range q.list("tres") {
			m := q.tresMeasure(tres)
			if slices.ContainsFunc(totals.Extra, func(other columns.Measure) bool { return other.Name == m.Name }) {
				q.refuse("tres", "two of these would both be the column %s: ask for each by itself", m.Name)
			}
			totals.Extra = append(totals.Extra, m)
		}
		if q.text("compare") != "" {
			return q.listTotals(q.runs(), totals, usualCompared)
		}
		return q.listTotals(q.runs(), totals, q.withWaste(usualTotals))
	},
})

// withWaste adds the columns of waste to the usual ones, once the ledger has measurements.
func (q *request) withWaste(usual []string) []string {
	if q.facts.Measured {
		return append(slices.Clone(usual), "waste")
	}
	return usual
}

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// tresMeasure counts any resource in the allocation, such as license/matlab.
func (q *request) tresMeasure(tres string) columns.Measure {
	if strings.EqualFold(tres, "energy") {
		recorded, _ := columns.FindMeasure(columns.TRESEnergy)
		return recorded
	}
	word := cmp.Or(strings.Trim(notInNames.ReplaceAllString(strings.ToLower(tres), "_"), "_"), "other")
	pattern := q.frame.Bind("(?i)(?:^|,)" + regexp.QuoteMeta(tres) + "=([0-9]+)")
	return columns.Measure{Column: column("tres_"+word+"_hours", columns.Hours, "",
		fmt.Sprintf("toUInt64OrZero(extract(@allocated_tres, %s))", pattern))}
}
