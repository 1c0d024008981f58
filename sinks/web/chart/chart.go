// Package chart draws figures over time, for pages and statements alike.
//
// The library draws the marks as SVG that has classes and no text. Labels, the
// legend, values on hover and links are HTML around it, so they keep their size
// on a phone, and the style sheet alone decides the colours.
package chart

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"math"
	"slices"
	"strings"
)

// CSS styles the charts. It takes the page's colours from its variables.
//
//go:embed chart.css
var CSS string

//go:embed chart.html
var markup string

var layout = template.Must(template.New("chart").Parse(markup))

// Colours is how many series can be told apart.
const Colours = 7

// Chart is series of values, none negative, over the same periods.
type Chart struct {
	// Unit says what the values count.
	Unit    string
	Periods []Period
	// Bars are stacked, the first at the bottom.
	Bars  []Series
	Lines []Series
	// Levels are dashed lines that hold through each period, such as a limit.
	Levels []Series
	// Format spells a value.
	Format func(float64) string
}

// Period is one step of the horizontal axis.
type Period struct {
	// Label names the period in full; Tick is short enough for the axis.
	Label, Tick string
	Link        string
	// Note marks the period, and shows on hover.
	Note string
	// Unknown hatches the period, to show that an empty one was not idle.
	Unknown bool
}

// AddNote adds a sentence, without its full stop, to the period's note.
func (p *Period) AddNote(sentence string) {
	if p.Note != "" {
		p.Note += ". "
	}
	p.Note += sentence
}

// Series has a value for each period. NaN is a gap.
type Series struct {
	Name, Link string
	Values     []float64
	// Muted draws it in grey, as for a remainder.
	Muted bool
}

// key is a series as the legend and the values on hover show it.
type key struct {
	Series
	Class string
}

type reading struct{ Class, Name, Value string }

type column struct {
	Period
	Class    string
	Readings []reading
}

// HTML returns the chart as a figure.
func (c Chart) HTML() (template.HTML, error) {
	bars, lines, levels := keys(c.Bars, "bar", 0), keys(c.Lines, "line", len(c.Bars)), keys(c.Levels, "level", 0)
	ticks := ticksUpTo(c.highest())
	marks, err := draw(len(c.Periods), ticks, bars, lines, levels)
	if err != nil {
		return "", err
	}
	var labels []string
	for _, tick := range slices.Backward(ticks) {
		labels = append(labels, short(tick))
	}
	all := slices.Concat(bars, lines, levels)
	anyUnknown := slices.ContainsFunc(c.Periods, func(p Period) bool { return p.Unknown })
	var out bytes.Buffer
	err = layout.Execute(&out, struct {
		Unit    string
		Keys    []key
		Ticks   []string
		Marks   template.HTML
		Columns []column
		// AnyUnknown adds the hatching to the legend.
		AnyUnknown bool
	}{c.Unit, all, labels, marks, c.columns(all), anyUnknown})
	return template.HTML(out.String()), err
}

func keys(series []Series, kind string, firstColour int) []key {
	keyed := make([]key, len(series))
	for i, s := range series {
		keyed[i] = key{s, fmt.Sprintf("%s c%d", kind, (firstColour+i)%Colours)}
		if s.Muted {
			keyed[i].Class = kind + " muted"
		}
	}
	return keyed
}

func (c Chart) stack(period int) (sum float64) {
	for _, s := range c.Bars {
		if v := s.Values[period]; v > 0 {
			sum += v
		}
	}
	return sum
}

func (c Chart) highest() (highest float64) {
	others := slices.Concat(c.Lines, c.Levels)
	for i := range c.Periods {
		highest = max(highest, c.stack(i))
		for _, s := range others {
			if s.Values[i] > highest {
				highest = s.Values[i]
			}
		}
	}
	return highest
}

func (c Chart) columns(all []key) []column {
	const mostTicks = 8
	every := (len(c.Periods) + mostTicks - 1) / mostTicks
	columns := make([]column, len(c.Periods))
	for i, period := range c.Periods {
		column := column{Period: period, Class: "early"}
		if 2*i >= len(c.Periods) {
			column.Class = "late"
		}
		if step := i - every/2; step%every != 0 {
			column.Tick = ""
		} else if step/every%2 == 1 && len(c.Periods) > mostTicks/2 {
			column.Class += " minor"
		}
		for n, k := range all {
			if v := k.Values[i]; v > 0 || v == 0 && (n >= len(c.Bars) || len(c.Bars) == 1) {
				column.Readings = append(column.Readings, reading{k.Class, k.Name, c.Format(v)})
			}
			if n > 0 && n == len(c.Bars)-1 && (!period.Unknown || c.stack(i) > 0) {
				column.Readings = append(column.Readings, reading{"total", "Total", c.Format(c.stack(i))})
			}
		}
		columns[i] = column
	}
	return columns
}

// ticksUpTo returns round, evenly spaced values from 0 to at least highest.
func ticksUpTo(highest float64) []float64 {
	const mostSteps = 5
	highest = cmp.Or(highest, 1)
	power := math.Pow(10, math.Floor(math.Log10(highest/mostSteps)))
	step := 10 * power
	for _, round := range []float64{5, 2.5, 2, 1} {
		if round*power*mostSteps >= highest {
			step = round * power
		}
	}
	ticks := []float64{0}
	for ticks[len(ticks)-1] < highest {
		ticks = append(ticks, step*float64(len(ticks)))
	}
	return ticks
}

// short spells a tick: 12500 is 12.5k.
func short(x float64) string {
	suffixes := strings.Split(",k,M,G,T", ",")
	for ; x >= 1000 && len(suffixes) > 1; x /= 1000 {
		suffixes = suffixes[1:]
	}
	return fmt.Sprintf("%.4g%s", x, suffixes[0])
}
