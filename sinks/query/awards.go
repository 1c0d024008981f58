package query

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas/columns"
)

// awardUnit returns the SQL of how much use makes one of an award's amount: the hours in a year of 365 days, or 1
// for money. resource is the SQL of the award's.
func awardUnit(resource string) string {
	return "if(" + resource + " = 'cost', 1, " + columns.HoursInYear + ")"
}

// InYearsOrCost selects each of some amounts of an award, such as used_amount, in the column for its unit: used_cost
// for money, and otherwise used_years. The other is NULL. resource is the SQL of the award's.
func InYearsOrCost(resource string, names ...string) (selected []string) {
	for _, name := range names {
		selected = append(selected,
			fmt.Sprintf("if(%s = 'cost', NULL, %s_amount) AS %[2]s_years", resource, name),
			fmt.Sprintf("if(%s = 'cost', %s_amount, NULL) AS %[2]s_cost", resource, name))
	}
	return selected
}

// awardMeasures name the hours that count against each kind of award, the GPU-hours that those leave out,
// and the hours of the runs that they cannot count at all.
var awardMeasures = []struct{ resource, measure, used, unknown, uncounted string }{
	{"cpu", "held", "cpu_hours", "", "uncounted_cpu_job_hours"},
	{"gpu", "held", "gpu_hours", "", "uncounted_job_hours"},
	{"gpu", "billed", "billed_gpu_hours", "unbilled_gpu_hours", "uncounted_job_hours"},
	{"rgu", "held", "rgu_hours", "unknown_gpu_hours", "uncounted_job_hours"},
	{"rgu", "billed", "billed_rgu_hours", "unknown_billed_gpu_hours", "uncounted_job_hours"},
	{"cost", "held", "cost", "unpriced_gpu_hours", "unpriced_job_hours"},
}

// AwardFacts is what a report knows of the awards that it asks about.
type AwardFacts struct {
	// Bounds are their starts and ends in order, in Unix seconds.
	Bounds []int64 `ch:"bounds"`
	// Kinds has each one's resource and measure, with a space between them.
	Kinds []string `ch:"kinds"`
	// EachOnOneCluster says that none is for all clusters.
	EachOnOneCluster bool `ch:"each_on_one_cluster"`
}

// SelectAwardFacts selects the AwardFacts of a subquery on the view of awards.
func SelectAwardFacts(awards string) Clauses {
	return Clauses{From: awards + " AS r", Columns: []string{
		"arraySort(groupUniqArrayArray([toInt64(r.start), toInt64(r.end)])) AS bounds",
		"groupUniqArray(concat(r.resource, ' ', r.measure)) AS kinds",
		"toBool(countIf(r.cluster IS NULL) = 0) AS each_on_one_cluster",
	}}
}

// SetAwardFacts lets the frame read rollups for awards, and sum only what those count.
func (f *Frame) SetAwardFacts(facts AwardFacts) { f.awards = facts }

// awardSlices selects what each award's accounts used in each slice of time, in one or more rows. Periods are cut
// wherever an award or a span of coverage starts or ends, so a slice is wholly inside or outside each. awards is a
// subquery on their view.
func (r Runs) awardSlices(awards string) Clauses {
	f := r.frame
	r.frame = f.cutAt("(SELECT arrayJoin([start, end]) AS cut FROM " + awards +
		" UNION ALL SELECT arrayJoin([since, until]) FROM coverage)")
	r.frame.boundaries = slices.Sorted(slices.Values(slices.Concat(f.boundaries, f.awards.Bounds)))
	r.frame.cutAtCoverage = true
	totals := Totals{By: []string{"cluster", "account"}, Ungrouped: true}
	var choices [3][]string
	for _, kind := range awardMeasures {
		if len(f.awards.Kinds) > 0 && !slices.Contains(f.awards.Kinds, kind.resource+" "+kind.measure) {
			continue
		}
		for i, name := range []string{kind.used, kind.unknown, kind.uncounted} {
			if m, found := columns.FindMeasure(name); found {
				// What is left out is judged for the award as a whole, and not for each slice.
				m.LeftOut = nil
				totals.Measures, totals.Extra = append(totals.Measures, name), append(totals.Extra, m)
				choices[i] = append(choices[i],
					fmt.Sprintf("a.resource = '%s' AND a.measure = '%s', s.%s", kind.resource, kind.measure, name))
			}
		}
	}
	selected := []string{"a.award_number AS award_number", "s.period AS period", "s.since AS since", "s.until AS until",
		"CAST(s.cluster AS String) AS cluster", "a.resource AS resource"}
	for i, name := range []string{"used", "unknown", "uncounted"} {
		selected = append(selected, "multiIf("+strings.Join(append(choices[i], "false, 0."), ",\n\t")+", 0) AS "+name)
	}
	eachAccount := "arrayJoin(arrayDistinct(arrayMap(name -> lowerUTF8(name), accounts))) AS account FROM " + awards
	r = r.whereDimension("account", "lowerUTF8(r.account) GLOBAL IN (SELECT "+eachAccount+")")
	matches := "a.account = lowerUTF8(s.account)"
	if f.awards.EachOnOneCluster { // an account often has an award on each cluster
		matches += " AND a.cluster = s.cluster"
	}
	return Clauses{
		Columns: selected,
		From:    r.Totals(totals).As("s"),
		Joins:   []Join{{"INNER", "(SELECT *, " + eachAccount + ") AS a", matches}},
		Where: []string{
			"ifNull(a.cluster = s.cluster, true)", "s.since >= toInt64(a.start)", "s.until <= toInt64(a.end)",
		},
	}
}

