package query

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/columns"
)

// rollup is a slice's runs, summed by some dimensions over each cell of time. The cluster is always a dimension.
type rollup struct {
	during Activity
	cell   Every
	by     []string
}

// rollups are in order of size. Each costs every import a pass over its runs, so there are few.
var rollups = []rollup{
	{Running, Hour, []string{"gpu_model"}},
	{Running, Month, []string{"account", "user", "state"}},
	{Running, Day, []string{"account", "gpu_model"}},
	{Queued, Hour, []string{"gpu_model"}},
}

// rolledUp names the measures that rollups hold, besides those that say what they leave out. A mean is served by the
// hours that have its rate. A question with any other measure is answered from the runs.
var rolledUp = []string{
	"jobs", "cpu_hours", "gpu_hours", "rgu_hours", "billed_gpu_hours", "billed_rgu_hours", "billing_hours",
	"uncounted_job_hours", "uncounted_cpu_job_hours", "running_jobs", "cost", "unpriced_job_hours",
	"queued_jobs", "queued_cpus", "queued_gpus", "queued_rgu",
}

// rolledUpIfMeasured join them once the ledger has measurements.
var rolledUpIfMeasured = columns.Bundles["waste"]

// presence names, for each activity, a measure to which every run of it adds.
var presence = map[Activity]string{Running: "jobs", Queued: "queued_jobs"}

func (u rollup) name() string {
	return fmt.Sprintf("%s by %s", presence[u.during], strings.Join(append([]string{string(u.cell)}, u.by...), ","))
}

// period returns the time from an instant on, divided into the rollup's cells.
func (u rollup) period(from int64, zone *time.Location) Period {
	if u.cell == Hour {
		// Some zones move by half an hour, and hours must lie on one grid whenever they are counted from.
		_, offset := time.Date(2025, time.January, 1, 0, 0, 0, 0, zone).Zone()
		zone = time.FixedZone("UTC", offset%3600)
	}
	return Period{From: time.Unix(from, 0).In(zone), Every: u.cell}
}

// storedMeasures returns what rollups hold. Each stands by itself, and a mean is kept as its hours.
func storedMeasures(measured bool) []columns.Measure {
	var all summary
	for _, name := range rolledUp {
		all.add(name, nil)
	}
	for _, name := range rolledUpIfMeasured {
		if measured {
			all.add(name, nil)
		}
	}
	for i, m := range all.measures {
		all.measures[i].LeftOut, all.measures[i].Kind = nil, storedKind(m)
	}
	return slices.DeleteFunc(all.measures, func(m columns.Measure) bool { return m.Kind == columns.Derived })
}

func storedKind(m columns.Measure) columns.Kind {
	if m.Kind == columns.Mean {
		return columns.OverTime
	}
	return m.Kind
}

// RollupColumns returns the definitions of the columns that the declarations add to the table of rollups.
// A count has two: the runs that were there in the cell, and those of them that started in it.
func RollupColumns() (definitions []string) {
	for _, dimension := range columns.Dimensions {
		if slices.ContainsFunc(rollups, func(u rollup) bool { return slices.Contains(u.by, dimension.Name) }) {
			text := "String"
			if dimension.SQL != "" {
				text = "Nullable(String)"
			}
			definitions = append(definitions, "by_"+dimension.Name+" Array(LowCardinality("+text+"))")
		}
	}
	for _, m := range storedMeasures(true) {
		if m.Kind == columns.Runs {
			definitions = append(definitions, "sum_"+m.Name+" Array(UInt32)", "started_"+m.Name+" Array(UInt32)")
		} else {
			definitions = append(definitions, "sum_"+m.Name+" Array(Float64)")
		}
	}
	return definitions
}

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

// runs returns the runs of some slices, in a frame that holds a period.
func (b RollupBuild) runs(in []Slice, p Period) Runs {
	f := NewFrame(time.UTC)
	f.SetPeriod(p)
	f.divided, f.chosen = true, InSlices("r.cluster", MonthOfRun, KeysOf(in))
	return f.Runs(Viewer{Everything: true}, Filters{}).define("month", MonthOfRun)
}

