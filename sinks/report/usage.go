package report

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// means are the columns of what was in use on average, and the hours behind each.
var means = map[string]string{"mean_cpus": "cpu_hours", "mean_gpus": "gpu_hours", "mean_rgu": "rgu_hours"}

var usualTotals = []string{
	"jobs", "cpu_hours", "gpu_hours", "rgu_hours", "billed_rgu_hours", "unknown_gpu_hours", "unknown_billed_gpu_hours", uncountedJobs, "billing_hours",
}

// Usage sums what runs held, split over the periods in which they ran.
var Usage = &Report{
	Name: "usage", Summary: "CPU-, GPU- and RGU-hours, by any dimensions and periods", Audience: Scoped,
	Parameters: slices.Concat(periodParameters, []Parameter{byParameter(dimensions, ""), everyParameter},
		columnParameters(slices.Concat([]string{"jobs", uncountedJobs}, measureNames(), columnSets["means"],
			[]string{"waste", "overbilling", "requested", "means"}), "waste, overbilling, requested and means"),
		[]Parameter{{Name: "tres", Type: TypeList, Help: "add the hours of these resources, such as license/matlab"}},
		orderParameters("period, then the dimensions"), runFilters),
	build: buildUsage,
}

func buildUsage(ctx context.Context, q *request) string {
	q.settlePeriod(ctx)
	by := q.list("by")
	q.notePartial(ctx)
	t := newTotals(q, by, q.columns(ctx, usualTotals...))
	for _, tres := range q.list("tres") {
		t.add(q.tresMeasure(tres))
	}
	keys := append([]string{"period"}, by...)
	return t.sql() + q.orderBy(slices.Concat(keys, t.columns), keys)
}

// notePartial says which of the chosen clusters are scraped for only some accounts.
func (q *request) notePartial(ctx context.Context) {
	for _, cluster := range selectOne[struct {
		Clusters []string `ch:"clusters"`
	}](ctx, q, "SELECT arraySort(groupArray(cluster)) AS clusters FROM partial_clusters AS r WHERE "+q.matching("cluster")).Clusters {
		q.Notes = append(q.Notes, "The ledger has only some accounts of "+cluster+", so its totals are not the cluster's.")
	}
}

// totals builds the sums of some columns by period and dimensions. It sums
// the pieces of runs first, and spreads only those sums over their periods.
type totals struct {
	q           *request
	by, columns []string
	measures    []measure
}

func newTotals(q *request, by, columns []string) *totals {
	t := &totals{q: q, by: by, columns: columns}
	for i := 0; i < len(t.columns); i++ { // the list grows
		name := t.columns[i]
		if m, found := findMeasure(name); found {
			t.add(m)
		}
		t.columns = appendNew(t.columns, means[name])
	}
	return t
}

func (t *totals) add(m measure) {
	if !slices.ContainsFunc(t.measures, func(other measure) bool { return other.name == m.name }) {
		t.measures, t.columns = append(t.measures, m), appendNew(appendNew(t.columns, m.name), m.leftOut...)
	}
}

// sums returns the aggregates over runs or their pieces, and the clauses that select those.
func (t *totals) sums(view string, where ...string) (aggregates []string, from string) {
	s := selection{view: view, by: t.by, split: t.q.splitsRuns(t.by), where: where}
	aggregates = []string{"count() AS sum_jobs", "countIf(r.gpus IS NULL) AS sum_" + uncountedJobs}
	for _, m := range t.measures {
		aggregates = append(aggregates, sumOverTime(m.rate, s.split)+" AS sum_"+m.name)
		s.measured = s.measured || m.measured
	}
	return aggregates, t.q.runs(s)
}

// results spells the columns, from the SQL of their sums in counts and seconds.
func (t *totals) results(count, seconds func(sum string) string, periodSeconds string) []string {
	total := func(name string) string {
		if name == "jobs" || name == uncountedJobs {
			return count("sum_" + name)
		}
		if m, _ := findMeasure(name); m.leftOut != nil {
			return "ifNull(" + seconds("sum_"+name) + ", 0)"
		}
		return seconds("sum_" + name)
	}
	var results []string
	for _, name := range t.columns {
		var value string
		if i := slices.IndexFunc(t.measures, func(m measure) bool { return m.name == name }); i >= 0 {
			value = t.measures[i].stated(total) + " / 3600"
		} else if hours, found := means[name]; found {
			value = hours + " * 3600 / " + periodSeconds
		} else {
			value = total(name)
		}
		results = append(results, value+" AS "+name)
	}
	return results
}

// dimensionKeys names dimensions apart from the columns of runs in an inner query, and plainly in an outer one.
func dimensionKeys(by []string) (inner, outer []string) {
	for _, name := range by {
		inner, outer = append(inner, dimension(name)+" AS by_"+name), append(outer, "by_"+name+" AS "+identifier(name))
	}
	return inner, outer
}

func (t *totals) sql() string {
	q := t.q
	inner, outer := dimensionKeys(t.by)
	if q.text("every") == "" {
		aggregates, from := t.sums(q.between("runs_between"), "r.ran")
		same := func(sum string) string { return sum }
		period := q.local(timeOf(q.From)) + " AS period"
		return selectList(slices.Concat([]string{period}, outer, t.results(same, same, fmt.Sprint(q.To.Unix()-q.From.Unix())))) +
			fromQuery(selectList(append(inner, aggregates...))+from+"\nGROUP BY ALL") + "\nWHERE sum_jobs > 0"
	}
	aggregates, from := t.sums(q.byPeriod("run_pieces"))
	pieces := selectList(slices.Concat(inner, pieceKeys, aggregates)) + from + "\nGROUP BY ALL"
	return selectList(slices.Concat([]string{"p.period AS period"}, outer, t.results(sumOf, spreadSum, "any(p.period_seconds)"))) +
		q.spread(pieces) + "\nGROUP BY ALL"
}

// pieceKeys group pieces, and give the length of those that span several periods.
var pieceKeys = []string{
	"r.first_period AS first_period", "r.end_period AS end_period", "max(r.piece_seconds) AS span_seconds",
}

// spread gives each sum of pieces once for each of its periods p.
func (q *request) spread(pieces string) string {
	return fromQuery(pieces) + " AS pieces\nARRAY JOIN range(first_period, end_period) AS piece_period" +
		"\nJOIN " + q.byPeriod("periods") + " AS p ON p.period_number = piece_period"
}

// sumOverTime sums a rate of runs, or of their pieces, over their seconds. CPU time
// is no rate but a run's total, so each piece takes its part of it.
func sumOverTime(rate string, split bool) string {
	weight := "r.seconds"
	if strings.HasPrefix(rate, cpuTime) {
		weight = "if(r.until = r.start_time, 1, r.piece_seconds / (r.until - r.start_time))"
	}
	if split {
		weight += " * split"
	}
	return fmt.Sprintf("sum(%s * %s)", rate, weight)
}

const cpuTime = "ifNull(r.cpu_seconds, 0)"

func sumOf(column string) string { return "sum(" + column + ")" }

// spreadSum takes a period's part of a sum. Dividing first keeps whole numbers whole.
func spreadSum(column string) string {
	return fmt.Sprintf("sum(if(end_period - first_period = 1, %s, %[1]s / span_seconds * p.period_seconds))", column)
}
