// Package logfile follows a scheduler's accounting log as it grows, on this machine or another. The log is one file
// that is appended to and perhaps rotated, or a folder with a file for each day. Old files may be compressed.
package logfile

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/scheduler"
	"github.com/sluice-hpc/sluice/sources/shell"
)

// Log describes a scheduler's log, which has a record on each line.
//
// State is what its reader keeps from one chunk to the next, such as the jobs that have started and not ended. It is
// saved in the cursor by encoding/gob, must stay under 64 MiB there, and is the zero value at the start of the log.
// A reader that keeps nothing uses struct{}. After a truncation the files are read again, with the state as it is.
type Log[State any] struct {
	// Daily means that the log's path is a folder of files named YYYYMMDD. Otherwise it is the file that is written.
	Daily bool
	// DefaultPath finds the log of a cluster whose entry in the site file has no accounting_file.
	DefaultPath func(context.Context, *shell.Shell) (string, error)
	// IsRecord tells a line that should be a record from a comment or a blank one. The line has its line break.
	IsRecord func(line string) bool
	// Check returns the fault of a record. It is asked only until one passes, which proves the file to be the log.
	Check func(line string) error
	// Read passes on the runs of a chunk, and rejects its faulty records. An error leaves the cursor where it was.
	Read func(state *State, chunk Chunk, into schemas.Receiver) error
	// OpenRuns passes on all the runs that have not ended, whenever the end of the log is reached. It may be nil.
	OpenRuns func(ctx context.Context, state *State, into schemas.Receiver) error
}

// Chunk is some whole lines of one file.
type Chunk struct {
	Path string
	// Records yields the lines for which IsRecord holds, with their numbers in the file.
	Records iter.Seq[input.Record]
	// Lines is all the text, with the number of its first line, for a log whose records may span lines.
	Lines input.Record
}

// Follower reads a log through rotations and truncations. It serves one caller at a time.
type Follower[State any] struct {
	log   Log[State]
	files logFiles
	scope scope
}

// scope is the runs that are wanted.
type scope struct {
	// Start is the earliest end, in Unix seconds.
	Start    int64
	Accounts []string
}

// cursor is all that a follower knows of what it has read.
type cursor[State any] struct {
	// Version is cursorVersion, or 0 in a cursor of format 1.
	Version  int
	Scope    scope
	Position position
	State    State
	// Recognised says that some line has been a record, so the file is the right one.
	Recognised bool
	// FirstEnd is when the first run in the unbroken part of the log ended, in Unix seconds; 0 until there is one.
	FirstEnd int64
	Longest  longestRuns
}

// cursorVersion rises when a cursor must know more. The log is then read again from its start.
const cursorVersion = 2

// NewFollower returns the follower of a cluster's log. It reads nothing yet.
func NewFollower[State any](target scheduler.Target, log Log[State]) (*Follower[State], error) {
	zone, err := target.Location()
	if err != nil {
		return nil, err
	}
	start, err := target.Start.In(zone)
	return &Follower[State]{
		log: log,
		files: logFiles{
			shell: shell.New(target.Access), path: target.AccountingFile, daily: log.Daily, isRecord: log.IsRecord,
			decompress: target.Decompress,
		},
		scope: scope{Start: max(start.Unix(), 0), Accounts: slices.Sorted(slices.Values(target.Accounts))},
	}, err
}

// Follow is schemas.Source.Follow. With no cursor, it reads from the start of the oldest file.
func (f *Follower[State]) Follow(
	ctx context.Context, encoded []byte, into schemas.Receiver,
) (schemas.LogPosition, error) {
	var c cursor[State]
	if encoded != nil {
		if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&c); err != nil {
			return schemas.LogPosition{}, fmt.Errorf("the position in the accounting log: %w", err)
		}
	}
	// In another scope, runs that were passed over may be wanted.
	sameScope := c.Scope.Start == f.scope.Start && slices.Equal(c.Scope.Accounts, f.scope.Accounts)
	if c.Version != cursorVersion || !sameScope {
		c = cursor[State]{Version: cursorVersion, Scope: f.scope}
	}
	more, err := f.advance(ctx, &c, into)
	if err != nil {
		return schemas.LogPosition{}, err
	}
	var buffer bytes.Buffer
	err = gob.NewEncoder(&buffer).Encode(c)
	next := schemas.LogPosition{Cursor: buffer.Bytes(), More: more}
	if c.FirstEnd != 0 {
		next.CoveredFrom = max(c.FirstEnd, c.Scope.Start)
	}
	if f.log.OpenRuns == nil {
		next.UncoveredSeconds = c.Longest.seconds()
	}
	return next, err
}

