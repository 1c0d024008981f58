package query

import (
	"fmt"
	"slices"
	"strings"
)

// A table of spans has `cluster`, and `since` and `until` in Unix seconds, within the frame. Its other columns are
// keys, and amounts that hold for that time.

// amountScale turns amounts into whole numbers, so that what is added at a start is taken away exactly at the end.
const amountScale = "1e9"

// sweep cuts the frame into the spans in which no sum changes. For each value of the keys it gives one span after
// another, from the frame's start to its end, with the sum of each amount over the spans that it was given.
func (f *Frame) sweep(spans string, keys, amounts []string) Clauses {
	byKeys := strings.Join(keys, ", ")
	steps := Clauses{
		// Over shards, an ARRAY JOIN here would be confused with one among the runs.
		With:    []string{"arrayJoin([1, -1]) AS direction", "if(direction = 1, since, until) AS instant"},
		Columns: append(slices.Clone(keys), "instant"), From: spans, Where: []string{"until > since"},
		// The second set gives the step that opens the frame: its instant is 0, and its starts and ends cancel.
		GroupBy: []string{"GROUPING SETS ((" + byKeys + ", instant), (" + byKeys + "))"},
	}
	over := "OVER (PARTITION BY " + byKeys + " ORDER BY instant ROWS BETWEEN "
	sums := append(slices.Clone(keys), "greatest(instant, "+Unix(f.from)+") AS since",
		"leadInFrame(instant, 1, "+Unix(f.to)+") "+over+"CURRENT ROW AND 1 FOLLOWING) AS until")
	for _, name := range amounts {
		steps.Columns = append(steps.Columns,
			fmt.Sprintf("sum(toInt64(round(%s * %s)) * direction) AS step_%[1]s", name, amountScale))
		sums = append(sums,
			fmt.Sprintf("sum(step_%s) %sUNBOUNDED PRECEDING AND CURRENT ROW) / %s AS %[1]s", name, over, amountScale))
	}
	return Clauses{Columns: sums, From: steps.Nested()}
}

// inPeriods gives each span once for each period that it overlaps, with that `period`, and the `seconds` of it that
// lie there and that the ledger covers.
func (f *Frame) inPeriods(spans string) Clauses {
	c := f.periods
	since, until := "greatest(since, "+c.start("period_number")+")", "least(until, "+c.start("period_number + 1")+")"
	return Clauses{
		With: []string{
			"arrayJoin(range(" + c.number("since") + ", " + c.number("until - 1") + " + 1)) AS period_number",
		},
		Columns: []string{
			"*", "toDateTime(" + c.start("period_number") + ", " + f.zone + ") AS period",
			f.Covered("cluster", since, until) + " AS seconds",
		},
		From: Clauses{Columns: []string{"*"}, From: spans, Where: []string{"until > since"}}.Nested(),
	}
}

// amountsOf selects each of some amounts as a Float64: the SQL that is given for it, or else 0.
func amountsOf(names []string, given map[string]string) (selected []string) {
	for _, name := range names {
		sql, found := given[name]
		if !found {
			sql = "0"
		}
		selected = append(selected, "toFloat64(ifNull("+sql+", 0)) AS "+name)
	}
	return selected
}

// spansOf selects the spans in which runs ran or queued, by gpu_model, with some more columns.
func (r Runs) spansOf(activity Activity, more ...string) Clauses {
	return r.PerModel().Select(Selection{During: activity, By: []string{"gpu_model"}, Columns: append([]string{
		"CAST(r.cluster AS String) AS cluster", "CAST(@gpu_model AS Nullable(String)) AS gpu_model",
		"@ran_from AS since", "@ran_to AS until",
	}, more...)})
}

// clipped selects the bounds of a span that lasts while all of some rows hold, within the frame. Each row has since
// and until as times, and an until of NULL is no end.
func (f *Frame) clipped(rows ...string) []string {
	since := JoinEach(rows, func(row string) string { return row + ".since" })
	until := JoinEach(rows, func(row string) string { return "ifNull(" + row + ".until, " + f.to + ")" })
	return []string{
		Unix("greatest("+since+", "+f.from+")") + " AS since", Unix("least("+until+", "+f.to+")") + " AS until",
	}
}
