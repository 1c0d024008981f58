package pbs

import (
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/sluice-hpc/sluice/sources/input"
)

// timeIndex lists the lines of a text that end with the keys of one kind of record, whatever they start with.
type timeIndex struct {
	made  bool
	lines []timedLine
}

type timedLine struct {
	// end is the offset after the line, and earliest the least Unix time in its keys and in those of later lines.
	end      int
	earliest int64
}

// endOfLinesBy returns the offset after the last line whose keys were written at a Unix time or before, or 0.
// The kind is queued or started, and the same in each call.
func (x *timeIndex) endOfLinesBy(at int64, f *framer, kind byte) int {
	if !x.made {
		x.make(f, kind)
	}
	if n := sort.Search(len(x.lines), func(i int) bool { return x.lines[i].earliest > at }); n > 0 {
		return x.lines[n-1].end
	}
	return 0
}

func (x *timeIndex) make(f *framer, kind byte) {
	x.made = true
	for at := 0; at < len(f.text); {
		var line string
		line, at = f.lineAt(at)
		if written, found := timeInLastKeys(line, kind); found {
			x.lines = append(x.lines, timedLine{at, written})
		}
	}
	earliest := int64(math.MaxInt64)
	for i, line := range slices.Backward(x.lines) {
		earliest = min(earliest, line.earliest)
		x.lines[i].earliest = earliest
	}
}

// timeInLastKeys returns the time at which a line's last keys were written, if they are those of a submission or of a
// start, as kind says. PBS writes qtime, etime and start in that order.
func timeInLastKeys(line string, kind byte) (unix int64, found bool) {
	const queueKey = " qtime="
	at := lastKey(line, queueKey)
	if at < 0 {
		return 0, false
	}
	value, rest := cutValue(line[at+len(queueKey):])
	_, rest = cutValue(rest)
	rest, hasStart := strings.CutPrefix(rest, "start=")
	if hasStart != (kind == started) || hasStart && strings.Contains(rest, "Exit_status=") {
		return 0, false
	}
	if hasStart {
		value, _ = cutValue(rest)
	}
	return input.Digits(value)
}
