package pbs

import (
	"fmt"
	"time"

	"github.com/sluice-hpc/sluice/sources/input"
)

// Stamps are local and have no zone. Records that also give their time in Unix seconds tell the offset for those that
// do not, such as a suspension's.

const (
	day = 24 * 3600
	// Every zone's offset is a multiple of offsetStep, and at most greatestOffset. Both are in seconds.
	offsetStep, greatestOffset = 900, 14 * 3600
	// writingDelay is how many seconds a stamp may be from the time in its record.
	writingDelay = 30
)

// stampParser reads stamps. It remembers the last date, since a file's records share it.
type stampParser struct {
	date     [len("01/02/2006")]byte
	midnight int64
}

// wall returns a stamp, which has the length of stampLayout, in seconds as if it were in UTC.
func (p *stampParser) wall(stamp string) (int64, error) {
	date, clock := stamp[:len(p.date)], stamp[len(p.date)+1:]
	if date == string(p.date[:]) && stamp[len(date)] == ' ' && clock[2] == ':' && clock[5] == ':' {
		hours, hoursOK := input.Digits(clock[:2])
		minutes, minutesOK := input.Digits(clock[3:5])
		seconds, secondsOK := input.Digits(clock[6:])
		if hoursOK && minutesOK && secondsOK && hours < 24 && minutes < 60 && seconds < 60 {
			return p.midnight + (hours*60+minutes)*60 + seconds, nil
		}
	}
	t, err := time.Parse(stampLayout, stamp)
	if err != nil {
		return 0, fmt.Errorf("%q is not a time of the form MM/DD/YYYY HH:MM:SS", stamp)
	}
	copy(p.date[:], date)
	p.midnight = t.Truncate(day * time.Second).Unix()
	return t.Unix(), nil
}

// zoneOffset returns how far a stamp is ahead of UTC, if a zone explains its distance from the time in its record.
func zoneOffset(wall, unix int64) (offset int64, ok bool) {
	shifted := wall - unix + greatestOffset + writingDelay
	return shifted/offsetStep*offsetStep - greatestOffset,
		shifted >= 0 && shifted%offsetStep <= 2*writingDelay && shifted <= 2*(greatestOffset+writingDelay)
}

// logClock turns a log's stamps into Unix times. The fields are exported for gob.
type logClock struct {
	// Offset held at the Unix time LearnedAt, which is 0 while none is known.
	Offset, LearnedAt int64
	// Wall is the last stamp, as if it were in UTC, and Now the latest Unix time that the log has proved.
	Wall, Now int64
}

// learn takes the offset from a record that has a time of its own.
func (c *logClock) learn(wall, unix int64) bool {
	offset, ok := zoneOffset(wall, unix)
	if ok {
		c.Offset, c.LearnedAt = offset, unix
	}
	return ok
}

// instant returns the Unix time of a stamp. The cluster's zone is used only if it agrees with the log, and then adds
// what the log cannot tell: that the clocks have changed since the last record with a time of its own.
func (c *logClock) instant(wall int64, stamp string, local *input.Clock) (int64, error) {
	if c.LearnedAt != 0 && !c.agreesWith(local.Zone) {
		return wall - c.Offset, nil
	}
	at, err := local.Local(wall, stamp)
	if at.Early < c.Now-writingDelay { // the hour that autumn repeats has come round again
		return at.Late, err
	}
	return at.Early, err
}

func (c *logClock) agreesWith(zone *time.Location) bool {
	if zone == nil {
		return false
	}
	_, offset := time.Unix(c.LearnedAt, 0).In(zone).Zone()
	return int64(offset) == c.Offset
}
