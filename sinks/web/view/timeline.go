package view

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/chart"
)

// Timeline is the horizontal axis of charts.
type Timeline struct {
	// Periods are the rows of report.Periods.
	Periods Data
	Every   string
	// Coverage is that of the question that gave the periods.
	Coverage query.Coverage
}

var periodLayouts = map[string]struct{ label, tick string }{
	"hour":    {"Mon 2 Jan 2006, 15:04 -07:00", "Mon 15:04"},
	"day":     {"Mon 2 Jan 2006", "2 Jan"},
	"week":    {"Week of 2 Jan 2006", "2 Jan"},
	"month":   {"January 2006", "Jan 2006"},
	"quarter": {"Quarter from January 2006", "Jan 2006"},
	"year":    {"2006", "2006"},
}

// Chart returns a chart of these periods, with no series yet. It marks those that the ledger does not wholly cover.
func (t Timeline) Chart(unit string) chart.Chart {
	c := chart.Chart{Unit: unit, Format: table.Figure}
	for _, row := range t.Periods.Rows {
		start, layout := row.Time("period"), periodLayouts[t.Every]
		c.Periods = append(c.Periods, chart.Period{
			Label: start.Format(layout.label), Tick: start.Format(layout.tick),
			Note: t.describeCoverage(row), Unknown: isUncovered(row),
		})
	}
	return c
}

// isUncovered reports whether the ledger covers none of a period. A report that is given no end stops one second
// after the last covered instant. That second can be a period of its own, and is not marked.
func isUncovered(period Row) bool {
	return period.Number("covered_seconds") == 0 && period.Time("until").Sub(period.Time("since")) > time.Second
}

// nearlyAll is the share of a time from which it passes for wholly covered.
const nearlyAll = 0.99

// describeCoverage says how far the ledger falls short of covering a period, if it does so noticeably.
func (t Timeline) describeCoverage(period Row) string {
	since, until := period.Time("since"), period.Time("until")
	seconds := until.Sub(since).Seconds()
	switch share := period.Number("covered_seconds") / seconds; {
	case isUncovered(period):
		return "The ledger does not cover this time"
	case seconds <= 1:
		return ""
	case share < nearlyAll:
		return "The ledger covers " + table.Percent(share) + " of this time"
	}
	var lacking []string
	for _, span := range t.Coverage {
		if t.Coverage.Of(span.Cluster).Within(since, until).Duration().Seconds() < nearlyAll*seconds {
			lacking = append(lacking, span.Cluster)
		}
	}
	if lacking == nil {
		return ""
	}
	return "The ledger does not cover all of this time on " + strings.Join(slices.Compact(lacking), ", ")
}

// ZeroIfIdle is Series for a report that has no row where nothing happened. Covered periods without a row are 0.
func (t Timeline) ZeroIfIdle(name string, data Data, column string) chart.Series {
	hasRow := map[string]bool{}
	for _, row := range data.Rows {
		hasRow[row["period"].Text] = true
	}
	series := t.Series(name, data, column)
	for i, period := range t.Periods.Rows {
		if !hasRow[period["period"].Text] && period.Number("covered_seconds") > 0 {
			series.Values[i] = 0
		}
	}
	return series
}

// WhereCovered is Series for a figure that a report carries on through time that the ledger does not cover, as if
// that were idle. The series has a gap there.
func (t Timeline) WhereCovered(name string, data Data, column string) chart.Series {
	series := t.Series(name, data, column)
	for i, period := range t.Periods.Rows {
		if isUncovered(period) {
			series.Values[i] = math.NaN()
		}
	}
	return series
}

// WhereAllKnown is Series for a sum that would mislead if it lacked a row, such as the capacity of several clusters.
func (t Timeline) WhereAllKnown(name string, data Data, column string) chart.Series {
	series, unknown := t.Series(name, data, column), data.Where(column, "")
	for i, period := range t.Periods.Rows {
		if len(unknown.Where("period", period["period"].Text).Rows) > 0 {
			series.Values[i] = math.NaN()
		}
	}
	return series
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

// Stack gives a series for each value of a dimension, the largest first, with its filter's value as its ID.
// Past the chart's colours, the smallest are summed into one.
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
			series := t.Series(Name(dimension, name), parts[name], column)
			series.ID = name
			stack = append(stack, series)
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
