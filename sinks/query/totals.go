package query

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas/columns"
)

// Totals asks for the sums of some measures. It says nothing of how they are found, so the builder is free to
// choose the table that it reads.
type Totals struct {
	// Measures names declared measures, or those of Extra.
	Measures []string
	Extra    []columns.Measure
	// By are the dimensions.
	By []string
	// Regroup, if set, replaces the dimensions in the result by columns whose SQL reads them as by_NAME.
	Regroup []string
	// Ungrouped lets rows with the same keys stay apart, for a caller that sums them again. Grouping millions of
	// cells takes longer than all the rest. Each measure must be a plain sum that leaves nothing out.
	Ungrouped bool
}

// Totals selects one row for each period and each value of the dimensions in which something ran or waited.
// Its columns are period, since and until in Unix seconds, the dimensions, and the measures with all that they
// leave out.
//
// Runs are cut into pieces, the pieces are summed, and only those sums are spread over their periods.
func (r Runs) Totals(t Totals) Clauses {
	s := r.newSummary(t)
	if t.Regroup == nil {
		for _, name := range t.By {
			t.Regroup = append(t.Regroup, Named("by_"+name, name))
		}
	}
	var passes []Clauses
	if s.sumsSome(Running) {
		p := s.plan(grouping{by: t.By})
		if s.findZeros(p); p.live != nil {
			passes = append(passes, p.live.sum(Running, ""))
		}
		for _, source := range p.sources {
			passes = append(passes, s.sumCells(source, p.rolled, grouping{by: t.By}))
		}
		s.singlePeriods = p.live == nil && !s.sumsSome(Queued)
	}
	if s.sumsSome(Queued) {
		passes = append(passes, s.sum(Queued, ""))
	}
	keys := []string{"period", "slice_since AS since", "slice_until AS until"}
	return s.total(s.spread(UnionAll(passes...), ""), append(keys, t.Regroup...))
}

// Breakdowns selects several groupings from at most one pass over the runs: by period and each dimension of overTime,
// and over all the time by each dimension of inAll. Its columns are chart, which names the dimension, period,
// name, which is the dimension's value, and the measures.
func (r Runs) Breakdowns(measures, overTime, inAll []string) Clauses {
	s := r.newSummary(Totals{Measures: measures, By: slices.Concat(overTime, inAll)})
	s.cut = true
	groupings := []grouping{{by: overTime}}
	for _, name := range inAll {
		groupings = append(groupings, grouping{by: []string{name}, wholeTime: true})
	}
	p := s.plan(groupings...)
	s.findZeros(p)
	shared := s.sumNames()
	s.singlePeriods = p.live == nil
	var passes []Clauses
	if p.live != nil {
		passes = append(passes, Clauses{
			Columns: append(slices.Clone(shared), "whole_time", "charts"), From: p.live.sumSets(groupings).Nested(),
		})
	}
	for i, source := range p.sources {
		g := groupings[i]
		passes = append(passes, Clauses{
			Columns: append(slices.Clone(shared), Named(fmt.Sprint(g.wholeTime), "whole_time"),
				Named(g.charts(), "charts")),
			From: s.sumCells(source, p.rolled, g).Nested(),
		})
	}
	rows := s.spread(UnionAll(passes...), "whole_time")
	rows.Columns = append(rows.Columns, "arrayJoin(charts) AS series")
	return s.total(rows, []string{"series.1 AS chart", "period", "series.2 AS name"})
}

// charts returns the SQL of an array with the name and the value of each dimension.
func (g grouping) charts() string {
	return "[" + JoinEach(g.by, func(name string) string {
		return fmt.Sprintf("('%s', CAST(by_%[1]s AS Nullable(String)))", name)
	}) + "]"
}

// sumSets is sum for several groupings, of which only the first is over time. It adds whole_time and charts.
func (s *summary) sumSets(groupings []grouping) Clauses {
	var sets, choices []string
	for _, g := range groupings {
		keys := JoinEach(slices.Concat(g.by, s.clusterKey()), func(name string) string { return "by_" + name })
		chosen := "grouping(by_" + g.by[0] + ") = 0"
		if !g.wholeTime {
			keys, chosen = "first_period, end_period, "+keys, "NOT whole_time"
		}
		sets, choices = append(sets, "("+keys+")"), append(choices, chosen+", "+g.charts())
	}
	sums := s.sum(Running, "whole_time")
	sums.Columns = append(sums.Columns, "grouping(first_period) != 0 AS whole_time",
		"multiIf("+strings.Join(choices, ",\n\t")+", []) AS charts")
	sums.GroupBy = []string{"GROUPING SETS (" + strings.Join(sets, ", ") + ")"}
	return sums
}

// sumNames names the columns that the sums of every grouping have, where runs are cut.
func (s *summary) sumNames() []string {
	names := []string{"first_period", "end_period"}
	for _, name := range s.clusterKey() {
		names = append(names, "by_"+name)
	}
	for _, m := range s.summed() {
		names = append(names, "sum_"+m.Name)
	}
	return names
}

// UnlessLacking returns a total, or NULL where it is 0 only because something was left out.
// Each of lacking is the SQL of an amount that was left out.
func UnlessLacking(total string, lacking ...string) string {
	if len(lacking) == 0 {
		return total
	}
	return fmt.Sprintf("if(%s = 0 AND %s > 0, NULL, %[1]s)", total, strings.Join(lacking, " + "))
}

// WholeRuns returns the aggregate of a measure of hours over all of each selected run that meets a condition,
// whatever the period.
func WholeRuns(measure, condition string) string {
	m, _ := columns.FindMeasure(measure)
	if m.Kind == columns.Runs {
		return fmt.Sprintf("countIf((%s) AND %s)", m.SQL, condition)
	}
	total := fmt.Sprintf("sumIf(%s * @split * toFloat64(@elapsed), %s) / 3600", knownRate(m), condition)
	if m.LeftOut == nil {
		return total
	}
	return UnlessLacking(total, fmt.Sprintf("countIf(isNull(%s) AND %s)", m.SQL, condition))
}
