package chart

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/go-analyze/charts/chartdraw"
	"github.com/go-analyze/charts/chartdraw/drawing"
)

// Slide is a chart as an image that stands alone, 16 by 9 on white. It says what it shows and what it leaves out.
type Slide struct {
	Chart
	Title, Subtitle string
	// Footnote is cut after a few lines.
	Footnote string
}

// The slide's layout, in pixels. The sizes of text are in points, at 96 to the inch.
const (
	slideWidth, slideHeight = 1920, 1080
	margin, plotLeft        = 80, 190
	plotTop                 = 270
	axisHeight, lineHeight  = 85, 42
	swatch                  = 26

	titleSize, subtitleSize, labelSize, footnoteSize = 38, 22, 20, 16
	mostFootnoteLines                                = 3
)

var (
	ink, faintInk     = drawing.ColorFromHex("#18212c"), drawing.ColorFromHex("#5b6675")
	gridInk, notedInk = drawing.ColorFromHex("#e2e6eb"), drawing.ColorFromHex("#935600")
	unknownInk        = drawing.ColorFromHex("#eef0f3")
)

// SVG returns the slide as a drawing whose text can be edited.
func (s Slide) SVG() ([]byte, error) {
	image, err := s.draw(chartdraw.SVG)
	sized := fmt.Appendf(nil, `<svg width="%d" height="%d" `, slideWidth, slideHeight)
	return bytes.Replace(image, []byte("<svg "), sized, 1), err
}

// PNG returns the slide as an image of 1920 by 1080 pixels.
func (s Slide) PNG() ([]byte, error) { return s.draw(chartdraw.PNG) }

func (s Slide) draw(format chartdraw.RendererProvider) ([]byte, error) {
	ruler := pen{chartdraw.SVG(slideWidth, slideHeight)}
	footnote := ruler.wrap(s.Footnote, footnoteSize, mostFootnoteLines)
	legend := ruler.intoRows(s.legend())
	bottom := slideHeight - margin/2 - axisHeight - lineHeight*(len(legend)+len(footnote))
	ticks, periodWidth := ticksUpTo(s.highest()), (slideWidth-margin-plotLeft)/max(len(s.Periods), 1)

	plot := s.plot(ticks, periodWidth, slideStyle)
	plot.Series = slices.Insert(plot.Series, 0, s.shading(ticks[len(ticks)-1], periodWidth))
	plot.Width, plot.Height, plot.Canvas = slideWidth, slideHeight, filled(drawing.ColorWhite)
	plot.Background = filled(drawing.ColorWhite)
	plot.Background.Padding = chartdraw.NewBox(plotTop, plotLeft, margin, slideHeight-bottom)
	plot.Elements = []chartdraw.Renderable{func(r chartdraw.Renderer, box chartdraw.Box, _ chartdraw.Style) {
		p := pen{r}
		p.write(p.shortened(s.Title, titleSize, slideWidth-2*margin), titleSize, ink, margin, 105)
		p.write(p.shortened(s.Subtitle, subtitleSize, slideWidth-2*margin), subtitleSize, faintInk, margin, 160)
		p.write(s.Unit, labelSize, faintInk, margin, plotTop-40)
		s.drawAxes(p, box, ticks)
		y := box.Bottom + axisHeight + lineHeight/2
		for _, row := range legend {
			p.drawLegend(row, y)
			y += lineHeight
		}
		for i, line := range footnote {
			p.write(line, footnoteSize, faintInk, margin, y+lineHeight/4+i*lineHeight*3/4)
		}
	}}
	var image bytes.Buffer
	err := plot.Render(format, &image)
	return image.Bytes(), err
}

func filled(colour drawing.Color) chartdraw.Style {
	return chartdraw.Style{FillColor: colour, StrokeColor: colour, StrokeWidth: 0.01}
}

func slideStyle(s styled) chartdraw.Style {
	if s.shape == gridShape {
		return chartdraw.Style{StrokeColor: gridInk, StrokeWidth: 2}
	}
	switch colour := drawing.ColorFromHex(s.colour.light); s.shape {
	case barShape:
		return filled(colour)
	case levelShape:
		return chartdraw.Style{StrokeColor: colour, StrokeWidth: 4, StrokeDashArray: []float64{14, 9}}
	default:
		return chartdraw.Style{StrokeColor: colour, StrokeWidth: 5}
	}
}

// shading covers the unknown periods, up to the top of the plot.
func (s Slide) shading(top float64, periodWidth int) chartdraw.Series {
	shade := bars{chartdraw.ContinuousSeries{Style: filled(unknownInk)}, periodWidth + 3}
	for i, period := range s.Periods {
		if period.Unknown {
			shade.XValues, shade.YValues = append(shade.XValues, float64(i)+0.5), append(shade.YValues, top)
		}
	}
	return shade
}

