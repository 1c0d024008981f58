package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
)

// measures returns the columns of some measures, and then of all that they leave out.
func measures(names ...string) columns.Set {
	all := columns.MeasuresWhere(func(columns.Measure) bool { return true })
	for _, c := range all.Pick(names...) {
		names = appendNew(slices.Clone(names), c.LeftOut...)
	}
	return all.Pick(names...)
}

// listTotals lists the chosen measures, and any extra ones, by period and dimensions.
func (q *request) listTotals(runs query.Runs, totals query.Totals, usual []string) query.Clauses {
	keys, available := append([]string{"period"}, totals.By...), q.without(columns.Dimensions, totals.By)
	for _, m := range totals.Extra {
		available = append(available, m.Column)
	}
	l := q.layout(q.withComparisons(available, keys), keys, usual)
	for _, m := range totals.Extra {
		l.shown = appendNew(appendNew(l.shown, m.Name), m.LeftOut...)
	}
	// A row exists wherever a job ran, whichever columns are shown.
	figures := slices.DeleteFunc(l.needed("jobs"), func(name string) bool { return slices.Contains(keys, name) })
	q.noteOn(figures)
	if q.text("compare") != "" {
		return q.listComparison(l, runs, totals, figures)
	}
	return l.over(sumsAndShares(runs, totals, figures).Nested(), keys...)
}

// noteOn adds the notes that the figures of some measures call for.
func (q *request) noteOn(measures []string) {
	q.notePartial()
	if slices.ContainsFunc(measures, func(name string) bool {
		m, _ := columns.FindMeasure(name)
		return m.Kind == columns.Mean
	}) {
		q.noteUncovered()
	}
}

// beside lines up totals of runs with the rows of another table, by keys of which the first is the period. Either
// side may lack a key. The result has the keys and the measures, and its caller adds aggregates of the other's
// columns in r. A measure of no runs is 0, but a mean is NULL where coveredSeconds, an SQL of the period p, is 0.
func (q *request) beside(totals query.Clauses, measures []string, other string, others, keys []string,
	coveredSeconds string,
) query.Clauses {
	listed := query.JoinEach(keys, query.Identifier)
	absent := func(names []string) string {
		return query.JoinEach(names, func(name string) string { return "NULL AS " + name })
	}
	both := query.UnionAll(
		query.Clauses{From: totals.Nested(), Columns: []string{
			listed, "true AS has_runs", strings.Join(measures, ", "), absent(others),
		}},
		query.Clauses{From: other, Columns: []string{listed, "false", absent(measures), strings.Join(others, ", ")}})
	result := query.Clauses{
		With:  []string{coveredSeconds + " AS covered_seconds"},
		From:  both + " AS r",
		Joins: []query.Join{{Kind: "INNER", Table: q.frame.Periods().As("p"), On: "p.period = r.period"}},
	}
	for _, key := range keys {
		value := "r." + query.Identifier(key)
		result.Columns, result.GroupBy = append(result.Columns, query.Named(value, key)), append(result.GroupBy, value)
	}
	for _, name := range measures {
		none := "0"
		if m, _ := columns.FindMeasure(name); m.Kind == columns.Mean {
			none = "if(covered_seconds > 0, 0, NULL)"
		}
		result.Columns = append(result.Columns, fmt.Sprintf("if(max(r.has_runs), max(r.%s), %s) AS %[1]s", name, none))
	}
	return result
}
