package pbs

import (
	"errors"
	"strings"

	"github.com/sluice-hpc/sluice/sources/input"
)

// PBS escapes nothing, so a user's account may hold line breaks, and lines that look like records. This file finds
// where a record really ends: PBS writes the job's other keys after the account, on whatever line that ends.

// maxAccountBytes is how far the end of an account is looked for. It is the most that Linux passes as one argument.
const maxAccountBytes = 128 << 10

// lookahead is how much of a log must follow a record before it is read: an account, and the records after that.
const lookahead = maxAccountBytes + 16<<10

var errAmbiguous = errors.New("an account with line breaks in it hides which of these lines are records")

// framer cuts a text into records.
type framer struct {
	text string
	// strayEnd is the offset of the first line, not before the current one, that ends an account which it does not
	// begin. It is len(text) if there is none, and is valid once searched is set.
	strayEnd int
	searched bool
	scratch  attributes
	stamps   stampParser
	// submissions and starts are made when they are first needed.
	submissions, starts timeIndex
	// unlearnedUntil is the offset up to which no record tells how far the stamps are ahead of UTC.
	unlearnedUntil int
}

func (f *framer) reset(text string) {
	*f = framer{text: text, stamps: f.stamps, submissions: timeIndex{lines: f.submissions.lines[:0]}}
}

// framed is one record, or a line that is none.
type framed struct {
	header
	hasHeader bool
	// text follows the header on the first line.
	text string
	// job, server and wall are what the header says, unless it has a fault. wall is the stamp as if it were in UTC.
	job         jobID
	server      string
	wall        int64
	headerFault error
	// described says that the record has a job's keys, and fault is why they cannot be read.
	described bool
	fault     error
	// These are the offsets of its first line, and of what follows its first line and its last.
	start, firstLineEnd, end int
}

// recordAt returns the record that starts at an offset, and puts its keys into keys.
func (f *framer) recordAt(at int, keys *attributes) (r framed) {
	line, end := f.lineAt(at)
	r.header, r.text, r.hasHeader = cutHeader(line)
	r.start, r.firstLineEnd, r.end = at, end, end
	if !r.hasHeader {
		return r
	}
	if r.job, r.server, r.headerFault = parseID(r.id); r.headerFault == nil {
		r.wall, r.headerFault = f.stamps.wall(r.stamp)
	}
	if r.described = describesJob(r.kind, r.text); !r.described {
		return r
	}
	if r.fault = keys.parse(r.kind, r.text); !keys.hasAccount {
		return r
	}
	var ambiguity error
	if r.end, ambiguity = f.recordEnd(r.header, keys.quotesAccount, end, r.fault == nil); ambiguity != nil {
		r.fault = ambiguity
	} else if r.end > end {
		_, text, _ := cutHeader(input.Chomp(f.text[at:r.end]))
		r.fault = keys.parse(r.kind, text)
	}
	return r
}

// mayGoOn reports whether the record's account may end in lines that follow a text of some length.
func (r *framed) mayGoOn(length int) bool {
	return r.end == r.firstLineEnd && errors.Is(r.fault, errOpenAccount) && length-r.end < maxAccountBytes
}

// lineAt returns the line at an offset, without its line break, and the offset of the next.
func (f *framer) lineAt(at int) (line string, next int) {
	line, next = f.text[at:], len(f.text)
	if length := strings.IndexByte(line, '\n'); length >= 0 {
		line, next = line[:length], at+length+1
	}
	for line != "" && line[len(line)-1] == '\r' {
		line = line[:len(line)-1]
	}
	return line, next
}

// opensAccount reports whether a line starts a record that has an account.
func opensAccount(line string) (h header, text string, opens bool) {
	h, text, ok := cutHeader(line)
	_, _, rest := cutOwner(text)
	return h, text, ok && describesJob(h.kind, text) && strings.HasPrefix(rest, "account=")
}

// endsStrayAccount reports whether a line has the keys that follow an account, and not the account's start.
func endsStrayAccount(line string) bool {
	if !isRecord(line) {
		return strings.Contains(line, nameKey)
	}
	quote := strings.IndexByte(line, '"')
	if quote < 0 {
		return false
	}
	_, _, opens := opensAccount(line)
	return !opens && strings.Contains(line[quote:], `" project=`)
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
func (f *framer) endsAccountOf(h header, quoted bool, line string, sameTime bool) bool {
	if f.scratch.parseFromAccount(h.kind, line, quoted) != nil {
		return false
	}
	if !sameTime || f.scratch.writtenAt(h.kind) == 0 {
		return true
	}
	wall, err := f.stamps.wall(h.stamp)
	_, agrees := zoneOffset(wall, f.scratch.writtenAt(h.kind))
	return err == nil && agrees
}

// recordEnd returns the offset at which a record with an account ends. Its first line ends at next, and complete says
// that this line is a whole record by itself. Such a line goes on only if a stray end of the same time follows.
func (f *framer) recordEnd(h header, quoted bool, next int, complete bool) (end int, fault error) {
	if complete && !f.strayEndFollows(next) {
		return next, nil
	}
	end, closed, rivals := next, complete, false
	for at, limit := next, min(len(f.text), next+maxAccountBytes); at < limit; {
		line, after := f.lineAt(at)
		other, otherText, opens := opensAccount(line)
		switch {
		case opens && closed && f.scratch.parse(other.kind, otherText) != nil:
			return end, fault // the next stray end is that record's
		case (!closed || endsStrayAccount(line)) && f.endsAccountOf(h, quoted, line, complete):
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
