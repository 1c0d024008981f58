// Package chart draws figures over time: as HTML for pages and statements, and as an image for a slide.
package chart

import (
	"cmp"
	"math"
	"slices"
	"strconv"
)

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
	// Remark shows on hover, below the values.
	Remark string
	// Note is a warning. It marks the period, and shows on hover.
	Note string
	// Unknown shades the period, to show that an empty one was not idle.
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
	// ID is for the caller, and is not shown.
	ID     string
	Values []float64
	// Muted draws it in grey, as for a remainder.
	Muted bool
	// hue counts from 1 among the colours of series. At 0, the series' place decides.
	hue int
}

// shape is how a series is drawn, and the class that styles it so.
type shape string

const (
	barShape   shape = "bar"
	lineShape  shape = "line"
	levelShape shape = "level"
	gridShape  shape = "grid"
)

// styled is a series with its shape and colour.
type styled struct {
	Series
	shape  shape
	colour colour
}

// Class returns the classes of the series' marks.
func (s styled) Class() string { return string(s.shape) + " " + s.colour.class }

// styledSeries returns the bars, the lines and the levels, in that order.
func (c Chart) styledSeries() (all []styled) {
	for i, s := range slices.Concat(c.Bars, c.Lines) {
		next := styled{s, barShape, seriesColours[(cmp.Or(s.hue, i+1)-1)%Colours]}
		if i >= len(c.Bars) {
			next.shape = lineShape
		}
		if s.Muted {
			next.colour = mutedColour
		}
		all = append(all, next)
	}
	for i, s := range c.Levels {
		all = append(all, styled{s, levelShape, levelColours[i%len(levelColours)]})
	}
	return all
}

func (c Chart) stackHeight(period int) (sum float64) {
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
		highest = max(highest, c.stackHeight(i))
		for _, s := range others {
			if s.Values[i] > highest {
				highest = s.Values[i]
			}
		}
	}
	return highest
}

func (c Chart) anyUnknown() bool {
	return slices.ContainsFunc(c.Periods, func(p Period) bool { return p.Unknown })
}

// mostTicks is how many periods are named on the axis.
const mostTicks = 8

// tickNumber says whether a period is named on the axis, and if so how many are before it.
func (c Chart) tickNumber(period int) (n int, named bool) {
	every := (len(c.Periods) + mostTicks - 1) / mostTicks
	return period / every, period%every == every/2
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
	suffixes := []string{"", "k", "M", "G", "T"}
	for ; x >= 1000 && len(suffixes) > 1; x /= 1000 {
		suffixes = suffixes[1:]
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 4, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64) + suffixes[0]
}
