package query

import (
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/schemas/columns"
)

// rollup is the time that a slice's runs ran, summed by some dimensions over each cell of time.
// The cluster is always a dimension.
type rollup struct {
	cell Every
	by   []string
	// parent, if set, is a finer rollup from which this one is summed. Any other is summed from the runs.
	parent *rollup
}

var (
	hourlyByModel  = &rollup{Hour, []string{"gpu_model"}, nil}
	dailyByAccount = &rollup{Day, []string{"account", "gpu_model"}, nil}
	monthlyByUser  = &rollup{Month, []string{"account", "user", "state"}, nil}
)

// rollups are in order of size, so each comes before its parent.
var rollups = []*rollup{
	{Month, []string{"state"}, monthlyByUser},
	{Day, []string{"gpu_model"}, dailyByAccount},
	{Month, []string{"account"}, monthlyByUser},
	{Month, []string{"user"}, monthlyByUser},
	hourlyByModel, monthlyByUser, dailyByAccount,
}

// rolledUp names the measures that rollups hold, besides those that say what they leave out. A mean is served by the
// hours that have its rate. A question with any other measure is answered from the runs.
var rolledUp = []string{
	"jobs", "cpu_hours", "gpu_hours", "rgu_hours", "billed_gpu_hours", "billed_rgu_hours", "billing_hours",
	"uncounted_job_hours", "uncounted_cpu_job_hours", "running_jobs",
}

// rolledUpIfPriced are held for the slices in which some run has a cost. In any other, those that say what the cost
// leaves out would repeat the rest, and make each build half again as long.
var rolledUpIfPriced = []string{"cost", "unpriced_jobs", "unpriced_gpu_hours", "unpriced_job_hours"}

// rolledUpIfMeasured join them once the ledger has measurements.
var rolledUpIfMeasured = append([]string{"measured_rgu_hours"}, columns.Bundles["waste"]...)

func (u *rollup) name() string { return string(u.cell) + " by " + strings.Join(u.by, ", ") }

// period returns the time from an instant on, divided into the rollup's cells.
func (u *rollup) period(from int64, zone *time.Location) Period {
	if u.cell == Hour {
		// Some zones move by half an hour, and hours must lie on one grid whenever they are counted from.
		_, offset := time.Date(2025, time.January, 1, 0, 0, 0, 0, zone).Zone()
		zone = time.FixedZone("UTC", offset%3600)
	}
	return Period{From: time.Unix(from, 0).In(zone), Every: u.cell}
}

// storedMeasures returns what rollups hold. Each stands by itself, and a mean is kept as its hours.
func storedMeasures(measured bool) []columns.Measure {
	if measured {
		return slices.Clone(storedIfMeasured)
	}
	return slices.Clone(stored)
}

var stored, storedIfMeasured = standAlone(rolledUp, rolledUpIfPriced),
	standAlone(rolledUp, rolledUpIfPriced, rolledUpIfMeasured)

func standAlone(names ...[]string) []columns.Measure {
	var all summary
	for _, name := range slices.Concat(names...) {
		all.add(name, nil)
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

// arraysOf names the columns that hold a measure. A count has two: the runs that were there in the cell, and those of
// them that started in it.
func arraysOf(m columns.Measure) []string {
	if m.Kind == columns.Runs {
		return []string{"sum_" + m.Name, "started_" + m.Name}
	}
	return []string{"sum_" + m.Name}
}

// RollupColumns returns the definitions of the columns that the declarations add to the table of rollups.
func RollupColumns() (definitions []string) {
	for _, dimension := range columns.Dimensions {
		if slices.ContainsFunc(rollups, func(u *rollup) bool { return slices.Contains(u.by, dimension.Name) }) {
			text := "String"
			if dimension.SQL != "" {
				text = "Nullable(String)"
			}
			definitions = append(definitions, "by_"+dimension.Name+" Array(LowCardinality("+text+"))")
		}
	}
	for _, m := range storedMeasures(true) {
		number := "Float64"
		if m.Kind == columns.Runs {
			number = "UInt32"
		}
		for _, name := range arraysOf(m) {
			definitions = append(definitions, name+" Array("+number+") CODEC(ZSTD(1))")
		}
	}
	return definitions
}

// holds reports whether the slice's rollups have the sums of a stored measure.
func (s Survey) holds(m columns.Measure) bool {
	return slices.Contains(s.Nonzero, "cost") || !slices.Contains(rolledUpIfPriced, m.Name)
}

// adds reports whether the rollups of some slice have more than zeros for a stored measure.
func adds(in []Slice, m columns.Measure) bool {
	return slices.ContainsFunc(in, func(s Slice) bool { return slices.Contains(s.Nonzero, m.Name) && s.holds(m) })
}
