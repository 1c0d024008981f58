package view

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/sluice-hpc/sluice/sinks/web/chart"
)

// Timeline is the horizontal axis of charts.
type Timeline struct {
	// Periods are the rows of report.Periods.
	Periods Data
	Every   string
}

var periodLayouts = map[string]struct{ label, tick string }{
	"hour":  {"Mon 2 Jan 2006, 15:04 -07:00", "Mon 15:04"},
	"day":   {"Mon 2 Jan 2006", "2 Jan"},
	"week":  {"Week of 2 Jan 2006", "2 Jan"},
	"month": {"January 2006", "Jan 2006"},
	"year":  {"2006", "2006"},
}

// TimelineOf has a period for each time in a column.
func TimelineOf(data Data, column, every string) Timeline {
	t := Timeline{Every: every}
	for _, same := range data.Split(column) {
		t.Periods.Rows = append(t.Periods.Rows, Row{"period": same.Rows[0][column]})
	}
	slices.SortFunc(t.Periods.Rows, func(a, b Row) int { return a.Time("period").Compare(b.Time("period")) })
	return t
}

// Chart returns a chart of these periods, with no series yet.
func (t Timeline) Chart(unit string) chart.Chart {
	c := chart.Chart{Unit: unit, Format: Number}
	for _, row := range t.Periods.Rows {
		start, layout := row.Time("period"), periodLayouts[t.Every]
		c.Periods = append(c.Periods, chart.Period{Label: start.Format(layout.label), Tick: start.Format(layout.tick)})
	}
	return c
}

// Series sums a column for each period. It is NaN where nothing is known.
func (t Timeline) Series(name string, data Data, column string) chart.Series {
	sums := map[string]float64{}
	for _, row := range data.Rows {
		if x, ok := row[column].Float(); ok {
			sums[row["period"].Text] += x
		}
	}
	series := chart.Series{Name: name}
	for _, period := range t.Periods.Rows {
		sum, found := sums[period["period"].Text]
		if !found {
			sum = math.NaN()
		}
		series.Values = append(series.Values, sum)
	}
	return series
}

// Stack gives a series for each value of a dimension, the largest first. Past
// the chart's colours, the smallest are summed into one.
func (t Timeline) Stack(data Data, dimension, column string) []chart.Series {
	parts, sizes := map[string]Data{}, map[string]float64{}
	for _, part := range data.Split(dimension) {
		if name, size := part.Rows[0].Filter(dimension), part.Sum(column); size > 0 {
			parts[name], sizes[name] = part, size
		}
	}
	names := slices.SortedFunc(maps.Keys(parts), func(a, b string) int {
		return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b))
	})
	var stack []chart.Series
	var rest Data
	for i, name := range names {
		if i < chart.Colours {
			stack = append(stack, t.Series(name, parts[name], column))
		} else {
			rest.Rows = append(rest.Rows, parts[name].Rows...)
		}
	}
	if rest.Rows != nil {
		others := t.Series("Others", rest, column)
		others.Muted = true
		stack = append(stack, others)
	}
	return stack
}

// Gap is a column that says what a total leaves out, and how to put it.
type Gap struct{ Column, Words string }

// Gaps are all such columns.
var Gaps = []Gap{
	{"unknown_gpu_hours", "GPU-hours of unknown RGU"},
	{"unknown_billed_gpu_hours", "GPU-hours of unknown billing"},
	{"uncounted_jobs", "jobs with an unknown number of GPUs"},
}

// meanGaps are the same for the reports of what is in use.
var meanGaps = []Gap{
	{"mean_unknown_gpus", "GPUs of unknown RGU from any figure in RGUs"},
	{"mean_uncounted_jobs", "running jobs with an unknown number of GPUs"},
	{"uncounted_job_hours", "hours of jobs whose size is unknown"},
}

// NoteGaps marks the periods of a chart in which the data leave something out.
func (t Timeline) NoteGaps(c chart.Chart, data Data) {
	for _, gap := range slices.Concat(Gaps, meanGaps) {
		for i, x := range t.Series("", data, gap.Column).Values {
			if note := &c.Periods[i].Note; x > 0 && *note == "" {
				*note = "Leaves out " + Number(x) + " " + gap.Words
			} else if x > 0 {
				*note += ", and " + Number(x) + " " + gap.Words
			}
		}
	}
}
