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

// Read reads a file.
func (s *series) Read(r io.Reader, opts input.Options, out schemas.Receiver) (err error) {
	in := input.NewScanner(r)
	s.last, s.reader.mayHaveGaps, s.reader.isNewFile = opts, true, true
	s.reader.begin(&s.state, opts, out)
	for more := true; more && err == nil; {
		for more && len(in.Bytes()) < 4*maxAccountBytes {
			more = in.More()
		}
		// The window then ends with a whole line, unless the file or the limit on a line's length ends first.
		length := strings.LastIndexByte(in.Text(), '\n') + 1
		length, how := in.LineEnd(length), moreFollows
		if !more || in.Err() != nil && length == len(in.Bytes()) {
			how, more = fileEnds, false
		}
		var used int
		used, err = s.reader.read(input.Record{Line: in.Line(), Text: in.Text()[:length]}, how)
		if in.Advance(used); used == 0 && more { // a line that fills the window
			more = in.More()
		}
	}
	return s.reader.out.Finish(in, err, nil)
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
	// stamp is the last one that was parsed, and wall its value.
	stamp [len(stampLayout)]byte
	wall  int64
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
	r.framer = framer{text: lines.Text}
	limit := len(lines.Text)
	if how == moreFollows {
		limit -= maxAccountBytes
	}
	for number := lines.Line; used < limit && err == nil; {
		line, end := r.framer.lineAt(used)
		h, text, isHeader := cutHeader(line)
		var fault error
		described := isHeader && describesJob(h.kind, text)
		if described {
			fault = r.keys.parse(h.kind, text)
		}
		if described && (r.keys.account != "" || r.mayOpenAccount(line)) {
			next := end
			var ambiguity error
			end, ambiguity = r.framer.recordEnd(h, text, next, fault == nil)
			switch {
			case ambiguity != nil:
				fault = ambiguity
			case end > next:
				_, text, _ = cutHeader(input.Chomp(lines.Text[used:end]))
				fault = r.keys.parse(h.kind, text)
			case errors.Is(fault, errOpenAccount) && how == mayGrow && len(lines.Text)-next < maxAccountBytes:
				return used, nil
			}
		}
		r.source = input.Record{Line: number, Text: lines.Text[used:end]}
		cutShort := !strings.HasSuffix(r.source.Text, "\n")
		switch {
		case !isHeader && r.isNoRecord(line, number):
		case cutShort && (!isHeader || fault != nil || described && !r.keys.isWhole(h.kind)):
			err = r.out.Reject(r.source, input.ErrCutShort)
		case !isHeader:
			err = r.out.Reject(r.source, errNotARecord)
		case fault != nil:
			err = r.out.Reject(r.source, fault)
		default:
			err = r.record(h, described, used)
		}
		r.pastBanner = r.pastBanner || isHeader
		number, used = number+strings.Count(r.source.Text, "\n"), end
	}
	return used, err
}

func (r *logReader) mayOpenAccount(line string) bool {
	_, _, opens := opensAccount(line)
	return opens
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

// record takes a sound record, which starts at an offset in the framer's text.
func (r *logReader) record(h header, described bool, offset int) error {
	_, isBare := changeOfState[h.kind]
	if !described && !isBare {
		r.out.Skip()
		return nil
	}
	id, server, fault := parseID(h.id)
	if fault != nil && !described && h.id != "" && h.id[0] > '9' { // a reservation
		r.out.Skip()
		return nil
	}
	if fault == nil && h.stamp != string(r.stamp[:]) {
		if r.wall, fault = h.wall(); fault == nil {
			copy(r.stamp[:], h.stamp)
		}
	}
	if fault != nil {
		return r.out.Reject(r.source, fault)
	}
	if err := r.noticeJump(); err != nil {
		return err
	}
	if r.Server != server {
		r.Server = strings.Clone(server)
	}
	var at int64
	if described {
		at = r.keys.writtenAt(h.kind)
	}
	if at != 0 {
		r.Clock.learn(r.wall, at)
	} else if at, fault = r.instant(h, offset); fault != nil {
		return r.out.Reject(r.source, fault)
	}
	if r.out.Skip(); at < schemas.LatestTime {
		r.Clock.Now = max(r.Clock.Now, at)
	}
	if described {
		return r.describedJob(h.kind, id, &r.keys, at)
	}
	return r.bareRecord(h.kind, id, at)
}

// noticeJump passes on the open jobs if the record does not follow from the last one: records of theirs may be missing.
func (r *logReader) noticeJump() (err error) {
	const longestSetBack = 3 * 3600
	last := r.Clock.Wall
	wentBack := r.wall < last-longestSetBack || r.wall/day < last/day || r.isNewFile && r.wall < last
	if r.isNewFile = false; wentBack || r.mayHaveGaps && r.wall/day > last/day+1 {
		err = r.flush(everyJob)
		r.Clock, r.Unmatched = logClock{}, nil
	}
	r.Clock.Wall = r.wall
	return err
}

// instant returns the Unix time of a record's stamp. If no earlier record has told the offset, a later one may.
func (r *logReader) instant(h header, offset int) (int64, error) {
	const linesAhead = 10_000
	var keys attributes
	for lines := 0; r.Clock.LearnedAt == 0 && offset < len(r.framer.text) && lines < linesAhead; lines++ {
		var line string
		line, offset = r.framer.lineAt(offset)
		later, text, ok := cutHeader(line)
		if !ok || !describesJob(later.kind, text) || keys.parse(later.kind, text) != nil {
			continue
		}
		if wall, err := later.wall(); err == nil {
			r.Clock.learn(wall, keys.writtenAt(later.kind))
		}
	}
	return r.Clock.instant(r.wall, h.stamp, &r.local)
}