func (f *Follower[State]) advance(ctx context.Context, c *cursor[State], into schemas.Receiver) (more bool, err error) {
	if f.files.path == "" {
		if f.files.path, err = f.log.DefaultPath(ctx, f.files.shell); err != nil {
			return false, fmt.Errorf("looking for the log, as the site file gives no accounting_file: %w", err)
		}
	}
	step, err := f.files.next(ctx, c.Position)
	if err != nil {
		return false, err
	}
	if step.lost {
		c.FirstEnd = 0
		last := input.Record{Line: c.Position.Lines, Text: lastLine(c.Position.Anchor)}
		const reason = "this record was read, but its file has since been truncated or replaced and no rotated copy " +
			"is beside it: records that followed it may be missing"
		path := f.files.pathOf(logFile{name: c.Position.File})
		if err := into.Reject(input.NewReject(path, last, reason)); err != nil {
			return false, err
		}
	}
	wanted := scoped{Receiver: into, scope: c.Scope, firstEnd: &c.FirstEnd, longest: &c.Longest}
	for _, lines := range step.chunks {
		chunk := Chunk{
			Path: f.files.pathOf(logFile{name: lines.from.File}), Records: f.records(lines),
			Lines: input.Record{Line: lines.from.Lines + 1, Text: lines.lines},
		}
		if !c.Recognised {
			if c.Recognised, err = f.recognise(chunk); err != nil {
				return false, err
			}
		}
		if err := f.log.Read(&c.State, chunk, wanted); err != nil {
			return false, err
		}
	}
	if c.Position = step.to; !step.more && f.log.OpenRuns != nil {
		return false, f.log.OpenRuns(ctx, &c.State, wanted)
	}
	return step.more, nil
}

func (f *Follower[State]) records(c chunk) iter.Seq[input.Record] {
	return func(yield func(input.Record) bool) {
		record := input.Record{Line: c.from.Lines}
		for record.Text = range strings.Lines(c.lines) {
			if record.Line++; f.log.IsRecord(record.Text) && !yield(record) {
				return
			}
		}
	}
}

// recognise reports whether a chunk has a sound record. It is an error if it has only others.
func (f *Follower[State]) recognise(chunk Chunk) (found bool, err error) {
	for record := range chunk.Records {
		fault := f.log.Check(record.Text)
		if fault == nil {
			return true, nil
		}
		if err == nil {
			err = fmt.Errorf("%s is not an accounting file: %w", chunk.Path, input.AtLine(record.Line, fault))
		}
	}
	return false, err
}

func lastLine(text []byte) string {
	lines := input.Chomp(string(text))
	return lines[strings.LastIndexByte(lines, '\n')+1:]
}

// scoped passes on only the runs in a scope. Of all runs, it notes the first end and the greatest length.
type scoped struct {
	schemas.Receiver
	scope
	firstEnd *int64
	longest  *longestRuns
}

func (s scoped) Job(job *schemas.Job) error {
	// A job that never started is dated by its submission, which may be long before its record was written.
	if *s.firstEnd == 0 && job.Start != 0 {
		*s.firstEnd = job.End
	}
	s.longest.add(job)
	isOthers := !scheduler.InAccounts(s.Accounts, job.Account)
	endedEarlier := job.End != 0 && job.End < s.Start
	// A change of state tells neither the account nor the end of its run, which may be one that is wanted.
	if (isOthers || endedEarlier) && !job.IsStateChange() {
		return nil
	}
	return s.Receiver.Job(job)
}
