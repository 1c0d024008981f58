package chart

import (
	"math"
	"slices"

	"github.com/go-analyze/charts/chartdraw"
)

// bars draws values as bars of a width, in pixels.
type bars struct {
	chartdraw.ContinuousSeries
	width int
}

func (b bars) Render(r chartdraw.Renderer, box chartdraw.Box, x, y chartdraw.Range, _ chartdraw.Style) {
	chartdraw.Draw.HistogramSeries(r, box, x, y, b.Style, b, b.width)
}

// plot returns the grid and the marks, without axes or text. Each period is so many pixels wide.
func (c Chart) plot(ticks []float64, periodWidth int, styleOf func(styled) chartdraw.Style) chartdraw.Chart {
	var grid, stack, lines []chartdraw.Series
	for _, tick := range ticks {
		grid = append(grid, chartdraw.ContinuousSeries{
			Style:   styleOf(styled{shape: gridShape}),
			XValues: []float64{0, float64(len(c.Periods))}, YValues: []float64{tick, tick},
		})
	}
	tops := make([]float64, len(c.Periods))
	for _, s := range c.styledSeries() {
		switch s.shape {
		case barShape:
			part := bars{chartdraw.ContinuousSeries{Style: styleOf(s)}, max(periodWidth*4/5, 2)}
			for i, v := range s.Values {
				if v > 0 {
					tops[i] += v
					part.XValues, part.YValues = append(part.XValues, float64(i)+0.5), append(part.YValues, tops[i])
				}
			}
			stack = append(stack, part)
		case levelShape:
			lines = append(lines, strokes(s.Values, styleOf(s), 0, 1)...)
		default:
			lines = append(lines, strokes(s.Values, styleOf(s), 0.5)...)
		}
	}
	slices.Reverse(stack) // Each part is drawn from the axis up, so the tallest goes first.
	return chartdraw.Chart{
		Series: slices.Concat(grid, stack, lines),
		XAxis:  chartdraw.HideXAxis(), YAxis: chartdraw.HideYAxis(), YAxisSecondary: chartdraw.HideYAxis(),
	}
}

// strokes draws a line for each stretch without a gap, through the given fractions of each period.
func strokes(values []float64, style chartdraw.Style, fractions ...float64) []chartdraw.Series {
	var series []chartdraw.Series
	line := chartdraw.ContinuousSeries{Style: style}
	for i, v := range append(slices.Clone(values), math.NaN()) {
		if !math.IsNaN(v) {
			for _, fraction := range fractions {
				line.XValues, line.YValues = append(line.XValues, float64(i)+fraction), append(line.YValues, v)
			}
			continue
		}
		if line.Len() == 1 { // A lone point would not show.
			line.XValues, line.YValues = []float64{float64(i) - 0.9, float64(i) - 0.1}, slices.Repeat(line.YValues, 2)
		}
		if line.Len() > 0 {
			series = append(series, line)
		}
		line.XValues, line.YValues = nil, nil
	}
	return series
}
