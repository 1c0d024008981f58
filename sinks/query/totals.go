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
		if p.live != nil {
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
	shared := s.sumNames()
	p := s.plan(groupings...)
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
	for _, m := range s.measures {
		if m.Kind != columns.Derived {
			names = append(names, "sum_"+m.Name)
		}
	}
	return names
}

// summary builds the sums of some measures. Its steps are subqueries, because ClickHouse analyses an alias anew at
// each use, and the analysis would take longer than the sums.
type summary struct {
	runs Runs
	by   []string
	// measures are those asked for, those that say what they leave out, and those that formulas use.
	measures []columns.Measure
	// cut says that runs are cut into pieces. Otherwise there is one period, and each run is one piece.
	cut bool
	// singlePeriods says that no piece spans several periods, so that no sum has to be spread.
	singlePeriods bool
}

func (r Runs) newSummary(t Totals) *summary {
	s := &summary{runs: r, by: t.By, cut: r.frame.divided}
	for _, name := range t.Measures {
		s.add(name, t.Extra)
	}
	return s
}

func (s *summary) add(name string, extra []columns.Measure) {
	named := func(m columns.Measure) bool { return m.Name == name }
	if slices.ContainsFunc(s.measures, named) {
		return
	}
	all := slices.Concat(extra, columns.Measures)
	m := all[slices.IndexFunc(all, named)]
	s.measures = append(s.measures, m)
	for _, other := range m.LeftOut {
		s.add(other, extra)
	}
	if m.Kind == columns.Derived {
		for _, other := range reference.FindAllString(m.SQL, -1) {
			s.add(other[1:], extra)
		}
	}
}

// sums reports whether a measure is summed over the runs of an activity.
func (s *summary) sums(m columns.Measure, activity Activity) bool {
	return m.Kind != columns.Derived && m.Queued == (activity == Queued)
}

func (s *summary) sumsSome(activity Activity) bool {
	return slices.ContainsFunc(s.measures, func(m columns.Measure) bool { return s.sums(m, activity) })
}

// spans reports whether a sum may be over several periods.
func (s *summary) spans() bool { return s.cut && !s.singlePeriods }

func (s *summary) has(kind columns.Kind) bool {
	return slices.ContainsFunc(s.measures, func(m columns.Measure) bool { return m.Kind == kind })
}

// clusterKey names the key that keeps clusters apart until each one's mean is taken over its own covered time.
func (s *summary) clusterKey() []string {
	if s.has(columns.Mean) {
		return []string{"own_cluster"}
	}
	return nil
}

// keys selects some dimensions, and the cluster if it is needed, each as by_NAME.
func (s *summary) keys(by []string) (keys []string) {
	for _, name := range by {
		keys = append(keys, "@"+name+" AS by_"+name)
	}
	for _, name := range s.clusterKey() {
		keys = append(keys, "r.cluster AS by_"+name)
	}
	return keys
}

// noSum returns the SQL of a measure's sum over no runs.
func noSum(m columns.Measure) string {
	if m.Kind == columns.Runs {
		return "toUInt64(0)"
	}
	return "0."
}

// weights name, for each kind of measure, the column of a piece by which a rate is multiplied.
var weights = map[columns.Kind]string{
	columns.OverTime: "counted_seconds", columns.Mean: "covered_seconds", columns.Apportioned: "part_of_run",
}

// weighted selects each piece of each run with its keys, named by_NAME, its rates, named rate_NAME, and its weights.
func (s *summary) weighted(activity Activity) Clauses {
	ofRun := Selection{During: activity, By: s.by, Columns: s.keys(s.by)}
	for _, m := range s.measures {
		if s.sums(m, activity) {
			ofRun.Columns = append(ofRun.Columns, knownRate(m)+" AS rate_"+m.Name)
		}
	}
	ofRun.Columns = append(ofRun.Columns, "@density * @split AS weight")
	if s.has(columns.Apportioned) {
		ofRun.Columns = append(ofRun.Columns, "@split AS split",
			"toInt64(@until) - toInt64(r.start_time) AS run_length")
	}
	var pieces Clauses
	switch {
	case s.spans():
		pieces = s.runs.pieces(ofRun)
	case s.cut:
		pieces = s.runs.piecePerPeriod(ofRun)
	default:
		ofRun.Columns = append(ofRun.Columns, "@ran_from AS piece_from", "@ran_to AS piece_to")
		pieces = s.runs.Select(ofRun)
	}
	weigh := func(kind columns.Kind, sql string) {
		pieces.Columns = append(pieces.Columns, Named(sql, weights[kind]))
	}
	if s.has(columns.OverTime) {
		weigh(columns.OverTime, "(piece_to - piece_from) * weight")
	}
	if s.has(columns.Mean) {
		weigh(columns.Mean, s.runs.frame.Covered("by_own_cluster", "piece_from", "piece_to")+" * weight")
	}
	if s.has(columns.Apportioned) {
		weigh(columns.Apportioned, "if(run_length = 0, 1, (piece_to - piece_from) / run_length) * split")
	}
	return pieces
}

