package table

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/sluice-hpc/sluice/schemas/columns"
)

// Screen says how to show a table to a person at a terminal.
type Screen struct {
	// Width is the terminal's. With 0, every column is shown, however wide that is.
	Width int
	// Looks are by the column's name. A column that has none is shown by the kind of its cells.
	Looks map[string]Look
	// Zone names the zone of the table's times, which are then shown to the minute. Without it, they stay exact.
	Zone string
	// Bar, if set, names the column that gets bars where there is room. A full bar is the row's value of the column
	// BarWhole, or else 1 for a share, or else the largest value.
	Bar, BarWhole string
	// Limit is the most rows that were asked for, or 0. A total of so many is not that of the whole answer.
	Limit int
}

// Look says how to show one column.
type Look struct {
	Unit columns.Unit
	// Rank orders the columns for a narrow terminal, which leaves off the highest first.
	Rank int
	// Asked says that the user named the column, so it is shown even if it says nothing.
	Asked bool
	// Key says that the rows are grouped by it. Its empty values and NULLs are spelled as filters take them.
	Key bool
	// Implied says that the question tells its value, as it does the only period.
	Implied bool
	// Sums says that its rows add up to a true total.
	Sums bool
	// NullIsUnknown tells an unknown value from one that does not exist.
	NullIsUnknown bool
	// Gap says that it counts what is unknown, and LeftOut names the columns that do so for this one.
	Gap     bool
	LeftOut []string
	// Twin names the column that holds the same figure before or after a change. Twins that are equal are not shown.
	Twin string
	// Exact says that six decimals may matter, as in a weight.
	Exact bool
	// UnitColumn names a column that gives each row's unit, of which seconds are shown as a duration.
	UnitColumn string
	// Paths says that its text names files, whose folders are left off where width counts.
	Paths bool
	// Cut says that a long text may lose its end, where any other is wrapped.
	Cut bool
}

// WriteScreen writes the table with readable figures, a total, and a line on what is unknown or not shown.
func (t *Table) WriteScreen(w io.Writer, screen Screen) error {
	tallies := make([]tally, len(t.Columns))
	return t.eachPage(func(rows [][]Cell, last bool) error {
		if len(rows) == 0 {
			_, err := io.WriteString(w, "No rows.\n")
			return err
		}
		page := newScreenPage(screen, t.Columns, rows, tallies)
		if screen.Width > 0 {
			page.setAside()
		}
		page.spell(last)
		if err := writeGrid(w, page.fit()); err != nil {
			return err
		}
		if footnote := page.footnote(); footnote != "" {
			_, err := fmt.Fprintln(w, Wrap(footnote, screen.Width))
			return err
		}
		return nil
	})
}

// tally is what a column has held in all the rows so far.
type tally struct {
	rows         int
	sum, largest decimal.Decimal
	// known counts the numbers. lacking says that some value was unknown, in whole or in part.
	known   int
	lacking bool
}

// screenColumn is one column of a page of rows.
type screenColumn struct {
	Look
	gridColumn
	*tally
	name   string
	values []Cell
	// gaps are the columns of LeftOut whose amounts the footnote gives.
	gaps []*screenColumn
	// isMarked says that some cell or the total has partMark.
	isMarked bool
}

// screenPage is the rows that are laid out together. Each column is shown, or else in at most one of the other lists.
type screenPage struct {
	Screen
	all, shown []*screenColumn
	// unknown columns have no known value, constant ones the same in each row, and leftOff ones no room.
	unknown, constant, leftOff []*screenColumn
}

func newScreenPage(screen Screen, names []string, rows [][]Cell, tallies []tally) *screenPage {
	page := &screenPage{Screen: screen}
	for i, name := range names {
		c := &screenColumn{Look: screen.Looks[name], tally: &tallies[i], name: OneLine(name)}
		for _, row := range rows {
			c.values = append(c.values, row[i])
			c.add(row[i])
		}
		page.all = append(page.all, c)
	}
	page.shown = slices.Clone(page.all)
	return page
}

func (c *screenColumn) add(cell Cell) {
	c.rows++
	c.lacking = c.lacking || cell.Kind == KindNull && c.NullIsUnknown
	if _, isNumber := cell.Float(); isNumber && (c.Sums || c.Gap) {
		x, _ := decimal.NewFromString(cell.Text) // Float has read it.
		c.known, c.sum, c.largest = c.known+1, c.sum.Add(x), decimal.Max(c.largest, x)
	}
}

