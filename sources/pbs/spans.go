package pbs

import (
	"errors"
	"strings"
)

// An account can imitate the end of its own record, then whole records, and then the start of one more, which PBS
// ends with the job's true keys. Every line of that is a sound record. The true keys still have the time at which the
// first line was written, though, so only the lines up to a record of that same time can be such an account's text.
// This file finds those spans of lines. Sound records stand in them too, where jobs were submitted in one second, so a
// record in a span is rejected only if its times do not fit. A run that rests on a span alone has no known size.

var errInAccount = errors.New("this line may be part of a job's account, which can imitate records, " +
	"and its times do not fit its place in the log")

// queueDelay is how many seconds after the time in its keys PBS stamps the record of a submission or a start.
const queueDelay = 2

// span is some lines that may be the text of an account. The fields are exported for gob.
type span struct {
	// End is the offset that follows them in the text that is still to be read.
	End int
	// From and To bound their stamps, as if those were in UTC. Offset is how far the stamps are ahead of it.
	From, To, Offset int64
}

// admits reports whether a record has times with which PBS could have written it in the span. at is the Unix time in
// its keys, or 0.
func (s *span) admits(kind byte, wall, at, start int64) bool {
	now := wall - s.Offset
	startsLate := (kind == started || kind == pruned) && start < now-writingDelay
	return s.From <= wall && wall <= s.To && at <= now+writingDelay && !startsLate
}

// noteSpanAfter looks for the lines that may go on with the account of the record that was just framed.
func (r *logReader) noteSpanAfter(record *framed) {
	altersAccount := record.kind == altered && strings.Contains(record.text, `Account_Name="`)
	if record.headerFault != nil || !altersAccount && (!record.described || !r.keys.hasAccount) {
		return
	}
	id, wall := record.job, record.wall
	if r.inSpan && (wall < r.Span.From || wall > r.Span.To) {
		return // it will be rejected, and must not draw later records into the span
	}
	r.noteOddAccount(record, altersAccount)
	r.learnAhead(record.start)
	found := span{From: wall, To: wall + writingDelay, Offset: r.Clock.Offset}
	if altersAccount {
		found.End = r.framer.endOfAlteredAccount(record.end)
		found.To = max(found.To, r.framer.stampAt(found.End))
	} else if r.mayImitate(record, id) {
		found.End = r.endOfImitation(record, id, wall-found.Offset)
	}
	if r.inSpan {
		r.Span.End = max(r.Span.End, found.End)
	} else if found.End != 0 {
		r.Span = found
	}
}

// unknownLength is that of an account which qalter has set, or which could not be read in the same way each time.
const unknownLength = -1

// noteOddAccount remembers a record's account if it was not read, or has the keys that follow an account, so that in
// another kind of record it may seem to end there.
func (r *logReader) noteOddAccount(record *framed, altersAccount bool) {
	isUnread := altersAccount || record.fault != nil
	if !isUnread && !strings.Contains(r.keys.account, nameKey) {
		return
	}
	if r.OddAccounts == nil || len(r.OddAccounts) == maxOpenJobs {
		r.OddAccounts = map[uint64]int{}
	}
	length := len(r.keys.account)
	before, known := r.OddAccounts[record.job.Number]
	if isUnread || known && before != length || !known && record.kind != queued {
		length = unknownLength
	}
	r.OddAccounts[record.job.Number] = length
}

// noteSpansOfLines is for the lines after a span that a record in the span seems to include. If that record is an
// account's text, they are records of their own, whose accounts may go on in turn.
func (r *logReader) noteSpansOfLines(from, to int) {
	for from < to {
		record := r.framer.recordAt(from, &r.keys)
		record.fault, r.inSpan = errAmbiguous, from < r.Span.End
		r.noteSpanAfter(&record)
		from = record.firstLineEnd
	}
}

// mayImitate reports whether a record's account may go on beyond what was read of it. All the records of a job repeat
// its account, whose text can pass for the end of only one kind of them. So a later record that agrees with the one
// before is whole.
func (r *logReader) mayImitate(record *framed, id jobID) bool {
	isFirst := record.kind == queued || record.kind == started && !r.keys.quotesAccount // Torque's Q has no account
	if length, isOdd := r.OddAccounts[id.Number]; isFirst || isOdd && length != len(r.keys.account) {
		return true
	}
	job := r.Jobs[id]
	if job == nil && id.Task >= 0 {
		job = r.Jobs[jobID{id.Number, wholeArray}]
	}
	return job != nil && job.AccountLength != len(r.keys.account)
}

// endOfImitation returns the offset after the last line that may have the true keys of a record that was written at a
// Unix time, or 0.
func (r *logReader) endOfImitation(record *framed, id jobID, at int64) int {
	f := &r.framer
	end := min(len(f.text), record.firstLineEnd+lookahead)
	switch record.kind {
	case queued:
		end = min(end, f.submissions.endOfLinesBy(at, f, queued))
	case started:
		end = min(end, f.starts.endOfLinesBy(at, f, started))
	}
	var start int
	for ; end > max(record.end, r.Span.End); end = start {
		start = strings.LastIndexByte(f.text[:end-1], '\n') + 1
		if start > record.firstLineEnd+maxAccountBytes {
			continue
		}
		line, next := f.lineAt(start)
		if f.scratch.parseFromAccount(record.kind, line, r.keys.quotesAccount) != nil {
			continue
		}
		if written := f.scratch.writtenAt(record.kind); at-queueDelay <= written && written <= at {
			if r.isConfirmed(line, next, id) {
				return 0
			}
			return next
		}
	}
	return 0
}

// isConfirmed reports whether the last line of a span, whose keys are in the framer's scratch, is proved to be a record
// of its own by the line that follows. That is so throughout a log that has been sorted by job.
func (r *logReader) isConfirmed(line string, next int, owner jobID) bool {
	f, submit := &r.framer, r.framer.scratch.submit
	last, _, hasHeader := cutHeader(line)
	id, _, err := parseID(last.id)
	following, _ := f.lineAt(next)
	h, text, _ := cutHeader(following)
	known := r.Jobs[id]
	isRepeated := known != nil && (last.kind == queued || known.isRunning())
	return hasHeader && err == nil && id != owner && !isRepeated && h.id == last.id && h.kind != last.kind &&
		describesJob(h.kind, text) && f.scratch.parse(h.kind, text) == nil && f.scratch.submit == submit
}

// endOfAlteredAccount returns the offset after the last line from some offset on that may close the quotes of an
// account which qalter has set, or 0. Only other altered values would follow on that line.
func (f *framer) endOfAlteredAccount(from int) (end int) {
	for at := from; at < min(len(f.text), from+maxAccountBytes); {
		var line string
		line, at = f.lineAt(at)
		if quote := strings.LastIndexByte(line, '"'); quote >= 0 && !strings.HasSuffix(line, " ") &&
			!strings.Contains(line[quote:], " ctime=") && !strings.Contains(line[quote:], " Exit_status=") {
			end = at
		}
	}
	return end
}

// stampAt returns the stamp of the line at an offset, as if it were in UTC, or 0 if it has none.
func (f *framer) stampAt(offset int) (wall int64) {
	line, _ := f.lineAt(offset)
	if h, _, hasHeader := cutHeader(line); hasHeader {
		wall, _ = f.stamps.wall(h.stamp)
	}
	return wall
}
