package schemas

import (
	"fmt"
	"strings"
	"time"
)

// Date is a time as a user wrote it: RFC 3339, or a date with an optional time
// of day that is read in some time zone.
type Date string

// Only layouts that put the year first: 01/02/2024 has two readings.
var dateLayouts = []string{
	"2006-1-2", "2006-1-2T15:04:05Z07:00", "2006-1-2T15:04Z07:00", "2006-1-2T15:04:05", "2006-1-2T15:04", "2006-1",
}

var dateSpelling = strings.NewReplacer("/", "-", " ", "T")

// In returns the instant that the date names, or the zero time if it is empty.
// A nil zone stands for UTC.
func (d Date) In(zone *time.Location) (time.Time, error) {
	if d == "" {
		return time.Time{}, nil
	}
	if zone == nil {
		zone = time.UTC
	}
	text := dateSpelling.Replace(strings.ToUpper(strings.TrimSpace(string(d))))
	for _, layout := range dateLayouts {
		if t, err := time.ParseInLocation(layout, text, zone); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a date: write 2024-04-01 or 2024-04-01T09:00:00-04:00", string(d))
}

// Bounds returns the span in Unix seconds. An open end is 0 or LatestTime.
func (s Span) Bounds(zone *time.Location) (since, until int64, err error) {
	if since, err = s.Since.unix(zone, 0); err != nil {
		return 0, 0, fmt.Errorf("since: %w", err)
	}
	if until, err = s.Until.unix(zone, LatestTime); err != nil {
		return 0, 0, fmt.Errorf("until: %w", err)
	}
	if until <= since {
		return 0, 0, fmt.Errorf("until %s is not after since %s", s.Until, s.Since)
	}
	return since, until, nil
}

func (d Date) unix(zone *time.Location, ifEmpty int64) (int64, error) {
	if d == "" {
		return ifEmpty, nil
	}
	t, err := d.In(zone)
	return min(max(t.Unix(), 0), LatestTime), err
}
