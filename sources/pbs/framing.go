package pbs

import (
	"errors"
	"strings"
)

// PBS escapes nothing, so a user's account may hold line breaks, and lines that look like records. This file finds
// where a record really ends: PBS writes the job's other keys after the account, on whatever line that ends.

// maxAccountBytes is how far the end of an account is looked for. It is the most that Linux passes as one argument.
const maxAccountBytes = 128 << 10

var errAmbiguous = errors.New("an account with line breaks in it hides which of these lines are records")

// framer cuts a text into records.
type framer struct {
	text string
	// strayEnd is the offset of the first line, not before the current one, that ends an account which it does not
	// begin. It is len(text) if there is none, and is valid once searched is set.
	strayEnd int
	searched bool
	scratch  attributes
}

// lineAt returns the line at an offset, without its line break, and the offset of the next.
func (f *framer) lineAt(at int) (line string, next int) {
	line, _, found := strings.Cut(f.text[at:], "\n")
	if next = at + len(line); found {
		next++
	}
	return strings.TrimRight(line, "\r"), next
}

// opensAccount reports whether a line starts a record that has an account.
func opensAccount(line string) (h header, text string, opens bool) {
	h, text, ok := cutHeader(line)
	var owner attributes
	return h, text, ok && describesJob(h.kind, text) && strings.HasPrefix(owner.cutOwner(text), "account=")
}

// endsStrayAccount reports whether a line has the keys that follow an account, and not the account's start.
func endsStrayAccount(line string) bool {
	if !isRecord(line) {
		return strings.Contains(line, nameKey)
	}
	_, _, opens := opensAccount(line)
	return !opens && strings.Contains(line, `" project=`)
}

// strayEndFollows reports whether an account that is open at an offset may end on a later line.
func (f *framer) strayEndFollows(at int) bool {
	if !f.searched || f.strayEnd < at {
		for f.searched, f.strayEnd = true, at; f.strayEnd < len(f.text); {
			line, next := f.lineAt(f.strayEnd)
			if endsStrayAccount(line) {
				break
			}
			f.strayEnd = next
		}
	}
	return f.strayEnd < min(len(f.text), at+maxAccountBytes)
}

// endsAccountOf reports whether a line ends with the keys of a record that began on an earlier one.
func (f *framer) endsAccountOf(h header, quote, line string, sameTime bool) bool {
	f.scratch = attributes{}
	if !strings.Contains(line, nameKey) || f.scratch.parseFromAccount(h.kind, quote+line) != nil {
		return false
	}
	if !sameTime || f.scratch.writtenAt(h.kind) == 0 {
		return true
	}
	wall, err := h.wall()
	_, agrees := zoneOffset(wall, f.scratch.writtenAt(h.kind))
	return err == nil && agrees
}

// recordEnd returns the offset at which a record with an account ends. Its first line ends at next, and complete says
// that this line is a whole record by itself. Such a line goes on only if a stray end of the same time follows.
func (f *framer) recordEnd(h header, text string, next int, complete bool) (end int, fault error) {
	if complete && !f.strayEndFollows(next) {
		return next, nil
	}
	var quote string
	if strings.HasPrefix(f.scratch.cutOwner(text), `account="`) {
		quote = `"`
	}
	end, closed, rivals := next, complete, false
	for at, limit := next, min(len(f.text), next+maxAccountBytes); at < limit; {
		line, after := f.lineAt(at)
		other, otherText, opens := opensAccount(line)
		switch {
		case opens && closed && f.scratch.parse(other.kind, otherText) != nil:
			return end, fault // the next stray end is that record's
		case (!closed || endsStrayAccount(line)) && f.endsAccountOf(h, quote, line, complete):
			if end, closed = after, true; rivals {
				fault = errAmbiguous
			}
		case opens && complete && other.kind == h.kind && other.stamp == h.stamp:
			rivals = true // a stray end could as well be that record's
		}
		at = after
	}
	return end, fault
}
