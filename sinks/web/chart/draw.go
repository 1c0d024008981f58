package chart

import (
	"html/template"
	"math"
	"slices"
	"strings"

	"github.com/go-analyze/charts/chartdraw"
)

// The drawing's own units. The browser stretches it over the plot.
const (
	periodWidth = 20
	barWidth    = 16
	height      = 1000
)

// bars leaves a gap between the library's bars.
type bars struct{ chartdraw.ContinuousSeries }

func (b bars) Render(r chartdraw.Renderer, box chartdraw.Box, x, y chartdraw.Range, _ chartdraw.Style) {
	chartdraw.Draw.HistogramSeries(r, box, x, y, b.Style, b, barWidth)
}

// draw returns the marks. Every style has a class, since the library would
// otherwise write style attributes, which the content security policy forbids.
func draw(periods int, ticks []float64, stacked, lines, levels []key) (template.HTML, error) {
	var series []chartdraw.Series
	for _, tick := range ticks {
		series = append(series, chartdraw.ContinuousSeries{
			Style: class("grid"), XValues: []float64{0, float64(periods)}, YValues: []float64{tick, tick},
		})
	}
	series = append(series, stacks(stacked, periods)...)
	for _, k := range levels {
		series = append(series, strokes(k, 0, 1)...)
	}
	for _, k := range lines {
		series = append(series, strokes(k, 0.5)...)
	}
	plot := chartdraw.Chart{
		Width: periods * periodWidth, Height: height, Series: series,
		Background: chartdraw.Style{ClassName: "blank", Padding: chartdraw.BoxZero}, Canvas: class("blank"),
		XAxis: chartdraw.HideXAxis(), YAxis: chartdraw.HideYAxis(), YAxisSecondary: chartdraw.HideYAxis(),
	}
	var svg strings.Builder
	err := plot.Render(chartdraw.SVG, &svg)
	const stretched = `<svg preserveAspectRatio="none" aria-hidden="true" `
	return template.HTML(strings.Replace(svg.String(), "<svg ", stretched, 1)), err
}

func class(name string) chartdraw.Style { return chartdraw.Style{ClassName: name} }

// stacks draws each series from the axis to the top of its part, the tallest first.
func stacks(stacked []key, periods int) []chartdraw.Series {
	var series []chartdraw.Series
	tops := make([]float64, periods)
	for _, k := range stacked {
		part := bars{chartdraw.ContinuousSeries{Style: class(k.Class)}}
		for i, v := range k.Values {
			if v > 0 {
				tops[i] += v
				part.XValues, part.YValues = append(part.XValues, float64(i)+0.5), append(part.YValues, tops[i])
			}
		}
		series = append(series, part)
	}
	slices.Reverse(series)
	return series
}

// strokes draws a line for each stretch without a gap, through the given
// fractions of each period.
func strokes(k key, fractions ...float64) []chartdraw.Series {
	var series []chartdraw.Series
	line := chartdraw.ContinuousSeries{Style: class(k.Class)}
	for i, v := range append(slices.Clone(k.Values), math.NaN()) {
		if !math.IsNaN(v) {
			for _, fraction := range fractions {
				line.XValues, line.YValues = append(line.XValues, float64(i)+fraction), append(line.YValues, v)
			}
			continue
		}
		if line.Len() == 1 { // a lone point would not show
			line.XValues, line.YValues = []float64{float64(i) - 0.9, float64(i) - 0.1}, slices.Repeat(line.YValues, 2)
		}
		if line.Len() > 0 {
			series = append(series, line)
		}
		line.XValues, line.YValues = nil, nil
	}
	return series
}
