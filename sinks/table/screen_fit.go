package table

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"

	"github.com/sluice-hpc/sluice/schemas/columns"
)

// The widths, in characters, between which a bar is drawn, and below which no text is wrapped or cut.
const (
	shortestBar, longestBar = 8, 24
	narrowestWrapped        = 24
	narrowestCut            = 14
	// From this width on, a bar is worth more than the last columns that would fit.
	roomy = 100
)

// fit returns the columns that fit the terminal. It folds their headers first, then moves those that are constant to
// the footnote, and last leaves some off. A single row stands on its side instead.
func (p *screenPage) fit() []gridColumn {
	if p.Width == 0 {
		return p.grid(0)
	}
	if p.spare() < 0 && p.shown[0].rows == 1 {
		return p.sideways()
	}
	byRank := slices.SortedStableFunc(slices.Values(p.shown), func(a, b *screenColumn) int {
		return cmp.Compare(a.Rank, b.Rank)
	})
	hide := func(c *screenColumn, into *[]*screenColumn) {
		// The first column has the total's label, which the next one takes over unless it has a total itself.
		if at := slices.Index(p.shown, c); at > 0 || len(p.shown) > 1 && (c.total == "" || p.shown[1].total == "") {
			if p.shown, *into = slices.Delete(p.shown, at, at+1), slices.Insert(*into, 0, c); at == 0 {
				p.shown[0].total = c.total
			}
		}
	}
	// A constant that ranks too low to be shown anyway would only lengthen the footnote.
	room := p.Width + gutter
	for _, c := range byRank {
		if room < 0 || p.spare() >= 0 {
			break
		}
		if !c.Asked && !c.alignRight && c.Unit != columns.Time && c.isConstant() &&
			widest(c.cells[0]) <= narrowestWrapped {
			hide(c, &p.constant)
		} else {
			room -= c.narrowest() + gutter
		}
	}
	slices.Reverse(p.constant)
	forBar := 0
	if p.spare() < 0 && p.Width >= roomy && slices.Contains(p.shown, p.column(p.Bar)) {
		forBar = shortestBar + gutter
	}
	for _, c := range slices.Backward(byRank) {
		if p.spare() < forBar && (!c.Asked || p.spare() < 0) && slices.Contains(p.shown, c) {
			hide(c, &p.leftOff)
		}
	}
	return p.grid(p.widen())
}

// spare returns the width that is left when each column is at its narrowest.
func (p *screenPage) spare() int {
	spare := p.Width + gutter
	for _, c := range p.shown {
		spare -= c.narrowest() + gutter
	}
	return spare
}

func (c *screenColumn) narrowest() int {
	cells := widest(c.cells...)
	switch {
	case c.alignRight, c.Unit == columns.Time:
	case c.Cut:
		cells = min(cells, narrowestCut)
	default:
		cells = min(cells, narrowestWrapped)
	}
	return max(cells, widest(folded(c.name), c.total))
}

// folded breaks a name after the underscore that leaves it narrowest.
func folded(name string) string {
	best := name
	for i, r := range name {
		if candidate := name[:i+1] + "\n" + name[i+1:]; r == '_' && widest(candidate) < widest(best) {
			best = candidate
		}
	}
	return best
}

// widen gives the spare width to long texts, then to a bar, then to the headers. It returns the bar's width.
func (p *screenPage) widen() (bar int) {
	spare, toUnfold := max(p.spare(), 0), 0
	widths := make([]int, len(p.shown))
	for i, c := range p.shown {
		widths[i] = c.narrowest()
		more := min(max(widest(c.cells...)-widths[i], 0), spare)
		widths[i], spare = widths[i]+more, spare-more
		toUnfold += max(widest(c.name)-widths[i], 0)
		c.narrowTo(widths[i])
	}
	if c := p.column(p.Bar); slices.Contains(p.shown, c) && c.rows > 1 && spare >= shortestBar+gutter {
		bar, spare = shortestBar, spare-shortestBar-gutter
	}
	if toUnfold <= spare {
		spare -= toUnfold
	} else {
		for i, c := range p.shown {
			if widest(c.name) > widths[i] {
				c.header = folded(c.name)
			}
		}
	}
	if bar == 0 {
		return 0
	}
	return min(bar+spare, longestBar)
}

func (c *screenColumn) narrowTo(width int) {
	for i, cell := range c.cells {
		c.cells[i] = narrowed(cell, width, c.Cut)
	}
}

// narrowed wraps a text or cuts it. Whatever it loses, an ellipsis shows.
func narrowed(cell string, width int, cut bool) string {
	const mostLines = 8
	switch {
	case widest(cell) <= width:
		return cell
	case cut:
		return text.Snip(cell, width, "…")
	}
	lines := strings.Split(text.WrapSoft(cell, width), "\n")
	if len(lines) > mostLines {
		lines = append(lines[:mostLines-1], "…")
	}
	return strings.Join(lines, "\n")
}

func (p *screenPage) grid(barWidth int) (grid []gridColumn) {
	for _, c := range p.shown {
		if grid = append(grid, c.gridColumn); c.name == p.Bar && barWidth > 0 {
			grid = append(grid, p.bars(c, barWidth))
		}
	}
	return grid
}

func (p *screenPage) bars(of *screenColumn, width int) (bars gridColumn) {
	whole, wholes := 0., p.column(p.BarWhole)
	if of.Unit == columns.Share {
		whole = 1
	}
	for _, cell := range of.values {
		x, _ := cell.Float()
		whole = max(whole, x)
	}
	for row, cell := range of.values {
		x, _ := cell.Float()
		if wholes != nil {
			whole, _ = wholes.values[row].Float()
		}
		eighths := 0
		if x > 0 && whole > 0 {
			eighths = max(int(math.Round(min(x/whole, 1)*float64(8*width))), 1)
		}
		bars.cells = append(bars.cells,
			strings.Repeat("█", eighths/8)+[]string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8])
	}
	return bars
}

// sideways lays out a single row with a line for each column.
func (p *screenPage) sideways() []gridColumn {
	names, values := gridColumn{header: "column"}, gridColumn{header: "value"}
	for _, c := range p.shown {
		names.cells = append(names.cells, c.name)
	}
	room := max(p.Width-max(widest(names.cells...), widest(names.header))-gutter, narrowestCut)
	for _, c := range p.shown {
		values.cells = append(values.cells, narrowed(c.cells[0], room, false))
	}
	return []gridColumn{names, values}
}
