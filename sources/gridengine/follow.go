package gridengine

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/shell"
)

// Follower reads a cluster's accounting file as it grows, through rotations and
// truncations. It serves one caller at a time.
type Follower struct {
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
type cursor struct {
	// Version is cursorVersion, or 0 in a cursor of format 1.
	Version    int
	Scope      scope
	Position   position
	Unfinished unfinished
	// Recognised says that some line has been a record, so the file is the right one.
	Recognised bool
	// FirstEnd is when the first run in the unbroken part of the log ended, in Unix seconds; 0 until there is one.
	FirstEnd int64
}

// cursorVersion rises when a cursor must know more. The log is then read again from its start.
const cursorVersion = 1

// NewFollower returns the follower of a cluster of the site file. It reads nothing
// yet. decompress copies the text of a compressed file.
func NewFollower(cluster site.Cluster, decompress func(io.Writer, io.Reader) error) (*Follower, error) {
	zone, err := cluster.Location()
	if err != nil {
		return nil, err
	}
	start, err := cluster.Start.In(zone)
	return &Follower{
		files: logFiles{shell: shell.New(cluster.Access), path: cluster.AccountingFile, decompress: decompress},
		scope: scope{Start: max(start.Unix(), 0), Accounts: slices.Sorted(slices.Values(cluster.Accounts))},
	}, err
}

// Follow reads the next chunk of the log after a cursor, or with none from the start of the oldest rotated file.
func (f *Follower) Follow(ctx context.Context, encoded []byte, into schemas.Receiver) (schemas.LogPosition, error) {
	var c cursor
	if encoded != nil {
		if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&c); err != nil {
			return schemas.LogPosition{}, fmt.Errorf("the position in the accounting file: %w", err)
		}
	}
	// In another scope, runs that were passed over may be wanted.
	sameScope := c.Scope.Start == f.scope.Start && slices.Equal(c.Scope.Accounts, f.scope.Accounts)
	if c.Version != cursorVersion || !sameScope {
		c = cursor{Version: cursorVersion, Scope: f.scope}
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
	return next, err
}

func (f *Follower) advance(ctx context.Context, c *cursor, into schemas.Receiver) (more bool, err error) {
	if err := f.files.locate(ctx); err != nil {
		return false, err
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
		if err := into.Reject(input.NewReject(f.files.path, last, reason)); err != nil {
			return false, err
		}
	}
	for _, p := range step.chunks {
		if err := c.read(p, f.files.pathOf(logFile{name: p.from.File}), scoped{into, c}); err != nil {
			return false, err
		}
	}
	c.Position = step.to
	return step.more, nil
}

func lastLine(text []byte) string {
	lines := input.Chomp(string(text))
	return lines[strings.LastIndexByte(lines, '\n')+1:]
}

// read passes on the runs of a chunk.
func (c *cursor) read(p chunk, name string, into schemas.Receiver) error {
	runs := newRuns(input.Options{Name: name}, into)
	before, err := c.Unfinished.restore(runs)
	if err != nil {
		return err
	}
	var parser lineParser
	var firstFault error
	record := input.Record{Line: p.from.Lines}
	for record.Text = range strings.Lines(p.lines) {
		record.Line++
		line, parse := recordIn(record.Text), parser.colons
		if line == "" {
			continue
		}
		if line[0] == '{' {
			parse = parser.json
		}
		fault := parse(line)
		if c.Recognised = c.Recognised || fault == nil; firstFault == nil {
			firstFault = input.AtLine(record.Line, fault)
		}
		if err := runs.add(&parser.entry, record, fault); err != nil {
			return err
		}
	}
	if !c.Recognised && firstFault != nil {
		return fmt.Errorf("%s is not an accounting file: %w", name, firstFault)
	}
	c.Unfinished, err = finishChunk(runs, before)
	return err
}

// scoped passes on only the runs in a cursor's scope, and notes there when the first of all runs ended.
type scoped struct {
	schemas.Receiver
	*cursor
}

func (s scoped) Job(job *schemas.Job) error {
	// A job that never started is dated by its submission, which may be long before its record was written.
	if s.FirstEnd == 0 && job.Start != 0 {
		s.FirstEnd = job.End
	}
	if job.End < s.Scope.Start || len(s.Scope.Accounts) > 0 && !slices.Contains(s.Scope.Accounts, job.Account) {
		return nil
	}
	return s.Receiver.Job(job)
}

// step is what comes next in the log.
type step struct {
	chunks []chunk
	to     position
	more   bool
	// lost says that no file has the position that the step was to start from.
	lost bool
}

func (l *logFiles) next(ctx context.Context, from position) (step, error) {
	if from.File == l.live().name {
		l.discardUnpacked()
		// If this fails, the file may have been moved away. The search tells.
		if p, err := l.chunkAt(ctx, l.live(), from); err == nil {
			return step{chunks: []chunk{p}, to: p.to, more: p.full}, nil
		}
	}
	files, err := l.list(ctx)
	if err != nil {
		return step{}, err
	}
	found, searchErr := l.search(ctx, files, from)
	after, err := l.list(ctx)
	if err == nil && !slices.Equal(files, after) {
		// Names changed hands during the search, which may have passed over a file.
		return step{to: from, more: true}, nil
	}
	return found, errors.Join(searchErr, err)
}

// search finds a position among the files and reads on from it, into the next file
// if it is at the end of its own. A position that no file has leads to the oldest.
func (l *logFiles) search(ctx context.Context, files []logFile, from position) (step, error) {
	at, p, err := l.find(ctx, files, from)
	if err != nil {
		return step{}, err
	}
	// The position stays in a rotated file until a later one has a record.
	idle := step{to: p.to, lost: at < 0 && from.Offset > 0}
	found := idle
	for p.lines == "" {
		if at++; at == len(files) {
			return idle, nil
		}
		if p.rest != "" { // its last line will never be ended
			found.chunks = append(found.chunks, chunk{from: p.to, lines: p.rest})
		}
		if p, err = l.chunkAt(ctx, files[at], position{}); err != nil {
			return step{}, err
		}
	}
	found.chunks, found.to, found.more = append(found.chunks, p), p.to, p.full || at < len(files)-1
	return found, nil
}

// find returns the index of the file that has a position, or -1, and the chunk there.
func (l *logFiles) find(ctx context.Context, files []logFile, from position) (int, chunk, error) {
	if from.Offset == 0 {
		return -1, chunk{}, nil
	}
	// The file of the same name goes first, or a backup copy of it could lead past others.
	for _, sameName := range [...]bool{true, false} {
		for at, file := range slices.Backward(files) {
			if sameName != (file.name == from.File) {
				continue
			}
			if p, err := l.chunkAt(ctx, file, from); !errors.Is(err, errNotThatFile) {
				return at, p, err
			}
		}
	}
	return -1, chunk{}, nil
}
