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
	Scope scope
	Place place
	Carry carry
	// Recognised says that some line has been a record, so the file is the right one.
	Recognised bool
}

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

// Follow reads the next piece of the log after a cursor, or with none from the
// start of the oldest rotated file. It returns the next cursor, and whether more
// is there already.
func (f *Follower) Follow(ctx context.Context, encoded []byte, into schemas.Receiver) (next []byte, more bool, err error) {
	var c cursor
	if encoded != nil {
		if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&c); err != nil {
			return nil, false, fmt.Errorf("the place in the accounting file: %w", err)
		}
	}
	if c.Scope.Start != f.scope.Start || !slices.Equal(c.Scope.Accounts, f.scope.Accounts) {
		c = cursor{Scope: f.scope} // runs that were passed over may be wanted now
	}
	if err := f.files.locate(ctx); err != nil {
		return nil, false, err
	}
	step, err := f.files.next(ctx, c.Place)
	if err == nil && step.lost {
		err = into.Reject(input.NewReject(f.files.path, input.Record{Line: c.Place.Lines, Text: lastLine(c.Place.Anchor)},
			"this record was read, but its file has since been truncated or replaced and no rotated copy is beside it: "+
				"records that followed it may be missing"))
	}
	if err != nil {
		return nil, false, err
	}
	for _, p := range step.pieces {
		if err := c.read(p, f.files.pathOf(logFile{name: p.from.File}), scoped{into, f.scope}); err != nil {
			return nil, false, err
		}
	}
	c.Place = step.to
	var buffer bytes.Buffer
	err = gob.NewEncoder(&buffer).Encode(c)
	return buffer.Bytes(), step.more, err
}

func lastLine(text []byte) string {
	lines := input.Chomp(string(text))
	return lines[strings.LastIndexByte(lines, '\n')+1:]
}

// read passes on the runs of a piece.
func (c *cursor) read(p piece, name string, into schemas.Receiver) error {
	runs := newRuns(input.Options{Name: name}, into)
	before, err := c.Carry.restore(runs)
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
	c.Carry, err = finishPiece(runs, before)
	return err
}

// scoped passes on only the runs in a scope.
type scoped struct {
	schemas.Receiver
	scope
}

func (s scoped) Job(job *schemas.Job) error {
	if job.End < s.Start || len(s.Accounts) > 0 && !slices.Contains(s.Accounts, job.Account) {
		return nil
	}
	return s.Receiver.Job(job)
}

// step is what comes next in the log.
type step struct {
	pieces []piece
	to     place
	more   bool
	// lost says that no file has the place that the step was to start from.
	lost bool
}

func (l *logFiles) next(ctx context.Context, from place) (step, error) {
	if from.File == l.live().name {
		l.discardUnpacked()
		// If this fails, the file may have been moved away. The search tells.
		if p, err := l.pieceAt(ctx, l.live(), from); err == nil {
			return step{pieces: []piece{p}, to: p.to, more: p.full}, nil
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

// search finds a place among the files and reads on from it, into the next file
// if it is at the end of its own. A place that no file has leads to the oldest.
func (l *logFiles) search(ctx context.Context, files []logFile, from place) (step, error) {
	at, p, err := l.find(ctx, files, from)
	if err != nil {
		return step{}, err
	}
	// The place stays in a rotated file until a later one has a record.
	idle := step{to: p.to, lost: at < 0 && from.Offset > 0}
	found := idle
	for p.lines == "" {
		if at++; at == len(files) {
			return idle, nil
		}
		if p.rest != "" { // its last line will never be ended
			found.pieces = append(found.pieces, piece{from: p.to, lines: p.rest})
		}
		if p, err = l.pieceAt(ctx, files[at], place{}); err != nil {
			return step{}, err
		}
	}
	found.pieces, found.to, found.more = append(found.pieces, p), p.to, p.full || at < len(files)-1
	return found, nil
}

// find returns the index of the file that has a place, or -1, and the piece there.
func (l *logFiles) find(ctx context.Context, files []logFile, from place) (int, piece, error) {
	if from.Offset == 0 {
		return -1, piece{}, nil
	}
	// The file of the same name goes first, or a backup copy of it could lead past others.
	for _, sameName := range [...]bool{true, false} {
		for at, file := range slices.Backward(files) {
			if sameName != (file.name == from.File) {
				continue
			}
			if p, err := l.pieceAt(ctx, file, from); !errors.Is(err, errNotThatFile) {
				return at, p, err
			}
		}
	}
	return -1, piece{}, nil
}
