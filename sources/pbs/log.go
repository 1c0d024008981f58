package pbs

import (
	"errors"
	"io"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

// ReadAccounting reads one file of the accounting log. The jobs that it leaves open are reported as they stand.
func ReadAccounting(r io.Reader, opts input.Options, out schemas.Receiver) error {
	var files series
	if err := files.Read(r, opts, out); err != nil {
		return err
	}
	return files.Close(out)
}

// series reads the files of one import. Those that follow one another are read as one log.
type series struct {
	state  logState
	reader logReader
	last   input.Options
}

// windowBytes is how much of a file is looked at together. The last lookahead bytes of it are looked at again.
const windowBytes = 4 * lookahead

// Read reads a file.
func (s *series) Read(r io.Reader, opts input.Options, out schemas.Receiver) (err error) {
	in := input.NewScanner(r)
	s.last, s.reader.mayHaveGaps, s.reader.isNewFile = opts, true, true
	s.reader.begin(&s.state, opts, out)
	for how := moreFollows; how != fileEnds && err == nil; {
		length, atEnd := wholeLines(in, windowBytes)
		if atEnd {
			how = fileEnds
		}
		var used int
		used, err = s.reader.read(input.Record{Line: in.Line(), Text: in.Text()[:length]}, how)
		in.Advance(used)
	}
	return s.reader.out.Finish(in, err, nil)
}

// wholeLines returns the length of the first lines that come to so many bytes, or of all that are left.
func wholeLines(in *input.Scanner, least int) (length int, atEnd bool) {
	for len(in.Bytes()) < least {
		if !in.More() {
			return len(in.Bytes()), true
		}
	}
	length = strings.LastIndexByte(in.Text()[:least], '\n') + 1
	end := in.LineEnd(length)
	return end, end == length || in.Text()[end-1] != '\n'
}

// Close reports the jobs that have not ended.
func (s *series) Close(out schemas.Receiver) error {
	s.reader.begin(&s.state, s.last, out)
	return s.reader.finish(s.reader.flush(everyJob))
}

// logReader reads the text of a log.
type logReader struct {
	tracker
	local input.Clock
	// mayHaveGaps says that days without records may be files that are not being read.
	mayHaveGaps bool
	// isNewFile says that an import's next file has begun, and has had no record of a job yet.
	isNewFile bool
	// pastBanner says that the file has had a record.
	pastBanner bool
	framer     framer
	keys       attributes
}

func (r *logReader) begin(state *logState, opts input.Options, out schemas.Receiver) {
	r.logState, r.out, r.pastBanner = state, input.NewEmitter(opts, out), false
	if r.local.Zone != opts.Zone {
		r.local = input.Clock{Zone: opts.Zone}
	}
}

// finish ends some lines that are no file of their own, so that it is no error if all were rejected.
func (r *logReader) finish(err error) error {
	r.out.Skip()
	return r.out.Finish(input.NewScanner(strings.NewReader("")), err, nil)
}

// ending says what follows a text.
type ending int

const (
	moreFollows ending = iota
	// mayGrow means that the text is all that has been written so far.
	mayGrow
	fileEnds
)

var errNotARecord = errors.New(`not a record of the form "MM/DD/YYYY HH:MM:SS;type;id;text"`)

// read takes the records of some lines, and returns how many bytes it has used. It leaves those at the end that may
// be part of a record which goes on in later lines.
func (r *logReader) read(lines input.Record, how ending) (used int, err error) {
	r.framer.reset(lines.Text)
	limit := len(lines.Text)
	if how == moreFollows {
		limit -= lookahead
	}
	for number := lines.Line; used < limit && err == nil; {
		next := r.framer.recordAt(used, &r.keys)
		if how == mayGrow && next.mayGoOn(len(lines.Text)) {
			break
		}
		r.source = input.Record{Line: number, Text: lines.Text[used:next.end]}
		r.inSpan = used < r.Span.End
		spanEnd := r.Span.End
		leavesSpan := r.inSpan && next.end > spanEnd
		if leavesSpan {
			next.fault = errAmbiguous
		}
		r.noteSpanAfter(&next)
		if err = r.take(&next); leavesSpan {
			r.noteSpansOfLines(spanEnd, next.end)
		}
		r.pastBanner = r.pastBanner || next.hasHeader
		number, used = number+1, next.end
		if next.end > next.firstLineEnd {
			number += strings.Count(lines.Text[next.firstLineEnd:next.end], "\n")
		}
	}
	r.Span.End, r.inSpan = max(r.Span.End-used, 0), false
	return used, err
}

// take passes on, rejects or skips a record.
func (r *logReader) take(record *framed) error {
	cutShort := !strings.HasSuffix(r.source.Text, "\n")
	switch {
	case !record.hasHeader && r.isNoRecord(input.Chomp(r.source.Text), r.source.Line):
		return nil
	case cutShort && (!record.hasHeader || record.fault != nil || record.described && !r.keys.isWhole(record.kind)):
		return r.out.Reject(r.source, input.ErrCutShort)
	case !record.hasHeader:
		return r.out.Reject(r.source, errNotARecord)
	case record.fault != nil:
		return r.out.Reject(r.source, record.fault)
	}
	return r.apply(record)
}

// isNoRecord reports whether a line is blank, a comment, or what a login prints before the first record.
func (r *logReader) isNoRecord(line string, number int) bool {
	return input.Blank(line) || line[0] == '#' || !r.pastBanner && number < 1000 && !strings.Contains(line, "=")
}

// isWhole is asked about a last line that has no line break. It reports whether the keys that figures rest on are
// proved whole by later ones. It drops resource_assigned, which comes last.
func (a *attributes) isWhole(kind byte) bool {
	_, hasWalltime := parseDuration(a.walltime)
	hadAssigned := a.assigned != ""
	a.assigned = ""
	if kind == started || kind == pruned || kind == phaseOpened {
		return hadAssigned || a.execVnode == "" && strings.Contains(a.request, "walltime=")
	}
	return kind == queued && strings.Contains(a.request, "select=") || a.hasRunCount || hasWalltime
}

// apply takes a record whose keys are sound.
func (r *logReader) apply(record *framed) (fault error) {
	kind := record.kind
	if !record.described && (changeOfState[kind] == "" || record.isOfReservation()) {
		r.out.Skip()
		return nil
	}
	var at int64
	if record.described {
		at = r.keys.writtenAt(kind)
	}
	if fault = record.headerFault; fault == nil && r.inSpan && !r.Span.admits(kind, record.wall, at, r.keys.start) {
		fault = errInAccount
	}
	if fault != nil {
		return r.out.Reject(r.source, fault)
	}
	if err := r.noticeJump(record.wall); err != nil {
		return err
	}
	if r.Server != record.server {
		r.Server = strings.Clone(record.server)
	}
	if at == 0 {
		r.learnAhead(record.start)
		if at, fault = r.Clock.instant(record.wall, record.stamp, &r.local); fault != nil {
			return r.out.Reject(r.source, fault)
		}
	} else if !r.inSpan || r.Clock.LearnedAt == 0 {
		r.Clock.learn(record.wall, at)
	}
	if r.out.Skip(); at < schemas.LatestTime {
		r.Clock.Now = max(r.Clock.Now, at)
	}
	if record.described {
		return r.describedJob(kind, record.job, &r.keys, at)
	}
	return r.bareRecord(kind, record.job, at)
}

// noticeJump passes on the open jobs if the record does not follow from the last one: records of theirs may be missing.
func (r *logReader) noticeJump(wall int64) (err error) {
	const longestSetBack = 3 * 3600
	last := r.Clock.Wall
	wentBack := wall < last-longestSetBack || wall/day < last/day || r.isNewFile && wall < last
	if r.isNewFile = false; wentBack || r.mayHaveGaps && wall/day > last/day+1 {
		err = r.flush(everyJob)
		r.Clock, r.Unmatched = logClock{}, nil
	}
	r.Clock.Wall = wall
	return err
}

// learnAhead takes the stamps' offset, unless it is known, from the first record from some place on that tells it.
func (r *logReader) learnAhead(offset int) {
	if r.Clock.LearnedAt != 0 || offset < r.framer.unlearnedUntil {
		return
	}
	const linesAhead = 10_000
	var keys attributes
	for lines := 0; r.Clock.LearnedAt == 0 && offset < len(r.framer.text) && lines < linesAhead; lines++ {
		var line string
		line, offset = r.framer.lineAt(offset)
		later, text, ok := cutHeader(line)
		if !ok || !describesJob(later.kind, text) || keys.parse(later.kind, text) != nil {
			continue
		}
		if wall, err := r.framer.stamps.wall(later.stamp); err == nil {
			r.Clock.learn(wall, keys.writtenAt(later.kind))
		}
	}
	if r.Clock.LearnedAt == 0 {
		r.framer.unlearnedUntil = offset
	}
}
