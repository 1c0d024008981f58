package chart

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func render(t *testing.T, c Chart) string {
	c.Format = func(x float64) string { return fmt.Sprint(x) }
	drawn, err := c.HTML()
	require.NoError(t, err)
	return string(drawn)
}

func TestBarsStackToScale(t *testing.T) {
	drawn := render(t, Chart{
		Periods: make([]Period, 2), Bars: []Series{{Values: []float64{20, math.NaN()}}, {Values: []float64{30, 100}}},
	})
	var bars []string
	bar := regexp.MustCompile(`d="M (\d+) 1000\n[^\n]*\nL \d+ (\d+)[^"]*" class="bar (c\d)`)
	for _, path := range bar.FindAllStringSubmatch(drawn, -1) {
		top, err := strconv.Atoi(path[2])
		require.NoError(t, err)
		bars = append(bars, fmt.Sprintf("%s at %s up to %d", path[3], path[1], (height-top)/10))
	}
	assert.Equal(t, []string{"c1 at 2 up to 50", "c1 at 22 up to 100", "c0 at 2 up to 20"}, bars)
	assert.Contains(t, drawn, "<span>Total</span> <b>50</b>")
}

func TestLinesBreakAtGaps(t *testing.T) {
	drawn := render(t, Chart{Periods: make([]Period, 4), Lines: []Series{{Values: []float64{1, 2, math.NaN(), 3}}}})
	assert.Len(t, regexp.MustCompile(`<path [^>]*class="line`).FindAllString(drawn, -1), 2)
	assert.NotContains(t, drawn, "NaN")
}

func TestNamesStayTextAndNothingIsStyledInline(t *testing.T) {
	const name = `"></svg><script>`
	series := []Series{{Name: name, Link: "javascript:run()", Values: []float64{1}}}
	drawn := render(t, Chart{
		Unit: name, Periods: []Period{{Label: name, Tick: name, Link: name, Note: name}},
		Bars: series, Lines: series, Levels: series,
	})
	for _, unwanted := range []string{"<script", "style=", "<style", "javascript:"} {
		assert.NotContains(t, drawn, unwanted)
	}
}

func TestTicksAreFewAndReachTheTop(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		highest := math.Pow(10, rapid.Float64Range(-9, 13).Draw(t, "exponent"))
		ticks := ticksUpTo(highest)
		assert.GreaterOrEqual(t, ticks[len(ticks)-1], highest)
		assert.Less(t, ticks[len(ticks)-2], highest)
		assert.InDelta(t, 5, len(ticks), 1)
	})
	assert.Equal(t, []float64{0, 2500, 5000, 7500, 10000, 12500}, ticksUpTo(12001))
	assert.Equal(t, "12.5k", short(12500))
}

func TestAnUnknownPeriodHasNoTotal(t *testing.T) {
	bars := []Series{{Values: []float64{math.NaN(), math.NaN()}}, {Values: []float64{math.NaN(), math.NaN()}}}
	drawn := render(t, Chart{Periods: []Period{{Unknown: true}, {}}, Bars: bars})
	assert.Len(t, regexp.MustCompile(`<a class="[^"]* unknown"`).FindAllString(drawn, -1), 1)
	assert.Len(t, regexp.MustCompile(`Total</span> <b>0<`).FindAllString(drawn, -1), 1, "the other period was idle")
}
