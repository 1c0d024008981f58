package schemas

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Date is a time as a user wrote it: RFC 3339, or a date with an optional time
// of day that is read in some time zone.
type Date string

// The parts of a date, in upper case: the day, the time of day, the offset.
var (
	dateParts = regexp.MustCompile(`^(.+?)(?:(?:T|,? +)(\d\d?:\d\d(?::\d\d)?)(?:[.,]\d+)? ?([AP]M)? ?` +
		`(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?$`)
	yearLast = regexp.MustCompile(`^(\d\d?)([-/.])(\d\d?)[-/.](\d{4})$`)
	dayMarks = strings.NewReplacer("/", "-", ". ", "-", ".", "-", ", ", "-", " ", "-")
	// No layout has a year of two digits: 01/02/03 has three readings.
	dayLayouts = []string{
		"2006-1-2", "2006-1", "20060102", "2-Jan-2006", "2-January-2006", "Jan-2-2006", "January-2-2006",
	}
)

// In returns the instant that the date names, or the zero time if it is empty.
// A nil zone stands for UTC. A local time is read as by FirstInstant.
func (d Date) In(zone *time.Location) (time.Time, error) {
	if d == "" {
		return time.Time{}, nil
	}
	t, zoned, err := d.Wall()
	if err != nil || zoned || zone == nil {
		return t, err
	}
	return FirstInstant(t, zone), nil
}

// FirstInstant returns the first instant at which the clocks of a zone show wall, a time in UTC, or later.
// A time that occurs twice is thus its first occurrence, and one that the clocks skip is the moment of the jump.
// time.Date promises neither.
func FirstInstant(wall time.Time, zone *time.Location) time.Time {
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before, after := offsetAt(wall.Add(-24*time.Hour)), offsetAt(wall.Add(24*time.Hour))
	for _, offset := range []time.Duration{before, after} {
		if t := wall.Add(-offset); offsetAt(t) == offset {
			return t.In(zone)
		}
	}
	jump, _ := wall.Add(-before).In(zone).ZoneBounds()
	return jump
}

// StartOfDay returns the first instant of a day in a zone, which is not always midnight.
// As with time.Date, a month or a day out of range counts on into the next.
func StartOfDay(year int, month time.Month, day int, zone *time.Location) time.Time {
	return FirstInstant(time.Date(year, month, day, 0, 0, 0, 0, time.UTC), zone)
}

var timeAgo = regexp.MustCompile(`^-?(\d{1,5}) ?(h|d|w|mo|y)$`)

// ParseTime reads a Date, "now", "today", "yesterday", or a time ago such as "30d". Days, weeks, months and
// years ago are counted on the calendar of the zone, which must not be nil. An empty text is the zero time.
func ParseTime(text string, zone *time.Location, now time.Time) (time.Time, error) {
	now = now.In(zone)
	word := strings.ToLower(strings.TrimSpace(text))
	switch word {
	case "now":
		return now, nil
	case "today":
		return StartOfDay(now.Year(), now.Month(), now.Day(), zone), nil
	case "yesterday":
		return StartOfDay(now.Year(), now.Month(), now.Day()-1, zone), nil
	}
	if ago := timeAgo.FindStringSubmatch(word); ago != nil {
		count, _ := strconv.Atoi(ago[1])
		return CountBack(now, count, ago[2]), nil
	}
	t, err := Date(text).In(zone)
	if err != nil {
		return t, fmt.Errorf("%w; or a time ago in h, d, w, mo or y, such as 30d", err)
	}
	return t, nil
}

// CountBack goes back by some h, d, w, mo or y. A month before 31 March is the last day of February.
func CountBack(now time.Time, count int, unit string) time.Time {
	if unit == "h" || count == 0 {
		return now.Add(-time.Duration(count) * time.Hour)
	}
	year, month, day := now.Date()
	switch unit {
	case "d":
		day -= count
	case "w":
		day -= 7 * count
	case "mo":
		month -= time.Month(count)
	case "y":
		year -= count
	}
	lastDay := time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
	hour, minute, second := now.Clock()
	wall := time.Date(year, month, min(day, lastDay), hour, minute, second, now.Nanosecond(), time.UTC)
	return FirstInstant(wall, now.Location())
}

// Month returns the year and the month of a text such as 2025-03 or March 2025.
func (d Date) Month() (year int, month time.Month, err error) {
	for _, date := range []Date{d, "1 " + d} {
		t, zoned, err := date.Wall()
		if err == nil && !zoned && t.Equal(StartOfDay(t.Year(), t.Month(), 1, time.UTC)) {
			return t.Year(), t.Month(), nil
		}
	}
	return 0, 0, fmt.Errorf("%.64q is not a year and month such as 2025-03", string(d))
}

// Wall returns the date as written, in UTC unless it has an offset of its own.
func (d Date) Wall() (t time.Time, zoned bool, err error) {
	const longest = 64
	text := strings.Join(strings.Fields(strings.ToUpper(string(d))), " ")
	if parts := dateParts.FindStringSubmatch(text[:min(len(text), longest)]); parts != nil && len(text) <= longest {
		day, clock, half, offset := parts[1], parts[2], parts[3], parts[4]
		if day, err = yearFirst(day); err != nil {
			return time.Time{}, false, fmt.Errorf("%.64q %w", string(d), err)
		}
		value, layout := timeOfDay(clock, half, offset)
		for _, dayLayout := range dayLayouts {
			if t, err := time.Parse(dayLayout+layout, dayMarks.Replace(day)+value); err == nil {
				return t, offset != "", nil
			}
		}
	}
	return time.Time{}, false, fmt.Errorf("%.64q is not a date: write 2024-04-01 or 2024-04-01T09:00:00-04:00", d)
}

// yearFirst rewrites a day such as 31/03/2025 as 2025-3-31, and refuses one that has two readings.
// A day with dots has only one, since every country that writes dots puts the day first.
func yearFirst(day string) (string, error) {
	parts := yearLast.FindStringSubmatch(day)
	if parts == nil {
		return day, nil
	}
	first, _ := strconv.Atoi(parts[1])
	second, _ := strconv.Atoi(parts[3])
	switch {
	case parts[2] == "." || first > 12 || first == second:
		return fmt.Sprintf("%s-%d-%d", parts[4], second, first), nil
	case second > 12:
		return fmt.Sprintf("%s-%d-%d", parts[4], first, second), nil
	}
	return "", errors.New("is not a date with one reading, as day or month may come first: " +
		"write the year first, as in 2024-04-01")
}

// timeOfDay returns the text and the layout that time.Parse needs after those of the day. half is AM, PM or empty.
func timeOfDay(clock, half, offset string) (value, layout string) {
	if clock == "" {
		return "", ""
	}
	if strings.Count(clock, ":") == 1 {
		clock += ":00"
	}
	if offset == "" || offset == "Z" || offset == "UTC" || offset == "GMT" {
		offset = "+00"
	}
	if layout = " 15:04:05"; half != "" {
		layout = " 3:04:05PM"
	}
	offset = (strings.ReplaceAll(offset, ":", "") + "00")[:len("+0000")] // Minutes may be left out.
	if offset == "+0000" {
		offset = "Z"
	}
	return " " + clock + half + offset, layout + "Z0700"
}

// LoadZone returns the IANA time zone of that name.
func LoadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" {
		return nil, fmt.Errorf("unknown time zone %q: give a name such as America/Montreal or UTC", name)
	}
	return zone, nil
}