// AwardUsage selects what was used of some awards in each period. awards is a subquery on their view.
func (r Runs) AwardUsage(awards string) Clauses {
	f := r.frame
	return Clauses{
		Columns: append([]string{
			"award_number", "period",
			"toDateTime(" + f.until(f.periods, f.periods.number("min(since)")) + ", 'UTC') AS period_end",
			"sum(used) * 3600 AS used_seconds", "sum(used) / " + awardUnit("any(resource)") + " AS used_amount",
			"sum(unknown) AS unknown_gpu_hours", "sum(uncounted) AS uncounted_job_hours",
		}, InYearsOrCost("any(resource)", "used")...),
		From:    r.awardSlices(awards).Nested(),
		GroupBy: []string{"award_number", "period"},
	}
}

// AwardCoverage returns the SQL of the seconds of [since, until) that the ledger covers for an award on a cluster.
// For an award on all clusters, whose cluster is NULL, it takes the best covered.
func (f *Frame) AwardCoverage(cluster, since, until string) string {
	return fmt.Sprintf("arrayMax(one -> %s, if(%s IS NULL, %s, [ifNull(%[2]s, '')]))",
		f.Covered("one", Unix(since), Unix(until)), cluster, f.knownClusters())
}

// Allocations selects some awards as they stand at the end of the frame, which must be divided into days and
// start no later than any of them.
func (r Runs) Allocations(awards string) Clauses {
	f := r.frame
	onClusters := Clauses{
		Columns: []string{
			"award_number", "cluster", "groupArray(toUInt32(period)) AS starts", "groupArray(used) AS amounts",
			"sum(used * (" + f.Covered("cluster", "since", "until") + " > 0)) AS covered_hours",
			"sum(used * (" + f.Covered("cluster", "since", "until") + " > 0 AND since >= " + f.recentFrom() +
				")) AS recent_hours",
			"sum(unknown) AS all_unknown", "sum(uncounted) AS all_uncounted",
		},
		From:    r.awardSlices(awards).Nested(),
		GroupBy: []string{"award_number", "cluster"},
	}
	used := Clauses{
		With: []string{"groupArrayArray(starts) AS all_starts"},
		Columns: []string{
			"award_number",
			// A day may come several times. sumMap would join those, at ten times the cost.
			"(arraySort(all_starts), arraySort((x, day) -> day, groupArrayArray(amounts), all_starts)) AS days",
			"groupArray(cluster) AS clusters", "(clusters, groupArray(covered_hours)) AS covered_use",
			"(clusters, groupArray(recent_hours)) AS recent_use",
			"sum(all_unknown) AS unknown_hours", "sum(all_uncounted) AS uncounted_hours",
		},
		From:    onClusters.Nested(),
		GroupBy: []string{"award_number"},
	}
	covered := f.Covered("one", Unix("a.start"), Unix("gone_until"))
	sums := Clauses{
		With: []string{"least(a.end, " + f.to + ") AS gone_until"},
		Columns: []string{
			"a.* EXCEPT award_number", "a.award_number AS award_number",
			"toInt64(gone_until) - toInt64(a.start) AS seconds_gone",
			"arraySum(u.days.2) AS known_hours",
			"u.days.1[arrayFirstIndex(sum -> sum >= a.awarded_amount * " + awardUnit("a.resource") +
				", arrayCumSum(u.days.2))] AS last_day",
			// Each cluster's mean is over its own covered time.
			"arraySum((one, hours) -> hours * 3600 / greatest(" + covered + ", 1), u.covered_use.1, u.covered_use.2) " +
				"AS known_mean",
			fmt.Sprintf("if(empty(u.clusters), [%s], arrayMap(one -> %s, u.clusters)) AS covered_seconds",
				f.AwardCoverage("a.cluster", "a.start", "gone_until"), covered),
			f.recentMean() + " AS known_recent_mean",
			"u.unknown_hours AS unknown_hours", "u.uncounted_hours AS uncounted_hours",
		},
		From:  awards + " AS a",
		Joins: []Join{{"LEFT", used.As("u"), "u.award_number = a.award_number"}},
	}
	return Clauses{From: sums.Nested(), Columns: slices.Concat([]string{
		"award", "accounts", "cluster", "start", "end", "resource", "measure", "kind", "awarded_amount",
		UnlessLacking("known_hours", "unknown_hours", "uncounted_hours") + " / " + awardUnit("resource") +
			" AS used_amount",
		"awarded_amount - used_amount AS left_amount",
		"mean_in_use / level AS pace",
		"if(used_amount IS NULL OR arrayMax(covered_seconds) = 0, NULL, known_mean) AS mean_in_use",
		"awarded_amount * " + awardUnit("resource") + " * 3600 / (end - start) AS level",
		"toDate(toDateTime(multiIf(kind = 'average' OR pace IS NULL, NULL, last_day > 0, toInt64(last_day),\n\t" +
			"pace > 1, toInt64(start) + toInt64((end - start) / greatest(ifNull(pace, 1), 1)), NULL), 'UTC'), " +
			f.zone + ") AS runs_out",
		"unknown_hours AS unknown_gpu_hours", "uncounted_hours AS uncounted_job_hours",
		"if(seconds_gone > 0, arrayMin(covered_seconds) / seconds_gone, NULL) AS covered_share",
		"award_number",
	}, f.projection(), InYearsOrCost("resource", "awarded", "used", "left", "projected"))}
}
