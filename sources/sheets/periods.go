package sheets

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

// The ledger's periods leave out their end, but people often type the last day. This file reads the periods of a
// table, and refuses to guess where its dates suggest that.

// periods collects those of one table.
type periods struct {
	meaning input.EndDates
	// ends are those that are the start of a day.
	ends []typedEnd
	// starts gives the line on which each period starts.
	starts map[edge]int
}

// edge is an instant in the timeline of one login, or of one award.
type edge struct {
	subject string
	at      int64
}

type typedEnd struct {
	subject, text string
	line          int
	start, end    time.Time
}

func newPeriods(meaning input.EndDates) *periods {
	return &periods{meaning: meaning, starts: map[edge]int{}}
}

// read returns a row's period in Unix seconds, with 0 for an empty cell. The end is the first instant left out.
func (p *periods) read(r *row, subject string, startColumn, endColumn int) (start, end int64) {
	start, end = r.instant(startColumn), r.instant(endColumn)
	p.starts[edge{subject, start}] = r.Line
	zone := cmp.Or(r.zone, time.UTC)
	day := time.Unix(end, 0).In(zone)
	const twoDays = 48 * 3600 // the last day of 2099 means "always", in any zone
	if end != 0 && end < schemas.LatestTime-twoDays && day.Add(-time.Second).Day() != day.Day() {
		if p.meaning == input.EndsInclusive {
			end = nextDay(day).Unix()
		}
		p.ends = append(p.ends, typedEnd{subject, r.Keep(endColumn), r.Line, time.Unix(start, 0).In(zone), day})
	}
	switch {
	case end == 0 || end > start:
	case end == start && p.meaning == input.EndsUnstated:
		r.fail("the end, %s, is not after the start; if it is the last day, give --end-dates inclusive",
			r.Cell(endColumn))
	default:
		r.fail("the end, %s, is not after the start, %s", r.Cell(endColumn), r.Cell(startColumn))
	}
	return start, end
}

func nextDay(day time.Time) time.Time {
	date := time.Date(day.Year(), day.Month(), day.Day()+1, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	next, _ := schemas.Date(date).In(day.Location()) // the date is well formed
	return next
}

// check refuses a table whose ends look inclusive, unless their meaning was stated.
func (p *periods) check() error {
	if p.meaning != input.EndsUnstated {
		return nil
	}
	var first error
	var lastDays, arbitrary int
	for _, e := range p.ends {
		next := nextDay(e.end)
		_, continued := p.starts[edge{e.subject, e.end.Unix()}]
		line, leavesHole := p.starts[edge{e.subject, next.Unix()}]
		wholeYears := e.start.Month() == e.end.Month() && e.start.Day() == e.end.Day()
		var sign string
		switch {
		case continued || wholeYears:
		case leavesHole:
			return e.looksInclusive(fmt.Sprintf("the day before line %d starts", line))
		case next.Day() == 1:
			sign = "the last day of a month"
		case e.start.Unix() > 1 && e.start.Month() == next.Month() && e.start.Day() == next.Day():
			sign = "one day short of whole years"
		case e.end.Day() != 1:
			arbitrary++
		}
		if sign != "" {
			if lastDays++; first == nil {
				first = e.looksInclusive(sign)
			}
		}
	}
	// Among dates that follow no calendar, one in thirty is a month's last by chance.
	if lastDays*5 < arbitrary {
		return nil
	}
	return first
}

func (e typedEnd) looksInclusive(sign string) error {
	return input.AtLine(e.line, fmt.Errorf("the end, %s, is %s, so it may be meant as the period's last day; "+
		"give --end-dates inclusive if ends are last days, or "+
		"--end-dates exclusive if they are the first days left out", e.text, sign))
}
