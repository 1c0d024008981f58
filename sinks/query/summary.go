package query

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/sluice-hpc/sluice/schemas/columns"
)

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
	// zero has the measures that are known to be 0 in every row. Most say what others leave out. They are not summed,
	// since ClickHouse's analysis takes longer with each column of each step.
	zero map[string]bool
	// ungrouped is Totals.Ungrouped.
	ungrouped bool
}

func (r Runs) newSummary(t Totals) *summary {
	s := &summary{runs: r, by: t.By, cut: r.frame.divided, ungrouped: t.Ungrouped}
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
	m, declared := columns.FindMeasure(name)
	if i := slices.IndexFunc(extra, named); i >= 0 {
		m = extra[i]
	} else if !declared {
		panic("no measure is declared as " + name)
	}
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

// summed returns the measures that pass through the steps.
func (s *summary) summed() []columns.Measure {
	return slices.DeleteFunc(slices.Clone(s.measures), func(m columns.Measure) bool {
		return m.Kind == columns.Derived || s.zero[m.Name]
	})
}

// findZeros notes the measures to which a plan's rollups add nothing, if it reads no runs. Means are left in, because
// they may be NULL.
func (s *summary) findZeros(p plan) {
	if p.live != nil {
		return
	}
	s.zero = map[string]bool{}
	for _, m := range s.measures {
		kept, _ := s.stored(m)
		s.zero[m.Name] = s.sums(m, Running) && m.Kind != columns.Mean && !adds(p.rolled, kept)
	}
}

// sums reports whether a measure is summed over the runs of an activity.
func (s *summary) sums(m columns.Measure, activity Activity) bool {
	return m.Kind != columns.Derived && m.Queued == (activity == Queued)
}

func (s *summary) sumsSome(activity Activity) bool {
	return slices.ContainsFunc(s.measures, func(m columns.Measure) bool { return s.sums(m, activity) })
}

// grouping returns the function that adds up rows with the same keys, and the keys. Both are empty if ungrouped.
func (s *summary) grouping() (sum string, by []string) {
	if s.ungrouped {
		return "", nil
	}
	return "sum", groupByAll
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

// rate returns the SQL of a measure's rate on a piece, and the columns of the run that the piece must carry for it.
// Many rates are made of the same few columns, which are then analysed and carried only once.
func rate(m columns.Measure) (sql string, carried []string) {
	if storedColumn.MatchString(m.SQL) {
		return "rate_" + m.Name, []string{knownRate(m) + " AS rate_" + m.Name}
	}
	sql = reference.ReplaceAllStringFunc(knownRate(m), func(found string) string {
		carried = append(carried, found+" AS run_"+found[1:])
		return "run_" + found[1:]
	})
	return "(" + sql + ")", carried
}

var storedColumn = regexp.MustCompile(`\br\.`)

// weighted selects each piece of each run with its keys, named by_NAME, what its rates need, and its weights.
func (s *summary) weighted(activity Activity) Clauses {
	ofRun := Selection{During: activity, By: s.by, Columns: s.keys(s.by)}
	for _, m := range s.measures {
		if !s.sums(m, activity) {
			continue
		}
		_, carried := rate(m)
		for _, column := range carried {
			if !slices.Contains(ofRun.Columns, column) {
				ofRun.Columns = append(ofRun.Columns, column)
			}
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
	for _, m := range s.summed() {
		each, _ := rate(m)
		sum := "sum(" + each + " * " + weights[m.Kind] + ")"
		switch {
		case !s.sums(m, activity):
			sum = noSum(m)
		case m.Kind == columns.Runs && wholeTime != "":
			sum = fmt.Sprintf("if(%s, countIf(%s AND piece = 0), countIf(%[2]s))", wholeTime, each)
		case m.Kind == columns.Runs:
			sum = "countIf(" + each + ")"
		}
		result.Columns = append(result.Columns, sum+" AS sum_"+m.Name)
	}
	return result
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
	sum, groupBy := s.grouping()
	result := Clauses{Columns: keys, From: spread.Nested(), GroupBy: groupBy}
	for _, m := range s.measures {
		var total string
		switch {
		case m.Kind == columns.Derived:
			result.With = append(result.With, reference.ReplaceAllStringFunc(m.SQL, func(found string) string {
				return "total_" + found[1:]
			})+" AS total_"+m.Name)
		case s.zero[m.Name]:
			result.With = append(result.With, noSum(m)+" AS total_"+m.Name)
		case m.Kind == columns.Runs:
			total = "(sum_%s)"
		case m.Kind == columns.Mean:
			// A cluster that is not covered adds nothing, and with none covered the mean is NULL.
			total = "(sum_%s / mean_seconds)"
		case s.spans():
			// Dividing first keeps whole numbers whole.
			total = "(sum_%s / span_seconds * slice_seconds) / 3600"
		default:
			total = "(sum_%s) / 3600"
		}
		if total != "" {
			result.With = append(result.With, sum+fmt.Sprintf(total, m.Name)+" AS total_"+m.Name)
		}
		var lacking []string
		if m.Unit != columns.Share { // a share is of what is known, so its 0 is a true one
			for _, name := range m.LeftOut {
				if !s.zero[name] {
					lacking = append(lacking, "total_"+name)
				}
			}
		}
		value := UnlessLacking("total_"+m.Name, lacking...)
		if lacking == nil && m.LeftOut != nil && m.Unit != columns.Share {
			value = "toNullable(" + value + ")" // a column has one type, whatever it is read from
		}
		result.Columns = append(result.Columns, Named(value, m.Name))
	}
	return result
}