func knownRate(m columns.Measure) string {
	if m.Kind == columns.Runs {
		return m.SQL
	}
	return "ifNull(" + m.SQL + ", 0)"
}

// hasRows is for an aggregation without keys, which would give a row even for no runs.
const hasRows = "count() > 0"

// sum adds up, in runs or in seconds, the pieces that have the same keys and lie in the same periods.
// wholeTime, if set, is the condition for the groups that span all the periods, in which a run counts only once.
func (s *summary) sum(activity Activity, wholeTime string) Clauses {
	result := Clauses{From: s.weighted(activity).Nested()}
	if s.cut {
		result.GroupBy = []string{"first_period", "end_period"}
	}
	for _, name := range slices.Concat(s.by, s.clusterKey()) {
		result.GroupBy = append(result.GroupBy, "by_"+name)
	}
	if result.Columns = slices.Clone(result.GroupBy); result.GroupBy == nil {
		result.Having = hasRows
	}
	for _, m := range s.measures {
		sum := "sum(rate_" + m.Name + " * " + weights[m.Kind] + ")"
		switch {
		case m.Kind == columns.Derived:
			continue
		case !s.sums(m, activity):
			sum = noSum(m)
		case m.Kind == columns.Runs && wholeTime != "":
			sum = fmt.Sprintf("if(%s, countIf(rate_%s AND piece = 0), countIf(rate_%[2]s))", wholeTime, m.Name)
		case m.Kind == columns.Runs:
			sum = "countIf(rate_" + m.Name + ")"
		}
		result.Columns = append(result.Columns, sum+" AS sum_"+m.Name)
	}
	return result
}

// pieces gives each selected run in at most five pieces: its first period, its last, and the whole periods
// between them, cut at multiples of 16. Runs then have few distinct pieces, however long they are.
// A piece has the periods [first_period, end_period) and the time [piece_from, piece_to).
func (r Runs) pieces(s Selection) Clauses {
	cut := Clauses{
		With: []string{
			"least(bitOr(head, 15) + 1, tail) AS low_cut", "greatest(bitAnd(tail, -16), low_cut) AS high_cut",
		},
		Columns: []string{
			"*",
			"arrayJoin(range(toUInt8(if(low_cut = tail, least(tail - head + 1, 3), 5)))) AS piece",
			"toInt32(multiIf(piece = 0, head, piece = 1, tail, piece = 2, head + 1, piece = 3, high_cut, low_cut)) " +
				"AS first_period",
			"toInt32(multiIf(piece = 0, head + 1, piece = 1, tail + 1, piece = 2, low_cut, piece = 3, tail, " +
				"high_cut)) AS end_period",
		},
		From: r.withEnds(s).Nested(),
	}
	return r.frame.withPieceTimes(cut)
}

// piecePerPeriod is pieces with one for each period. That is quicker where the sums are nearly as many as the runs.
func (r Runs) piecePerPeriod(s Selection) Clauses {
	return r.frame.withPieceTimes(Clauses{
		Columns: []string{"*", "first_period", "first_period + 1 AS end_period", "first_period - head AS piece"},
		From:    r.withEnds(s).Nested(),
		Joins:   []Join{{Kind: "ARRAY", Table: "range(head, tail + 1) AS first_period"}},
	})
}

// withEnds adds to a selection each run's time in the frame, and its first and last periods: head and tail.
func (r Runs) withEnds(s Selection) Clauses {
	c := r.frame.slices
	s.Columns = slices.Concat(s.Columns, References("ran_from", "ran_to"), []string{
		c.number("@ran_from") + " AS head", c.number("greatest(@ran_from, @ran_to - 1)") + " AS tail",
	})
	return r.Select(s)
}

