package query

import (
	"fmt"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
)

// Every is the length of the periods into which a report is divided.
type Every string

// The lengths of period. An hour always lasts 3,600 seconds, and a week starts on Monday.
const (
	Undivided Every = ""
	Hour      Every = "hour"
	Day       Every = "day"
	Week      Every = "week"
	Month     Every = "month"
	Quarter   Every = "quarter"
	Year      Every = "year"
)

// months returns how many a period has; 0 for one that is shorter.
func (e Every) months() int { return map[Every]int{Month: 1, Quarter: 3, Year: 12}[e] }

// Period is the time [From, To), divided by the calendar of From's zone.
type Period struct {
	From, To time.Time
	Every    Every
	// YearStart is the month in which years, and so quarters, begin; 0 for January.
	YearStart time.Month
}

// Boundaries returns the start of each period that overlaps p, and then the end of the last, in Unix seconds.
// The first and the last may lie outside p.
func (p Period) Boundaries() []int64 {
	if p.Every == Undivided {
		return []int64{p.From.Unix(), p.To.Unix()}
	}
	boundaries := []int64{p.start(0)}
	for n := 1; boundaries[len(boundaries)-1] < p.To.Unix(); n++ {
		// A zone that moves across the date line skips a whole day.
		if next := p.start(n); next > boundaries[len(boundaries)-1] {
			boundaries = append(boundaries, next)
		}
	}
	return boundaries
}

// start returns the start of the nth period after the one that holds From.
func (p Period) start(n int) int64 {
	year, month, day := p.From.Date()
	switch p.Every {
	case Hour:
		_, minute, second := p.From.Clock()
		return p.From.Unix() - int64(60*minute+second) + 3600*int64(n)
	case Week:
		day += 7*n - (int(p.From.Weekday())+6)%7
	case Month:
		month, day = month+time.Month(n), 1
	case Quarter, Year:
		length, intoYear := p.Every.months(), int(month+12-max(p.YearStart, time.January))
		month, day = month+time.Month(n*length-intoYear%length), 1
	default:
		day += n
	}
	return schemas.StartOfDay(year, month, day, p.From.Location()).Unix()
}

// calendar numbers consecutive periods in SQL. Times are Unix seconds.
type calendar interface {
	// number returns the Int32 of the period that holds a time.
	number(time string) string
	// start returns the Int64 at which a period starts.
	start(number string) string
}