// Survey selects, for each slice that has runs, its key and what a Survey says of them.
func (b RollupBuild) Survey() Query {
	all := b.runs(b.Slices, Period{From: b.Slices[0].monthStart(0), To: time.Unix(schemas.LatestTime, 0)})
	// The time in the queue has columns of its own, which would take a second pass. So its measures count as nonzero
	// wherever a run waited.
	var nonzero []string
	for _, m := range storedMeasures(b.Measured) {
		adds := "r.start_time != 0 AND (" + knownRate(m) + ") != 0"
		if m.Queued {
			adds = "@queued_time < if(r.start_time = 0, @until, r.start_time)"
		}
		nonzero = append(nonzero, fmt.Sprintf("if(max(%s), '%s', '')", adds, m.Name))
	}
	return all.frame.Query(all.Where(all.frame.chosen).Select(Selection{
		During: Stored,
		Columns: []string{
			"CAST(r.cluster AS String) AS cluster", "@month AS month", "count() AS runs",
			"toUInt32(min(r.submit_time)) AS since",
			// A run of no length still counts in the second in which it lies.
			"toUInt32(greatest(max(r.proven_until), max(@member_time) + 1)) AS until",
			"toUInt32(max(@member_time)) AS last_start",
			"toBool(max(r.reach > r.proven_until)) AS open", "toBool(max(r.gpu_parts != '')) AS mixed",
			"arrayFilter(name -> name != '', [" + strings.Join(nonzero, ",\n\t") + "]) AS nonzero",
		},
		GroupBy: []string{"r.cluster", "month"},
	}))
}

// Inserts returns the statements that write the slices' rollups.
func (b RollupBuild) Inserts() (inserts []Query) {
	for _, u := range rollups {
		summed := slices.DeleteFunc(slices.Clone(b.Slices), func(s Slice) bool {
			return !s.hasRollups() || !s.has(u.during)
		})
		if len(summed) > 0 {
			inserts = append(inserts, b.insert(u, summed))
		}
	}
	return inserts
}

// insert sums runs as Totals does, with the cells for periods, and gathers each slice's sums into one row.
func (b RollupBuild) insert(u rollup, summed []Slice) Query {
	p := u.period(summed[0].monthStart(0).Unix(), b.Zone)
	p.To = time.Unix(int64(slices.MaxFunc(summed, func(a, b Slice) int {
		return int(a.Until) - int(b.Until)
	}).Until), 0)
	runs := b.runs(summed, p)
	s := &summary{runs: runs, by: append([]string{"cluster", "month"}, u.by...), cut: true}
	for _, m := range storedMeasures(b.Measured) {
		if s.sums(m, u.during) && adds(summed, m) {
			s.measures = append(s.measures, m)
		}
	}
	ofSlice := func(value func(Slice) uint32) string {
		return fmt.Sprintf("transform(concat(toString(by_month), by_cluster), [%s], [%s], toUInt32(0))",
			JoinEach(summed, func(s Slice) string { return Quote(fmt.Sprint(s.Month, s.Cluster)) }),
			JoinEach(summed, func(s Slice) string { return fmt.Sprint(value(s)) }))
	}
	sums := s.sum(u.during, "")
	cells := Clauses{Columns: []string{"slice", "by_cluster", "by_month"}, GroupBy: groupByAll}
	names := []string{"rollup", "month", "cluster", "version", "stamp", "since", "cell"}
	rows := Clauses{GroupBy: []string{"by_month", "by_cluster"}, Columns: []string{
		Quote(u.name()), "by_month", "by_cluster", fmt.Sprint(b.Version), ofSlice(Slice.stamp),
		ofSlice(func(s Slice) uint32 { return s.Since }) + " AS first",
		// The first cell starts with the slice, so that a boundary before that cannot cut it.
		"arrayMap(start -> greatest(start, first), groupArray(toUInt32(" + runs.frame.slices.start("slice") + ")))",
	}}
	gather := func(name, sum string) {
		cells.Columns = append(cells.Columns, sum+" AS cell_"+name)
		names, rows.Columns = append(names, name), append(rows.Columns, "groupArray(cell_"+name+")")
	}
	for _, dimension := range u.by {
		name := "by_" + dimension
		cells.Columns = append(cells.Columns, name)
		// Outside a tuple, groupArray would skip NULL.
		names, rows.Columns = append(names, name), append(rows.Columns, "groupArray(tuple("+name+")).1")
	}
	for _, m := range s.measures {
		if m.Kind != columns.Runs {
			gather("sum_"+m.Name, "sum(sum_"+m.Name+" / span_seconds * slice_seconds)")
			continue
		}
		sums.Columns = append(sums.Columns, fmt.Sprintf("countIf(rate_%s AND piece = 0) AS started_%[1]s", m.Name))
		gather("sum_"+m.Name, "toUInt32(sum(sum_"+m.Name+"))")
		gather("started_"+m.Name, "toUInt32(sum(started_"+m.Name+"))")
	}
	spread := s.spread(sums.Nested(), "")
	spread.Columns = append(spread.Columns, "slice")
	cells.From = spread.Nested()
	rows.From = cells.Nested()
	q := runs.frame.Query(rows)
	q.SQL = "INSERT INTO rollups (" + strings.Join(names, ", ") + ")\n" + q.SQL
	return q
}

// adds reports whether a run of some slice adds to a stored measure.
func adds(in []Slice, m columns.Measure) bool {
	return slices.ContainsFunc(in, func(s Slice) bool { return slices.Contains(s.Nonzero, m.Name) })
}
