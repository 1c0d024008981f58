package logfile

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strconv"

	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/shell"
)

// logFiles reads the files of a log, on any machine, with ls and tail.
type logFiles struct {
	shell *shell.Shell
	// path is that of the file that the scheduler writes, or of the folder of a daily log; empty until it is known.
	path       string
	daily      bool
	isRecord   func(line string) bool
	decompress func(io.Writer, io.Reader) error

	// unpacked is a nameless local file with the text of the compressed file packed,
	// which would otherwise be fetched from its start for every chunk.
	unpacked *os.File
	packed   logFile
}

// logFile is a file as it was listed. Inode and size are set only for those that no longer
// grow, so two listings are equal unless a rotation came between them.
type logFile struct {
	name, inode string
	size        int64
	compression string
}

func (l *logFiles) live() logFile { return logFile{name: path.Base(l.path)} }

func (l *logFiles) folder() string {
	if l.daily {
		return path.Clean(l.path)
	}
	return path.Dir(l.path)
}

func (l *logFiles) pathOf(file logFile) string { return path.Join(l.folder(), file.name) }

// Given two files, tail heads each with its name. That sets the first one's bytes
// apart from a login banner, and proves that they are all there.
const (
	emptyFile  = "/dev/null"
	endOfBytes = "\n==> " + emptyFile + " <==\n"
)

// errEnough stops a command whose further output is not wanted.
var errEnough = errors.New("enough was read")

// tail gives read the bytes of a file from an offset on, and then endOfBytes.
func (l *logFiles) tail(ctx context.Context, file logFile, offset int64, read func(io.Reader) error) error {
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	start := "+" + strconv.FormatInt(offset+1, 10)
	command := shell.Command{Name: "tail", Args: []string{"-c", start, l.pathOf(file), emptyFile}}
	_, err := l.shell.Stream(running, command, func(stdout io.Reader) error {
		output := bufio.NewReader(stdout)
		for banner := []byte(nil); !bytes.HasSuffix(banner, []byte("==> "+l.pathOf(file)+" <==\n")); {
			next, err := output.ReadByte()
			if err != nil || len(banner) > input.MaxBannerBytes {
				return fmt.Errorf("the answer is not %s: %s", l.pathOf(file), shell.Excerpt(string(banner)))
			}
			banner = append(banner, next)
		}
		err := read(output)
		if errors.Is(err, errEnough) {
			stop(err)
		}
		return err
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// read returns a file's text from an offset on, up to a limit.
func (l *logFiles) read(ctx context.Context, file logFile, offset int64, limit int) (text []byte, err error) {
	if file.compression != "" {
		if err := l.unpack(ctx, file); err != nil {
			return nil, err
		}
		return io.ReadAll(io.NewSectionReader(l.unpacked, offset, int64(limit)))
	}
	err = l.tail(ctx, file, offset, func(r io.Reader) (err error) {
		if text, err = io.ReadAll(io.LimitReader(r, int64(limit+len(endOfBytes)))); err != nil {
			return err
		}
		if len(text) == limit+len(endOfBytes) {
			text = text[:limit]
			return errEnough
		}
		var whole bool
		if text, whole = bytes.CutSuffix(text, []byte(endOfBytes)); !whole {
			return errors.New("the answer is cut short")
		}
		return nil
	})
	return text, err
}

func (l *logFiles) unpack(ctx context.Context, file logFile) (err error) {
	if l.packed == file {
		return nil
	}
	l.discardUnpacked()
	if l.unpacked, err = os.CreateTemp("", "sluice-log-"); err != nil {
		return err
	}
	if err := os.Remove(l.unpacked.Name()); err != nil {
		return err
	}
	decompress := func(r io.Reader) error { return l.decompress(l.unpacked, io.LimitReader(r, file.size)) }
	if err := l.tail(ctx, file, 0, decompress); err != nil {
		return fmt.Errorf("unpacking %s: %w", l.pathOf(file), err)
	}
	l.packed = file
	return nil
}

func (l *logFiles) discardUnpacked() {
	if l.unpacked != nil {
		_ = l.unpacked.Close() // nothing in it is kept
	}
	l.unpacked, l.packed = nil, logFile{}
}