// calendarOf hands boundaries to ClickHouse in the form that is quickest to search.
func (f *Frame) calendarOf(boundaries []int64) calendar {
	origin, last := boundaries[0], boundaries[len(boundaries)-1]
	var grid int64
	for _, boundary := range boundaries {
		grid = gcd(grid, boundary-origin)
	}
	if (last-origin)/grid == int64(len(boundaries)-1) {
		return evenCalendar{origin, grid}
	}
	starts := f.Define("period_starts", "(SELECT CAST("+spellSeries(boundaries)+" AS Array(Int64)))")
	numbers := f.Define("period_numbers", fmt.Sprintf("(SELECT arrayFlatten(arrayMap("+
		"(gap, n) -> arrayWithConstant(intDiv(gap, %d), toInt32(n - 1)), arrayDifference(%s), arrayEnumerate(%[2]s))))",
		grid, starts))
	return tabledCalendar{evenCalendar{origin, grid}, starts, numbers}
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// spellSeries spells rising numbers as an array. Long stretches of equal steps become ranges, so that
// decades of days stay far below ClickHouse's limit on the size of a query.
func spellSeries(series []int64) string {
	const shortestRange = 8
	var arrays, loose []string
	flush := func() {
		if len(loose) > 0 {
			arrays, loose = append(arrays, "["+strings.Join(loose, ", ")+"]"), nil
		}
	}
	for len(series) > 0 {
		n := min(2, len(series))
		for n < len(series) && series[n]-series[n-1] == series[1]-series[0] {
			n++
		}
		if n < shortestRange {
			loose, series = append(loose, fmt.Sprint(series[0])), series[1:]
			continue
		}
		flush()
		arrays = append(arrays, fmt.Sprintf("range(%d, %d, %d)", series[0], series[n-1]+1, series[1]-series[0]))
		series = series[n:]
	}
	flush()
	return "arrayConcat(" + strings.Join(arrays, ", ") + ")"
}

// evenCalendar has periods of one length.
type evenCalendar struct{ origin, step int64 }

func (c evenCalendar) number(time string) string {
	return fmt.Sprintf("toInt32(intDiv(toInt64(%s) - %d, %d))", time, c.origin, c.step)
}

func (c evenCalendar) start(number string) string {
	return fmt.Sprintf("(%d + toInt64(%s) * %d)", c.origin, number, c.step)
}

// tabledCalendar has periods that start on the steps of an even grid. numbers holds the period of each step.
type tabledCalendar struct {
	grid            evenCalendar
	starts, numbers string
}

func (c tabledCalendar) number(time string) string {
	return c.numbers + "[" + c.grid.number(time) + " + 1]"
}

func (c tabledCalendar) start(number string) string { return c.starts + "[" + number + "]" }

// searchedCalendar has periods that start at any sorted times.
type searchedCalendar struct{ starts string }

func (c searchedCalendar) number(time string) string {
	return fmt.Sprintf("toInt32(transform(roundDown(toInt64(%s), %s), %[2]s, arrayEnumerate(%[2]s), toUInt32(0)))",
		time, c.starts)
}

func (c searchedCalendar) start(number string) string { return c.starts + "[" + number + "]" }

// viewCalendar is for views, whose callers are SQL clients that cannot run Period.Boundaries. It gives the same
// periods by ClickHouse's own rules for time zones. The `every` of all, or any other, gives one period.
type viewCalendar struct{ from, to, every, zone string }

// spell puts the calendar's SQL, and a value, in the places of their names.
func (c viewCalendar) spell(formula, value string) string {
	hourShift := "positiveModulo(timeZoneOffset(toDateTime(" + c.from + ", " + c.zone + ")), 3600)"
	return strings.NewReplacer("VALUE", "("+value+")", "EVERY", c.every, "ZONE", c.zone, "SHIFT", hourShift,
		"FROM", c.from, "TO", c.to).Replace(formula)
}

// The branches are nested ifs because ClickHouse drops those that a constant condition rules out.
func (c viewCalendar) number(time string) string {
	return c.spell(`toInt32(if(EVERY = 'hour', toInt32(intDiv(toInt64(VALUE) + SHIFT, 3600)),
	if(EVERY = 'day', toRelativeDayNum(VALUE, ZONE),
	if(EVERY = 'week', toInt32(intDiv(toRelativeDayNum(VALUE, ZONE) + 3, 7)),
	if(EVERY = 'month', toInt32(toRelativeMonthNum(VALUE, ZONE)) - 1,
	if(EVERY = 'quarter', toInt32(intDiv(toInt32(toRelativeMonthNum(VALUE, ZONE)) - 1, 3)),
	if(EVERY = 'year', toYear(VALUE, ZONE), 0)))))))`, "toDateTime("+time+", 'UTC')")
}

func (c viewCalendar) start(number string) string {
	return c.spell(`toInt64(if(EVERY = 'hour', VALUE * 3600 - SHIFT,
	if(EVERY IN ('day', 'week', 'month', 'quarter', 'year'), toInt64(toDateTime(
		if(EVERY = 'day', toDate(toUInt16(VALUE)),
		if(EVERY = 'week', toDate(toUInt16(VALUE * 7 - 3)),
		if(EVERY = 'month', makeDate(intDiv(VALUE, 12), VALUE % 12 + 1, 1),
		if(EVERY = 'quarter', makeDate(intDiv(VALUE, 4), VALUE % 4 * 3 + 1, 1), makeDate(VALUE, 1, 1))))), ZONE)),
	if(VALUE = 0, toInt64(FROM), toInt64(TO)))))`, number)
}
