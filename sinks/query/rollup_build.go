package query

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/columns"
)

// RollupDefinition is a hash of the statements that build rollups, and so of every declaration behind them.
// measured says that the ledger has measurements.
func RollupDefinition(measured bool) uint64 { return definitions[measured]() }

var definitions = map[bool]func() uint64{
	false: sync.OnceValue(func() uint64 { return hashBuild(false) }),
	true:  sync.OnceValue(func() uint64 { return hashBuild(true) }),
}

func hashBuild(measured bool) uint64 {
	example := Slice{SliceKey: SliceKey{Month: 202501}}
	example.Since = uint32(example.monthStart(0).Unix())
	example.Until = example.Since + 1
	for _, m := range storedMeasures(measured) {
		example.Nonzero = append(example.Nonzero, m.Name)
	}
	b := RollupBuild{Slices: []Slice{example}, Zone: time.UTC, Measured: measured}
	return xxh3.HashString(fmt.Sprint(b.Survey(), b.Inserts()))
}

// RollupBuild is the statements that sum some slices.
type RollupBuild struct {
	// Slices are in order of month. For Inserts, they have their new surveys.
	Slices []Slice
	// Zone is that of the days and months.
	Zone     *time.Location
	Measured bool
	// Version makes the rows replace those of earlier builds.
	Version uint64
}

// runs returns the slices' runs, in a frame that holds a period.
func (b RollupBuild) runs(p Period) Runs {
	f := NewFrame(time.UTC)
	f.facts.Measured = b.Measured
	f.SetPeriod(p)
	f.chosen = InSlices("r.cluster", MonthOfRun, KeysOf(b.Slices))
	return f.Runs(Viewer{Everything: true}, Filters{}).define("month", MonthOfRun)
}

// Survey selects, for each slice that has runs, its key and what a Survey says of them.
func (b RollupBuild) Survey() Query {
	all := b.runs(Period{From: b.Slices[0].monthStart(0), To: time.Unix(schemas.LatestTime, 0)})
	nonzero := JoinEach(storedMeasures(b.Measured), func(m columns.Measure) string {
		return fmt.Sprintf("if(max(r.start_time != 0 AND (%s) != 0), '%s', '')", knownRate(m), m.Name)
	})
	byNotes := all.Where(all.frame.chosen).Select(Selection{
		During: Stored,
		Columns: []string{
			"r.cluster AS cluster", "@month AS month", "r.note_bits AS bits", "count() AS n",
			"ifNull(sum(@gpu_hours), 0) AS hours", "min(r.submit_time) AS submitted", "max(r.proven_until) AS proven",
			"max(@member_time) AS started", "max(r.reach > r.proven_until) AS grows",
			"max(r.gpu_parts != '') AS mixes", "[" + nonzero + "] AS adds",
		},
		GroupBy: []string{"cluster", "month", "bits"},
	})
	return all.frame.Query(Clauses{From: byNotes.Nested(), GroupBy: []string{"cluster", "month"}, Columns: []string{
		"cluster", "month", "sum(n) AS runs", "toUInt32(min(submitted)) AS since",
		// A run of no length still counts in the second in which it lies.
		"toUInt32(greatest(max(proven), max(started) + 1)) AS until", "toUInt32(max(started)) AS last_start",
		"toBool(max(grows)) AS open", "toBool(max(mixes)) AS mixed",
		"arrayFilter(name -> name != '', groupUniqArrayArray(adds)) AS nonzero",
		"toJSONString(groupArray(CAST((bits, toUInt32(n), hours) AS " +
			"Tuple(Notes UInt32, Runs UInt32, GPUHours Float64)))) AS noted",
	}})
}

// Inserts returns the statements that write the slices' rollups, in the order in which they must run.
func (b RollupBuild) Inserts() (inserts []Query) {
	b.Slices = slices.DeleteFunc(slices.Clone(b.Slices), func(s Slice) bool { return !s.hasRollups() || !s.hasRun() })
	if len(b.Slices) == 0 {
		return nil
	}
	for _, u := range slices.Backward(rollups) {
		inserts = append(inserts, b.insert(u))
	}
	return inserts
}

// sums selects a rollup's cells as Totals would, with the cells for periods. Each count also comes as started_NAME.
func (b RollupBuild) sums(u *rollup) (*summary, Clauses) {
	p := u.period(b.Slices[0].monthStart(0).Unix(), b.Zone)
	last := slices.MaxFunc(b.Slices, func(a, b Slice) int { return cmp.Compare(a.Until, b.Until) })
	p.To = time.Unix(int64(last.Until), 0)
	s := &summary{runs: b.runs(p), by: append([]string{"cluster", "month"}, u.by...), cut: true, singlePeriods: true}
	s.measures = slices.DeleteFunc(storedMeasures(b.Measured), func(m columns.Measure) bool {
		return !adds(b.Slices, m)
	})

	var sums Clauses
	started := func(m columns.Measure) string {
		counts, _ := rate(m)
		return "countIf(" + counts + " AND piece = 0)"
	}
	if u.parent == nil {
		sums = s.sum(Running, "")
	} else {
		s.runs = s.runs.define("month", "r.month")
		sums = s.sumCells(u.parent, b.Slices, grouping{by: s.by})
		started = func(m columns.Measure) string { return "sum(r.cell_started_" + m.Name + ")" }
	}
	for _, m := range s.measures {
		if m.Kind == columns.Runs {
			sums.Columns = append(sums.Columns, started(m)+" AS started_"+m.Name)
		}
	}
	return s, sums
}

// insert gathers the cells of each slice into one row.
func (b RollupBuild) insert(u *rollup) Query {
	s, sums := b.sums(u)
	ofSlice := func(value func(Slice) uint32) string {
		return fmt.Sprintf("transform(concat(toString(by_month), by_cluster), [%s], [%s], toUInt32(0))",
			JoinEach(b.Slices, func(s Slice) string { return Quote(fmt.Sprintf("%d%s", s.Month, s.Cluster)) }),
			JoinEach(b.Slices, func(s Slice) string { return fmt.Sprint(value(s)) }))
	}
	var names []string
	rows := Clauses{From: sums.Nested(), GroupBy: []string{"by_month", "by_cluster"}}
	put := func(name, sql string) { names, rows.Columns = append(names, name), append(rows.Columns, sql) }
	put("rollup", Quote(u.name()))
	put("month", "by_month")
	put("cluster", "by_cluster")
	put("version", fmt.Sprint(b.Version))
	put("stamp", ofSlice(Slice.stamp))
	put("since", ofSlice(func(s Slice) uint32 { return s.Since })+" AS first")
	// The first cell starts with the slice, so that a boundary before that cannot cut it.
	put("cell", "arrayMap(start -> greatest(start, first), groupArray(toUInt32("+
		s.runs.frame.slices.start("first_period")+")))")
	for _, name := range u.by {
		// Outside a tuple, groupArray would skip NULL.
		put("by_"+name, "groupArray(tuple(by_"+name+")).1")
	}
	for _, m := range s.measures {
		for _, name := range arraysOf(m) {
			put(name, "groupArray("+name+")")
		}
	}
	q := s.runs.frame.Query(rows)
	q.SQL = "INSERT INTO rollups (" + strings.Join(names, ", ") + ")\n" + q.SQL
	return q
}
