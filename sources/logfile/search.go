package logfile

import (
	"context"
	"errors"
	"slices"
)

// step is what comes next in the log.
type step struct {
	chunks []chunk
	to     position
	more   bool
	// lost says that no file has the position that the step was to start from.
	lost bool
}

// next returns the step from a position. While the log is not rotated, that takes one command.
func (l *logFiles) next(ctx context.Context, from position) (step, error) {
	if !l.daily && from.File == l.live().name {
		l.discardUnpacked()
		// If this fails, the file may have been moved away. The search tells.
		if read, err := l.chunkAt(ctx, l.live(), from); err == nil {
			return step{chunks: []chunk{read}, to: read.to, more: read.full}, nil
		}
	}
	files, err := l.list(ctx)
	if err != nil {
		return step{}, err
	}
	found, searchErr := l.search(ctx, files, from)
	after, err := l.list(ctx)
	if err == nil && !slices.Equal(files, after) {
		// The log was rotated during the search, which may therefore have passed over a file.
		return step{to: from, more: true}, nil
	}
	return found, errors.Join(searchErr, err)
}

// search finds a position among the files and reads on from it, into the next file
// if it is at the end of its own. A position that no file has leads to the oldest.
func (l *logFiles) search(ctx context.Context, files []logFile, from position) (step, error) {
	at, read, err := l.find(ctx, files, from)
	if err != nil {
		return step{}, err
	}
	// The position stays in a rotated file until a later one has a record.
	idle := step{to: read.to, lost: at < 0 && from.Offset > 0}
	found := idle
	for read.lines == "" {
		if at++; at == len(files) {
			return idle, nil
		}
		if read.rest != "" { // its last line will never be ended
			found.chunks = append(found.chunks, chunk{from: read.to, lines: read.rest})
		}
		if read, err = l.chunkAt(ctx, files[at], position{}); err != nil {
			return step{}, err
		}
	}
	found.chunks, found.to, found.more = append(found.chunks, read), read.to, read.full || at < len(files)-1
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
			if sameName != (file.name == from.File) || l.daily && dayOf(file.name) != dayOf(from.File) {
				continue
			}
			if read, err := l.chunkAt(ctx, file, from); !errors.Is(err, errNotThatFile) {
				return at, read, err
			}
		}
	}
	return -1, chunk{}, nil
}