func (p *screenPage) column(name string) *screenColumn {
	if i := slices.IndexFunc(p.all, func(c *screenColumn) bool { return c.name == name }); i >= 0 && name != "" {
		return p.all[i]
	}
	return nil
}

func (c *screenColumn) isEmpty() bool {
	return !slices.ContainsFunc(c.values, func(cell Cell) bool { return cell.Text != "" && cell.Text != "[]" })
}

func (c *screenColumn) isConstant() bool {
	return !slices.ContainsFunc(c.values, func(cell Cell) bool { return cell != c.values[0] })
}

// setAside takes out the columns that say nothing, and those that a footnote says as well.
func (p *screenPage) setAside() {
	var footnoted []*screenColumn
	for _, c := range p.all {
		for _, name := range c.LeftOut {
			if gap := p.column(name); gap != nil && gap.Gap && !gap.Asked {
				c.gaps, footnoted = append(c.gaps, gap), append(footnoted, gap)
			}
		}
	}
	p.shown = slices.DeleteFunc(p.shown, func(c *screenColumn) bool {
		switch twin := p.column(c.Twin); {
		case c.Asked:
			return false
		case c.Implied, slices.Contains(footnoted, c), c.Gap && c.largest.IsZero():
			return true
		case c.isEmpty() && c.NullIsUnknown && c.values[0].Kind == KindNull:
			p.unknown = append(p.unknown, c)
			return true
		default:
			return c.isEmpty() || twin != nil && slices.Equal(c.values, twin.values)
		}
	})
	if len(p.shown) == 0 {
		p.shown, p.unknown = slices.Clone(p.all), nil
	}
}

// footnote says what is unknown in the table, and what is not in it.
func (p *screenPage) footnote() string {
	var sentences []string
	say := func(format string, of []*screenColumn, spell func(*screenColumn) string) {
		var items []string
		for _, c := range of {
			items = append(items, spell(c))
		}
		if items != nil {
			sentences = append(sentences, fmt.Sprintf(format, strings.Join(items, ", ")))
		}
	}
	name := func(c *screenColumn) string { return c.name }
	marks, gaps := p.marks(), p.gapsShown()
	if marks != "" && gaps == nil {
		sentences = append(sentences, marks+".")
	}
	say("All unknown: %s.", p.unknown, name)
	say(cmp.Or(marks, "Left out")+": %s.", gaps, (*screenColumn).gapAmount)
	say("In every row: %s.", p.constant, func(c *screenColumn) string { return c.name + " " + c.cells[0] })
	if p.Zone != "" && slices.ContainsFunc(p.shown, (*screenColumn).hasClockTimes) {
		sentences = append(sentences, "Times are in "+p.Zone+".")
	}
	const mostNamed = 3
	format := "-o wide adds %s."
	if more := len(p.leftOff) - mostNamed; more > 1 {
		format, p.leftOff = fmt.Sprintf("-o wide adds %%s and %d more.", more), p.leftOff[:mostNamed]
	}
	say(format, p.leftOff, name)
	return strings.Join(sentences, " ")
}

// marks explains those that the shown cells have.
func (p *screenPage) marks() string {
	unknown := slices.ContainsFunc(p.shown, func(c *screenColumn) bool {
		return c.NullIsUnknown && !c.Key && slices.Contains(c.values, Cell{})
	})
	switch partly := slices.ContainsFunc(p.shown, func(c *screenColumn) bool { return c.isMarked }); {
	case unknown && partly:
		return unknownMark + " unknown, " + partMark + " partly"
	case unknown:
		return unknownMark + " unknown"
	case partly:
		return partMark + " partly unknown"
	}
	return ""
}

// gapsShown returns the columns that say what the figures on the page leave out, unless that is nothing.
func (p *screenPage) gapsShown() (gaps []*screenColumn) {
	for _, c := range slices.Concat(p.shown, p.unknown, p.constant) {
		for _, gap := range c.gaps {
			if gap.largest.IsPositive() && !slices.Contains(gaps, gap) {
				gaps = append(gaps, gap)
			}
		}
	}
	return gaps
}

func (c *screenColumn) gapAmount() string {
	spell := func(x decimal.Decimal) string {
		cell := Number(x.InexactFloat64())
		return c.speller([]Cell{cell}, "")(cell)
	}
	if c.Sums || c.rows == 1 {
		return spell(c.sum) + " " + c.name
	}
	return "up to " + spell(c.largest) + " " + c.name + " in a row"
}