func isNoted(p Period) bool { return p.Note != "" && !p.Unknown }

func (s Slide) drawAxes(p pen, box chartdraw.Box, ticks []float64) {
	for i, tick := range ticks {
		label, y := short(tick), box.Bottom-i*box.Height()/(len(ticks)-1)
		p.write(label, labelSize, faintInk, box.Left-16-p.width(label, labelSize), y+labelSize/2)
	}
	for i, period := range s.Periods {
		left, right := box.Left+i*box.Width()/len(s.Periods), box.Left+(i+1)*box.Width()/len(s.Periods)
		if gap := (right - left) / 10; isNoted(period) {
			chartdraw.Draw.Box(p, chartdraw.NewBox(box.Bottom+6, left+gap, right-gap, box.Bottom+12), filled(notedInk))
		}
		if _, named := s.tickNumber(i); named {
			p.write(period.Tick, labelSize, faintInk, (left+right-p.width(period.Tick, labelSize))/2, box.Bottom+48)
		}
	}
}

// legendEntry is a name after a sample of its marks, which is a box unless it is thin.
type legendEntry struct {
	name  string
	style chartdraw.Style
	thin  bool
}

func (s Slide) legend() (entries []legendEntry) {
	for _, series := range s.styledSeries() {
		entries = append(entries, legendEntry{series.Name, slideStyle(series), series.shape != barShape})
	}
	if s.anyUnknown() {
		entries = append(entries, legendEntry{"Unknown", filled(unknownInk), false})
	}
	if slices.ContainsFunc(s.Periods, isNoted) {
		mark := chartdraw.Style{StrokeColor: notedInk, StrokeWidth: 6}
		entries = append(entries, legendEntry{"Incomplete", mark, true})
	}
	return entries
}

// pen measures and writes text.
type pen struct{ chartdraw.Renderer }

func (p pen) take(size float64, colour drawing.Color) {
	p.ResetStyle()
	p.SetDPI(drawing.DefaultDPI)
	p.SetFont(chartdraw.GetDefaultFont())
	p.SetFontSize(size)
	p.SetFontColor(colour)
}

func (p pen) write(text string, size float64, colour drawing.Color, x, y int) {
	p.take(size, colour)
	p.Text(text, x, y)
}

func (p pen) width(text string, size float64) int {
	p.take(size, ink)
	return p.MeasureText(text).Width()
}

// room is the width to leave for a text. An SVG may be shown in a wider font than the one that it names.
func (p pen) room(text string, size float64) int { return p.width(text, size) * 115 / 100 }

// shortened ends a text with an ellipsis where it would pass a width.
func (p pen) shortened(text string, size float64, width int) string {
	if room, letters := p.room(text, size), []rune(text); room > width {
		return string(letters[:max(len(letters)*width/room-1, 0)]) + "…"
	}
	return text
}

// wrap breaks a text into at most so many lines of the slide's width.
func (p pen) wrap(text string, size float64, most int) (lines []string) {
	const width = slideWidth - 2*margin
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last == most-1 || last >= 0 && p.room(lines[last]+" "+word, size) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	for i, line := range lines {
		lines[i] = p.shortened(line, size, width)
	}
	return lines
}

func (p pen) entryWidth(e legendEntry) int { return 2*swatch + 24 + p.room(e.name, labelSize) }

func (p pen) intoRows(entries []legendEntry) (rows [][]legendEntry) {
	left := 0
	for _, e := range entries {
		if e.name = p.shortened(e.name, labelSize, slideWidth/3); p.entryWidth(e) > left {
			rows, left = append(rows, nil), slideWidth-2*margin
		}
		rows[len(rows)-1], left = append(rows[len(rows)-1], e), left-p.entryWidth(e)
	}
	return rows
}

func (p pen) drawLegend(row []legendEntry, baseline int) {
	x, middle := margin, baseline-labelSize/2
	for _, e := range row {
		if e.thin {
			e.style.GetStrokeOptions().WriteDrawingOptionsToRenderer(p)
			p.MoveTo(x, middle)
			p.LineTo(x+swatch+8, middle)
			p.Stroke()
		} else {
			chartdraw.Draw.Box(p, chartdraw.NewBox(middle-swatch/2, x+4, x+4+swatch, middle+swatch/2), e.style)
		}
		p.write(e.name, labelSize, ink, x+swatch+18, baseline)
		x += p.entryWidth(e)
	}
}
