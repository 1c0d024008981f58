package query

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/sluice-hpc/sluice/schemas/columns"
)

// sumCells is summary.sum over a rollup of some slices. Cells pass through the same filters, scope and splits as runs.
func (s *summary) sumCells(u *rollup, rolled []Slice, g grouping) Clauses {
	f := s.runs.frame
	var selected, arrays []string
	since := fmt.Sprint(f.period.From.Unix())
	if s.cut && !g.wholeTime {
		selected = []string{f.slices.number("r.cell") + " AS first_period", "toInt32(first_period + 1) AS end_period"}
		since = "greatest(" + f.slices.start("first_period") + ", " + since + ")"
	} else if s.cut {
		selected = []string{"toInt32(0) AS first_period", "toInt32(0) AS end_period"}
	}
	selected = append(selected, s.keys(g.by)...)
	keys := len(selected)
	add, groupBy := s.grouping()
	for _, m := range s.summed() {
		sum := noSum(m)
		if kept, _ := s.stored(m); s.sums(m, Running) && adds(rolled, kept) {
			arrays, sum = append(arrays, arraysOf(kept)...), add+"(r.cell_sum_"+kept.Name+" * @split)"
			if m.Kind == columns.Runs {
				// A run that goes on from one cell to the next counts again only where a period starts.
				sum = add + fmt.Sprintf("(if(r.cell > %s, r.cell_started_%s, r.cell_sum_%[2]s))", since, kept.Name)
			}
		}
		selected = append(selected, sum+" AS sum_"+m.Name)
	}
	// No login changed hands within the slice, so any of its instants decides whose the runs are.
	cells := s.runs.define("member_time", "toDateTime(r.since, 'UTC')")
	cells.byModel = false
	dimensions := slices.DeleteFunc(slices.Clone(u.by), func(name string) bool {
		return !slices.Contains(storedDimensions(s.runs.dimensions(g.by)), name)
	})
	for _, name := range dimensions {
		cells = cells.define(name, "r."+Identifier(name))
	}
	within := fmt.Sprintf("r.cell >= %d AND r.cell < %d", f.period.From.Unix(), f.period.To.Unix())
	sums := cells.selectFrom(u.cells(rolled, dimensions, arrays).As("r"), []string{within},
		Selection{By: g.by, Columns: selected, GroupBy: groupBy})
	if keys == 0 {
		sums.Having = hasRows
	}
	return sums
}

// cells selects the cells of some slices, with some dimensions, and with each of some arrays as cell_NAME.
func (u *rollup) cells(rolled []Slice, dimensions, arrays []string) Clauses {
	within := "rollup = " + Quote(u.name()) + " AND " + InSlices("cluster", "month", KeysOf(rolled))
	stamps := JoinEach(rolled, func(s Slice) string { return fmt.Sprint(s.stamp()) })
	rows := Clauses{Columns: []string{"cluster", "month", "since", "cell"}, From: "rollups FINAL", Where: []string{
		// ClickHouse may test the conditions in any order.
		"(" + within + " AS chosen)",
		"NOT throwIf(chosen AND NOT has([" + stamps + "], stamp), 'the rollups have changed')",
	}}
	joined := []string{"cell"}
	for _, name := range dimensions {
		rows.Columns, joined = append(rows.Columns, Named("by_"+name, name)), append(joined, Identifier(name))
	}
	slices.Sort(arrays)
	for _, name := range slices.Compact(arrays) {
		// An array of nothing but zeros may be stored empty.
		rows.Columns = append(rows.Columns, fmt.Sprintf("arrayResize(%s, length(cell)) AS cell_%[1]s", name))
		joined = append(joined, "cell_"+name)
	}
	list := strings.Join(joined, ", ")
	return Clauses{
		Columns: []string{"cluster", "month", "since", list},
		From:    rows.Nested(),
		Joins:   []Join{{Kind: "ARRAY", Table: list}},
	}
}

// IsOutdated reports whether a query failed because a rollup was built anew after the query had been planned.
func IsOutdated(err error) bool {
	const functionThrowIfValueIsNonZero = 395
	exception, ok := errors.AsType[*clickhouse.Exception](err)
	return ok && exception.Code == functionThrowIfValueIsNonZero
}
