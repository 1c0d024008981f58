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
	dateParts = regexp.MustCompile(`^(.+?)(?:(?:T|,? +)(\d\d?:\d\d(?::\d\d)?)(?:[.,]\d+)? ?([AP]M)? ?(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?$`)
	yearLast  = regexp.MustCompile(`^(\d\d?)([-/.])(\d\d?)[-/.](\d{4})$`)
	dayMarks  = strings.NewReplacer("/", "-", ". ", "-", ".", "-", ", ", "-", " ", "-")
	// No layout has a year of two digits: 01/02/03 has three readings.
	dayLayouts = []string{"2006-1-2", "2006-1", "20060102", "2-Jan-2006", "2-January-2006", "Jan-2-2006", "January-2-2006"}
)

// In returns the instant that the date names, or the zero time if it is empty.
// A nil zone stands for UTC.
func (d Date) In(zone *time.Location) (time.Time, error) {
	if d == "" {
		return time.Time{}, nil
	}
	t, zoned, err := d.Wall()
	if err != nil || zoned || zone == nil {
		return t, err
	}
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, zone), nil
}

// Wall returns the date as written, in UTC unless it has an offset of its own.
func (d Date) Wall() (t time.Time, zoned bool, err error) {
	const longest = 64
	text := strings.Join(strings.Fields(strings.ToUpper(string(d[:min(len(d), longest)]))), " ")
	if parts := dateParts.FindStringSubmatch(text); parts != nil {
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
	return time.Time{}, false, fmt.Errorf("%.64q is not a date: write 2024-04-01 or 2024-04-01T09:00:00-04:00", string(d))
}

// yearFirst turns round a day that ends in its year, if it has one reading.
// With dots, the day comes first wherever they are used.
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
	return "", errors.New("is not a date with one reading, as day or month may come first: write the year first, as in 2024-04-01")
}

// timeOfDay returns what follows the day, and its layout.
func timeOfDay(clock, half, offset string) (value, layout string) {
	if clock == "" {
		return "", ""
	}
	if strings.Count(clock, ":") == 1 {
		clock += ":00"
	}
	if offset == "" || offset[0] > '9' {
		offset = "+00"
	}
	if layout = " 15:04:05"; half != "" {
		layout = " 3:04:05PM"
	}
	if offset = (strings.ReplaceAll(offset, ":", "") + "00")[:5]; offset == "+0000" {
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
