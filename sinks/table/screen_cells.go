package table

import (
	"cmp"
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/sluice-hpc/sluice/schemas/columns"
)

// The marks of a value that is unknown, of one that does not exist, and of a figure that lacks an unknown part.
const (
	unknownMark = "?"
	absentMark  = "–"
	partMark    = "*"
)

var folders = regexp.MustCompile(`\S*/`)

// spell fills in the text of each column that is shown, and on the last page the total.
func (p *screenPage) spell(last bool) {
	withTotal := last && p.shown[0].rows > 1 && !p.shown[0].Sums &&
		slices.ContainsFunc(p.shown, func(c *screenColumn) bool { return c.Sums })
	for _, c := range p.shown {
		spell, asDuration := c.speller(c.values, p.Zone), Look{Unit: columns.Seconds}.speller(nil, "")
		for row, cell := range c.values {
			_, isNumber := cell.Float()
			lacks := isNumber && slices.ContainsFunc(c.gaps, func(gap *screenColumn) bool {
				amount, _ := gap.values[row].Float()
				return amount > 0
			})
			text := spell(cell)
			if units := p.column(c.UnitColumn); units != nil && units.values[row].Text == string(columns.Seconds) {
				text = asDuration(cell)
			} else if c.Paths && p.Width > 0 {
				text = folders.ReplaceAllString(text, "…/")
			}
			c.cells = append(c.cells, c.marked(text, lacks))
			c.lacking = c.lacking || lacks
			c.alignRight = c.alignRight || isNumber && c.Unit != columns.ID || c.Sums
		}
		if c.header = c.name; withTotal && c.Sums {
			c.total = c.spellTotal(spell)
		}
	}
	if withTotal {
		if p.shown[0].total = "total"; p.shown[0].rows == p.Limit {
			p.shown[0].total = "these " + strconv.Itoa(p.Limit)
		}
	}
}

func (c *screenColumn) marked(figure string, lacks bool) string {
	if c.isMarked = c.isMarked || lacks; lacks {
		return partMark + figure
	}
	return figure
}

// spellTotal follows the reports: a total that is 0 only because something is unknown is itself unknown.
func (c *screenColumn) spellTotal(spell func(Cell) string) string {
	switch {
	case c.known == 0 || c.lacking && c.sum.IsZero():
		return spell(Cell{})
	case slices.ContainsFunc(c.values, func(cell Cell) bool { return cell.Kind == KindDecimal }):
		return c.marked(spell(Decimal(c.sum)), c.lacking)
	}
	return c.marked(spell(Number(c.sum.InexactFloat64())), c.lacking)
}

// speller returns the way to spell each of a column's values, such that they line up.
func (l Look) speller(values []Cell, zone string) func(Cell) string {
	number, clock := l.numberSpeller(values), hasClockTimes(values)
	places := 0
	for _, cell := range values {
		if _, fraction, _ := strings.Cut(cell.Text, "."); cell.Kind == KindDecimal {
			places = max(places, len(fraction))
		}
	}
	return func(cell Cell) string {
		switch {
		case cell.Kind == KindNull && l.Key:
			return "(unknown)"
		case cell.Kind == KindNull && l.NullIsUnknown:
			return unknownMark
		case cell.Text == "" && l.Key:
			return "(none)"
		case cell.Text == "":
			return absentMark
		case cell.Kind == KindNumber:
			return number(cell)
		case cell.Kind == KindDecimal:
			exact, _ := decimal.NewFromString(cell.Text) // Decimal wrote it.
			return Grouped(exact.StringFixed(int32(places)))
		case cell.Kind == KindTime && zone != "":
			return shortTime(cell.Text, clock)
		case cell.Kind == KindJSON:
			return OneLine(cmp.Or(wordsOf(cell.Text), absentMark))
		}
		return OneLine(cell.Text)
	}
}

func (l Look) numberSpeller(values []Cell) func(Cell) string {
	var sizes []float64
	decimals := 0
	for _, cell := range values {
		if x, ok := cell.Float(); ok && x != 0 {
			sizes, decimals = append(sizes, math.Abs(x)), max(decimals, decimalsIn(x))
		}
	}
	allWhole := decimals == 0
	// A typical number gets three digits, unless that gives the largest more than five.
	typical := 0.
	if slices.Sort(sizes); sizes != nil {
		typical = max(sizes[len(sizes)/2], sizes[len(sizes)-1]/100)
	}
	// A number with few decimals, such as a count of shared GPUs, keeps them all.
	const mostExactDecimals = 4
	switch isExact := decimals <= mostExactDecimals && (l.Unit == columns.Number || l.Unit == ""); {
	case l.Unit == columns.Money:
		decimals = 2
	case l.Unit == columns.Years:
		decimals = min(decimals, decimalsFor(typical/10))
	case !isExact:
		decimals = min(decimals, decimalsFor(typical))
	}
	return func(cell Cell) string {
		x, _ := cell.Float()
		switch {
		case l.Exact:
			return Grouped(strconv.FormatFloat(x, 'f', decimalsIn(x), 64))
		case l.Unit == columns.ID, l.Unit == "" && allWhole:
			return plainText(cell, 0) // Without a unit, a whole number may be an id.
		case l.Unit == columns.Seconds && math.Abs(x) < time.Duration(math.MaxInt64).Seconds():
			return Duration(time.Duration(x * float64(time.Second)))
		case l.Unit == columns.Share:
			return Percent(x)
		case x != 0 && math.Abs(x) <= math.Pow10(-decimals)/2:
			return Figure(x)
		}
		return Grouped(strconv.FormatFloat(x, 'f', decimals, 64))
	}
}

// hasClockTimes reports whether some of the values are times other than a midnight.
func hasClockTimes(values []Cell) bool {
	return slices.ContainsFunc(values, func(cell Cell) bool {
		return cell.Kind == KindTime && len(cell.Text) > len(time.DateOnly) && !strings.Contains(cell.Text, "T00:00:00")
	})
}

func (c *screenColumn) hasClockTimes() bool { return hasClockTimes(c.values) }

func shortTime(text string, withClock bool) string {
	t, err := time.Parse(time.RFC3339, text)
	switch {
	case err != nil: // It is a date.
		return text
	case withClock:
		return t.Format(MinuteLayout)
	}
	return t.Format(time.DateOnly)
}

// wordsOf spells a boolean or a list of texts in words. Any other JSON stays as it is.
func wordsOf(encoded string) string {
	var list []string
	if json.Unmarshal([]byte(encoded), &list) == nil {
		return strings.Join(list, ", ")
	}
	return cmp.Or(map[string]string{"true": "yes", "false": "no"}[encoded], encoded)
}
