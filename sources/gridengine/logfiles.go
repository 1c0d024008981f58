package gridengine

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/shell"
)

// logFiles reads the accounting file and its rotated copies, wherever they are,
// with env, ls and tail.
type logFiles struct {
	shell *shell.Shell
	// path is that of the file that Grid Engine writes; empty until it is known.
	path       string
	decompress func(io.Writer, io.Reader) error

	// unpacked is a nameless local file with the text of the compressed file packed,
	// which would otherwise be fetched from its start for every chunk.
	unpacked *os.File
	packed   logFile
}

// logFile is a file as it was listed. Inode and size are set only for rotated
// ones, so two listings are equal unless a rotation came between them.
type logFile struct {
	name, inode string
	size        int64
	compression string
}

// locate finds the file in the usual layout, unless the site file names it.
func (l *logFiles) locate(ctx context.Context) error {
	if l.path != "" {
		return nil
	}
	output, err := l.shell.Output(ctx, shell.Command{Name: "env"})
	if err != nil {
		return fmt.Errorf("looking for SGE_ROOT, as the site file gives no accounting_file: %w", err)
	}
	env := map[string]string{}
	for line := range strings.Lines(string(output)) {
		name, value, _ := strings.Cut(input.Chomp(line), "=")
		env[name] = value
	}
	// Debian's packages set neither.
	root, cell := cmp.Or(env["SGE_ROOT"], "/var/lib/gridengine"), cmp.Or(env["SGE_CELL"], "default")
	l.path = path.Join(root, cell, "common", "accounting")
	return nil
}

func (l *logFiles) live() logFile { return logFile{name: path.Base(l.path)} }

func (l *logFiles) pathOf(file logFile) string { return path.Join(path.Dir(l.path), file.name) }

// rotatedSuffix is what logchecker.sh, logrotate or an administrator adds to the name.
var rotatedSuffix = regexp.MustCompile(`^(?:[._-](?:[0-9][0-9._-]*|old|bak))?(\.(?:gz|zst|xz|bz2))?$`)

// list returns the files, oldest first. The live one is last, if it is there:
// after a rotation, Grid Engine creates it only when a job ends.
func (l *logFiles) list(ctx context.Context) ([]logFile, error) {
	output, err := l.shell.Output(ctx, shell.Command{Name: "ls", Args: []string{"-nitr", path.Dir(l.path) + "/"}})
	if err != nil {
		return nil, fmt.Errorf("looking for %s (accounting_file in the site file): %w", l.path, err)
	}
	const atInode, atSize, leastFields = 0, 5, 8
	var files, live []logFile
	names := map[string]bool{}
	for line := range strings.Lines(string(output)) {
		line, _, _ = strings.Cut(line, " -> ")
		fields := strings.Fields(line)
		if len(fields) < leastFields {
			continue
		}
		name := fields[len(fields)-1]
		suffix, related := strings.CutPrefix(name, l.live().name)
		size, sized := input.Digits(fields[atSize])
		switch match := rotatedSuffix.FindStringSubmatch(suffix); {
		case !related || !sized || match == nil || fields[1][0] == 'd':
		case suffix == "":
			live = []logFile{l.live()}
		default:
			files, names[name] = append(files, logFile{name, fields[atInode], size, match[1]}), true
		}
	}
	// While a file is being compressed, both forms are there and only the plain one is whole.
	files = slices.DeleteFunc(files, func(f logFile) bool {
		return f.compression != "" && names[strings.TrimSuffix(f.name, f.compression)]
	})
	if files = append(files, live...); len(files) == 0 {
		return nil, fmt.Errorf("there is no %s: no job has ended yet, "+
			"or accounting_file in the site file must give its path; ls said: %s",
			l.path, shell.Excerpt(string(output)))
	}
	return files, nil
}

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
	if l.unpacked, err = os.CreateTemp("", "sluice-accounting-"); err != nil {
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