func (f *Frame) withPieceTimes(pieces Clauses) Clauses {
	return Clauses{From: pieces.Nested(), Columns: []string{
		"*", "greatest(" + f.slices.start("first_period") + ", ran_from) AS piece_from",
		"least(" + f.slices.start("end_period") + ", ran_to) AS piece_to",
	}}
}

// spread gives each sum once for each of its periods, or of their slices. A sum over several of them has been
// counted for span_seconds, of which slice_seconds are this one's. A mean is over mean_seconds.
// wholeTime, if set, is the condition for the sums that are of all the periods together.
func (s *summary) spread(sums, wholeTime string) Clauses {
	f := s.runs.frame
	rows := Clauses{From: sums}
	since, until, period := "toInt64("+f.from+")", "toInt64("+f.to+")", f.periodAt(f.from)
	if s.cut {
		unlessWhole := func(whole, part string) string {
			if wholeTime == "" {
				return part
			}
			return "if(" + wholeTime + ", " + whole + ", " + part + ")"
		}
		if s.singlePeriods {
			rows.With = []string{"first_period AS slice"}
		} else {
			each := unlessWhole("[0]", "range(first_period, end_period)")
			rows.Joins = []Join{{Kind: "ARRAY", Table: each + " AS slice"}}
		}
		since, until = unlessWhole(since, f.since(f.slices, "slice")), unlessWhole(until, f.until(f.slices, "slice"))
		if period = "toDateTime(" + f.slices.start("slice") + ", " + f.zone + ")"; f.slices != f.periods {
			period = f.periodAt("slice_since")
		}
		period = unlessWhole("NULL", period)
	}
	rows.Columns = []string{"*", since + " AS slice_since", until + " AS slice_until", period + " AS period"}
	if s.spans() {
		rows.With = []string{
			"end_period - first_period > 1 AS several",
			f.slices.start("first_period") + " AS span_since", f.slices.start("end_period") + " AS span_until",
		}
		rows.Columns = append(rows.Columns,
			"if(several, span_until - span_since, 1) AS span_seconds",
			"if(several, slice_until - slice_since, 1) AS slice_seconds")
	}
	if s.has(columns.Mean) {
		seconds := "nullIf(" + f.Covered("by_own_cluster", "slice_since", "slice_until") + ", 0)"
		if s.spans() {
			rows.With = append(rows.With, seconds+" AS slice_covered")
			seconds = "if(several, sign(slice_covered) * " + f.Covered("by_own_cluster", "span_since", "span_until") +
				", slice_covered)"
		}
		rows.Columns = append(rows.Columns, seconds+" AS mean_seconds")
	}
	return rows
}

// total groups the spread sums by some keys, and gives each measure its final form.
func (s *summary) total(spread Clauses, keys []string) Clauses {
	result := Clauses{Columns: keys, From: spread.Nested(), GroupBy: groupByAll}
	for _, m := range s.measures {
		var total string
		switch {
		case m.Kind == columns.Derived:
			result.With = append(result.With, reference.ReplaceAllStringFunc(m.SQL, func(found string) string {
				return "total_" + found[1:]
			})+" AS total_"+m.Name)
		case m.Kind == columns.Runs:
			total = "sum(sum_%s)"
		case m.Kind == columns.Mean:
			// A cluster that is not covered adds nothing, and with none covered the mean is NULL.
			total = "sum(sum_%s / mean_seconds)"
		case s.spans():
			// Dividing first keeps whole numbers whole.
			total = "sum(sum_%s / span_seconds * slice_seconds) / 3600"
		default:
			total = "sum(sum_%s) / 3600"
		}
		if total != "" {
			result.With = append(result.With, fmt.Sprintf(total, m.Name)+" AS total_"+m.Name)
		}
		var lacking []string
		if m.Unit != columns.Share { // a share is of what is known, so its 0 is a true one
			for _, name := range m.LeftOut {
				lacking = append(lacking, "total_"+name)
			}
		}
		result.Columns = append(result.Columns, Named(UnlessLacking("total_"+m.Name, lacking...), m.Name))
	}
	return result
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
