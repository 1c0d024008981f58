package logfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sluice-hpc/sluice/sources/input"
)

const (
	// chunkBytes is how much of a file one step reads.
	chunkBytes = input.MaxLineBytes
	// anchorBytes spans a whole record or most of one, with its times and usage.
	anchorBytes = 1024
)

// position is the end of a record in a file. The file is known by its content, since
// rotation changes its name, and copying or compressing it changes its inode.
type position struct {
	// File is the name that the file last had.
	File   string
	Offset int64
	// Lines counts those before Offset.
	Lines int
	// Anchor is the text just before Offset; empty before the first record.
	Anchor []byte
}

// chunk is the whole lines between two positions of a file.
type chunk struct {
	from, to position
	lines    string
	// rest follows the last record: comments, or a line that is still being written.
	rest string
	// full says that the file may go on beyond rest.
	full bool
}

var errNotThatFile = errors.New("the file does not hold the last record read")

// chunkAt reads on from a position, if the file has that position.
func (l *logFiles) chunkAt(ctx context.Context, file logFile, from position) (chunk, error) {
	text, err := l.read(ctx, file, from.Offset-int64(len(from.Anchor)), len(from.Anchor)+chunkBytes)
	if err != nil {
		return chunk{}, err
	}
	fresh, anchored := strings.CutPrefix(input.Alias(text), string(from.Anchor))
	if !anchored {
		return chunk{}, errNotThatFile
	}
	// Every file may start with the same comments, so a position after those would fit them all.
	end := strings.LastIndexByte(fresh, '\n') + 1
	for end > 0 {
		start := strings.LastIndexByte(fresh[:end-1], '\n') + 1
		if l.isRecord(fresh[start:end]) {
			break
		}
		end = start
	}
	from.File = file.name
	found := chunk{from: from, lines: fresh[:end], rest: fresh[end:], full: len(fresh) == chunkBytes}
	if found.full && end == 0 {
		return chunk{}, fmt.Errorf("%s has no whole record in the %d MiB after line %d",
			l.pathOf(file), chunkBytes>>20, from.Lines)
	}
	read := text[:len(from.Anchor)+end]
	found.to = position{
		File: file.name, Offset: from.Offset + int64(end), Lines: from.Lines + strings.Count(found.lines, "\n"),
		Anchor: bytes.Clone(read[max(0, len(read)-anchorBytes):]),
	}
	return found, nil
}
