package query

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/sluice-hpc/sluice/schemas/columns"
)

// sumCells is summary.sum over a rollup of some slices. Cells pass through the same filters, scope and splits as runs.
func (s *summary) sumCells(u rollup, rolled []Slice, g grouping) Clauses {
	f := s.runs.frame
	var selected, arrays []string
	since := "toInt64(" + f.from + ")"
	if s.cut && !g.wholeTime {
		selected = []string{f.slices.number("r.cell") + " AS first_period", "toInt32(first_period + 1) AS end_period"}
		since = f.since(f.slices, f.slices.number("r.cell"))
	} else if s.cut {
		selected = []string{"toInt32(0) AS first_period", "toInt32(0) AS end_period"}
	}
	selected = append(selected, s.keys(g.by)...)
	for _, m := range s.measures {
		if m.Kind == columns.Derived {
			continue
		}
		sum := noSum(m)
		switch kept, _ := s.stored(m); {
		case !s.sums(m, u.during) || !adds(rolled, kept):
		case m.Kind == columns.Runs:
			// A run that goes on from one cell to the next counts again only where a period starts.
			sum = fmt.Sprintf("sum(if(r.cell > %s, r.cell_started_%s, r.cell_sum_%[2]s))", since, kept.Name)
			arrays = append(arrays, "started_"+kept.Name, "sum_"+kept.Name)
		default:
			sum = "sum(r.cell_sum_" + kept.Name + " * @split)"
			arrays = append(arrays, "sum_"+kept.Name)
		}
		selected = append(selected, sum+" AS sum_"+m.Name)
	}
	// No login changed hands within the slice, so any of its instants decides whose the runs are.
	cells := s.runs.define("member_time", "toDateTime(r.since, 'UTC')")
	cells.byModel = false
	for _, name := range u.by {
		cells = cells.define(name, "r."+Identifier(name))
	}
	sums := cells.selectFrom(f.cells(u, rolled, arrays).As("r"),
		[]string{"r.cell >= toUInt32(@from)", "r.cell < toUInt32(@to)"},
		Selection{By: g.by, Columns: selected, GroupBy: groupByAll})
	// An aggregation without keys would give a row even for no cells.
	sums.Having = "count() > 0"
	return sums
}

// cells selects the cells of some slices, with their dimensions, and each of some arrays as cell_NAME.
func (f *Frame) cells(u rollup, rolled []Slice, arrays []string) Clauses {
	within := InSlices("cluster", "month", KeysOf(rolled))
	stamps := JoinEach(rolled, func(s Slice) string { return fmt.Sprint(s.stamp()) })
	rows := Clauses{Columns: []string{"cluster", "since", "cell"}, From: "rollups FINAL", Where: []string{
		"rollup = " + Quote(u.name()), within,
		fmt.Sprintf("throwIf(rollup = %s AND %s AND NOT has([%s], stamp), 'the rollups have changed') = 0",
			Quote(u.name()), within, stamps),
	}}
	joined := []string{"cell"}
	for _, name := range u.by {
		rows.Columns, joined = append(rows.Columns, Named("by_"+name, name)), append(joined, Identifier(name))
	}
	slices.Sort(arrays)
	for _, name := range slices.Compact(arrays) {
		// An array of nothing but zeros is stored empty.
		rows.Columns = append(rows.Columns, fmt.Sprintf("arrayResize(%s, length(cell)) AS cell_%[1]s", name))
		joined = append(joined, "cell_"+name)
	}
	list := JoinEach(joined, func(name string) string { return name })
	return Clauses{
		Columns: []string{"cluster", "since", list}, From: rows.Nested(), Joins: []Join{{Kind: "ARRAY", Table: list}},
	}
}

// IsOutdated reports whether a query failed because a rollup was built anew after the query had been planned.
func IsOutdated(err error) bool {
	const functionThrowIfValueIsNonZero = 395
	exception, ok := errors.AsType[*clickhouse.Exception](err)
	return ok && exception.Code == functionThrowIfValueIsNonZero
}
