package chart

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"image/color"
	"image/png"
	"math"
	"regexp"
	"strconv"
	"strings"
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

func TestANameKeepsItsColourInASecondChart(t *testing.T) {
	c := Chart{Bars: []Series{{Name: "V100"}, {Name: "L4"}, {Name: "H100"}, {Name: "Others", Muted: true}}}
	c.MatchColours([]Series{{Name: "H100"}, {Name: "A100"}, {Name: "V100"}})
	var colours []colour
	for _, s := range c.styledSeries() {
		colours = append(colours, s.colour)
	}
	assert.Equal(t, []colour{seriesColours[2], seriesColours[Colours-1], seriesColours[0], mutedColour}, colours)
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
	assert.Equal(t, "0.00002", short(2e-5))
}

func TestAnUnknownPeriodHasNoTotal(t *testing.T) {
	bars := []Series{{Values: []float64{math.NaN(), math.NaN()}}, {Values: []float64{math.NaN(), math.NaN()}}}
	drawn := render(t, Chart{Periods: []Period{{Unknown: true}, {}}, Bars: bars})
	assert.Len(t, regexp.MustCompile(`<a class="[^"]* unknown"`).FindAllString(drawn, -1), 1)
	assert.Len(t, regexp.MustCompile(`Total</span> <b>0<`).FindAllString(drawn, -1), 1, "the other period was idle")
}

func TestEachPeriodIsSpoken(t *testing.T) {
	drawn := render(t, Chart{
		Periods: []Period{{Label: "March", Note: "Leaves out 7"}},
		Bars:    []Series{{Name: "a", Values: []float64{1}}, {Name: "b", Values: []float64{2}}},
	})
	assert.Contains(t, drawn, `aria-label="March. a: 1. b: 2. Total: 3. Leaves out 7"`)
}

func TestASlideStandsAlone(t *testing.T) {
	const name = `</text><script>`
	slide := Slide{Title: "Usage", Subtitle: strings.Repeat("long ", 500), Footnote: "Only some jobs.", Chart: Chart{
		Unit: "GPU-hours", Periods: []Period{{Tick: "1 Mar", Note: "partly"}, {Tick: "2 Mar", Unknown: true}},
		Bars:   []Series{{Name: name, Values: []float64{100, math.NaN()}}},
		Levels: []Series{{Name: "Capacity", Values: []float64{50, 50}}},
	}}
	svg, err := slide.SVG()
	require.NoError(t, err)
	var drawing struct {
		Texts []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal(svg, &drawing))
	assert.Subset(t, drawing.Texts, []string{
		"Usage", "GPU-hours", "100", "1 Mar", name, "Capacity", "Unknown", "Incomplete", "Only some jobs.",
	})
	assert.Regexp(t, `^(long ){10,40}\w*…$`, drawing.Texts[1])

	encoded, err := slide.PNG()
	require.NoError(t, err)
	image, err := png.Decode(bytes.NewReader(encoded))
	require.NoError(t, err)
	assert.Equal(t, "(1920,1080)", image.Bounds().Size().String())
	assert.Equal(t, color.RGBA{0x00, 0x72, 0xb2, 0xff}, color.RGBAModel.Convert(image.At(600, plotTop+20)), "the bar")
	assert.Equal(t, color.RGBA{0xee, 0xf0, 0xf3, 0xff}, color.RGBAModel.Convert(image.At(1400, plotTop+20)), "unknown")
}
