package chart

import (
	_ "embed"
	"html/template"
	"slices"
	"strings"

	"github.com/go-analyze/charts/chartdraw"
)

// On a page, the marks are SVG that has classes and no text. Labels, the legend, values on hover and links are HTML
// around it, so they keep their size on a phone, and the style sheet decides the colours.

var (
	//go:embed chart.css
	style string
	// CSS styles the charts. It takes the page's colours from its variables.
	CSS = coloursCSS() + style

	//go:embed chart.html
	markup string
	layout = template.Must(template.New("chart").Parse(markup))
)

// The units of the marks' SVG. The browser stretches it over the plot.
const (
	periodWidth = 20
	height      = 1000
)

type reading struct{ Class, Name, Value string }

// column is the strip of the plot above one period.
type column struct {
	Period
	Class    string
	Readings []reading
}

// Spoken returns all that the column shows on hover, for a screen reader.
func (c column) Spoken() string {
	parts := []string{c.Label}
	for _, r := range c.Readings {
		parts = append(parts, r.Name+": "+r.Value)
	}
	parts = slices.DeleteFunc(append(parts, c.Remark, c.Note), func(part string) bool { return part == "" })
	return strings.Join(parts, ". ")
}

// HTML returns the chart as a figure.
func (c Chart) HTML() (template.HTML, error) {
	ticks := ticksUpTo(c.highest())
	marks, err := c.marksSVG(ticks)
	if err != nil {
		return "", err
	}
	var labels []string
	for _, tick := range slices.Backward(ticks) {
		labels = append(labels, short(tick))
	}
	var out strings.Builder
	err = layout.Execute(&out, struct {
		Unit       string
		Series     []styled
		Ticks      []string
		Marks      template.HTML
		Columns    []column
		AnyUnknown bool
	}{c.Unit, c.styledSeries(), labels, marks, c.columns(), c.anyUnknown()})
	return template.HTML(out.String()), err
}

// marksSVG gives every style a class. The library would otherwise write style attributes, which the content security
// policy forbids.
func (c Chart) marksSVG(ticks []float64) (template.HTML, error) {
	plot := c.plot(ticks, periodWidth, func(s styled) chartdraw.Style { return chartdraw.Style{ClassName: s.Class()} })
	plot.Width, plot.Height = len(c.Periods)*periodWidth, height
	plot.Background = chartdraw.Style{ClassName: "blank", Padding: chartdraw.BoxZero}
	plot.Canvas = chartdraw.Style{ClassName: "blank"}
	var svg strings.Builder
	err := plot.Render(chartdraw.SVG, &svg)
	const stretched = `<svg preserveAspectRatio="none" aria-hidden="true" `
	return template.HTML(strings.Replace(svg.String(), "<svg ", stretched, 1)), err
}

func (c Chart) columns() []column {
	all, columns := c.styledSeries(), make([]column, len(c.Periods))
	for i, period := range c.Periods {
		column := column{Period: period, Class: "early"}
		if 2*i >= len(c.Periods) {
			column.Class = "late"
		}
		if n, named := c.tickNumber(i); !named {
			column.Tick = ""
		} else if n%2 == 1 && len(c.Periods) > mostTicks/2 {
			column.Class += " minor"
		}
		for n, s := range all {
			// A stack lists only the parts that it has, and then their total.
			if v := s.Values[i]; v > 0 || v == 0 && (s.shape != barShape || len(c.Bars) == 1) {
				column.Readings = append(column.Readings, reading{s.Class(), s.Name, c.Format(v)})
			}
			if n > 0 && n == len(c.Bars)-1 && (!period.Unknown || c.stackHeight(i) > 0) {
				column.Readings = append(column.Readings, reading{"total", "Total", c.Format(c.stackHeight(i))})
			}
		}
		columns[i] = column
	}
	return columns
}
