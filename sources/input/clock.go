package input

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
)

// Instant is a time in Unix seconds; 0 for none. In the hour that autumn
// repeats, a local time has two readings.
type Instant struct{ Early, Late int64 }

func (i Instant) isExact() bool { return i.Early == i.Late }

// Clock reads the times of job records.
type Clock struct {
	Zone *time.Location
	// days caches the offsets of days that are far from any change of the clocks.
	days [4096]struct{ day, offset int32 }
}

const day = 24 * 60 * 60

// A spreadsheet counts days from 1900. These are its numbers for the starts of 1990 and 2100.
const firstSpreadsheetDay, lastSpreadsheetDay = 32874, 73051

// Parse reads Unix seconds, or a date and a time to the second.
func (c *Clock) Parse(text string) (Instant, error) {
	if len(text) >= wallLength {
		wall, ok := wallSeconds(text)
		if ok && len(text) == wallLength {
			return c.Local(wall, text)
		}
		if offset, zoned := parseOffset(text[wallLength:]); ok && zoned {
			return Instant{wall - offset, wall - offset}, nil
		}
	} else if seconds, ok := Whole(text); ok {
		if seconds >= 1<<32-2 && seconds < 1<<32 { // Slurm's NO_VAL and INFINITE
			seconds = 0
		}
		if seconds >= firstSpreadsheetDay && seconds < lastSpreadsheetDay {
			return Instant{}, fmt.Errorf("%q has no seconds: it is a spreadsheet's number for a day", text)
		}
		return Instant{seconds, seconds}, nil
	}
	switch text {
	case "", "Unknown", "None":
		return Instant{}, nil
	}
	return c.parseRare(text)
}

const wallLength = len(time.DateTime)

// parseOffset reads Z, +01, +0100 or +01:00, perhaps after a fraction of a second.
func parseOffset(text string) (seconds int64, ok bool) {
	if fraction, found := strings.CutPrefix(text, "."); found {
		text = strings.TrimLeft(fraction, "0123456789")
	}
	if len(text) < 3 || text[0] != '+' && text[0] != '-' {
		return 0, text == "Z"
	}
	rest := cmp.Or(strings.TrimPrefix(text[3:], ":"), "00")
	hours, hoursOK := Digits(text[1:3])
	minutes, minutesOK := Digits(rest)
	if seconds = (hours*60 + minutes) * 60; text[0] == '-' {
		seconds = -seconds
	}
	return seconds, hoursOK && minutesOK && len(rest) == 2 && hours < 24 && minutes < 60
}

// wallSeconds reads 2006-01-02T15:04:05 as if it were in UTC.
func wallSeconds(text string) (seconds int64, ok bool) {
	ok = text[4] == '-' && text[7] == '-' && (text[10] == 'T' || text[10] == ' ') && text[13] == ':' && text[16] == ':'
	pair := func(at int, limit int) int {
		tens, units := text[at]-'0', text[at+1]-'0'
		n := int(tens)*10 + int(units)
		ok = ok && tens <= 9 && units <= 9 && n <= limit
		return n
	}
	year, month, date := pair(0, 99)*100+pair(2, 99), pair(5, 12), pair(8, 31)
	t := time.Date(year, time.Month(month), date, pair(11, 23), pair(14, 59), pair(17, 59), 0, time.UTC)
	return t.Unix(), ok && month > 0 && date > 0 && (date <= 28 || t.Day() == date)
}

var toTheSecond = regexp.MustCompile(`(^|[^-+\d])\d\d?:\d\d:\d\d`)

func (c *Clock) parseRare(text string) (Instant, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "", "unknown", "none", "null", "nat", "nan", "n/a", "na":
		return Instant{}, nil
	}
	t, zoned, err := schemas.Date(text).Wall()
	switch {
	case err != nil:
		return Instant{}, err
	case !toTheSecond.MatchString(text):
		return Instant{}, fmt.Errorf(
			"%q has no seconds, which a run's identity needs; a spreadsheet may have dropped them", text)
	case zoned:
		return Instant{t.Unix(), t.Unix()}, nil
	}
	return c.Local(t.Unix(), text)
}

// Local finds the instants at which the zone's clocks showed a time, which is
// given as if it were in UTC, and as text for messages.
func (c *Clock) Local(wall int64, text string) (Instant, error) {
	if c.Zone == nil {
		return Instant{}, fmt.Errorf("%q: %w", text, ErrNoZone)
	}
	date := wall / day
	cached := &c.days[date&int64(len(c.days)-1)]
	if int64(cached.day) != date || date == 0 {
		before, after := c.offset((date-1)*day), c.offset((date+2)*day)
		if before != after {
			return c.nearChange(wall, before, after, text)
		}
		cached.day, cached.offset = int32(date), int32(before)
	}
	at := wall - int64(cached.offset)
	return Instant{at, at}, nil
}

func (c *Clock) nearChange(wall, before, after int64, text string) (Instant, error) {
	first, second := wall-before, wall-after
	switch firstHolds, secondHolds := c.offset(first) == before, c.offset(second) == after; {
	case firstHolds && secondHolds:
		return Instant{first, second}, nil
	case firstHolds:
		return Instant{first, first}, nil
	case secondHolds:
		return Instant{second, second}, nil
	}
	return Instant{}, fmt.Errorf("clocks in %s skipped %s: is that the cluster's time zone?", c.Zone, text)
}

func (c *Clock) offset(at int64) int64 {
	_, offset := time.Unix(at, 0).In(c.Zone).Zone()
	return int64(offset)
}

// Times are the times of one record.
type Times struct{ Submit, Eligible, Start, End Instant }

// Resolve gives the job its times. Of their readings it takes the earliest that
// are in order and that span, the seconds from start to end, fits best. A
// negative span is not known. The choice rests on the record alone, so that
// every dump gives a run the same key. Where the later submit time fits as well,
// the job says so, and an exact report of the run can correct it.
func (t Times) Resolve(job *schemas.Job, span int64) {
	job.Submit, job.Eligible, job.Start, job.End = t.Submit.Early, t.Eligible.Early, t.Start.Early, t.End.Early
	if t.Submit.isExact() && t.Eligible.isExact() && t.Start.isExact() && t.End.isExact() {
		return
	}
	best := int64(-1)
	for choice := range 16 {
		var at [4]int64
		misfit, latest := int64(0), int64(0)
		for i, instant := range [...]Instant{t.Submit, t.Eligible, t.Start, t.End} {
			if at[i] = instant.Early; choice&(8>>i) != 0 {
				at[i] = instant.Late
			}
			if at[i] != 0 && at[i] < latest {
				misfit++
			}
			latest = max(latest, at[i])
		}
		if start, end := at[2], at[3]; span >= 0 && start != 0 && end != 0 && end-start != span {
			misfit += 4
			if end-start < span { // a longer one may hide a suspension
				misfit += 4
			}
		}
		switch {
		case best < 0 || misfit < best:
			best, job.RepeatedSeconds = misfit, 0
			job.Submit, job.Eligible, job.Start, job.End = at[0], at[1], at[2], at[3]
		case misfit == best && at[0] > job.Submit:
			job.RepeatedSeconds = uint32(at[0] - job.Submit)
		}
	}
}
