package slurm

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/shell"
)

// framedRows passes on sacct's header and rows, and drops what a login prints
// before and after them. Every row ends with the delimiter and a line break.
type framedRows struct {
	in         *bufio.Reader
	delimiter  []byte
	rowEnd     []byte
	headerSeen bool
	// held is the text since the last end of a row, and ready that which is being passed on.
	held, ready []byte
	err         error
}

func newFramedRows(r io.Reader, delimiter string) *framedRows {
	return &framedRows{
		in: bufio.NewReaderSize(r, 32<<10), delimiter: []byte(delimiter), rowEnd: []byte(delimiter + "\n"),
	}
}

func (f *framedRows) Read(p []byte) (n int, err error) {
	for n < len(p) && f.err == nil {
		if len(f.ready) == 0 {
			f.err = f.fill()
		}
		copied := copy(p[n:], f.ready)
		f.ready, n = f.ready[copied:], n+copied
	}
	return n, f.err
}

func (f *framedRows) fill() error {
	for !bytes.HasSuffix(f.held, f.rowEnd) {
		line, err := f.in.ReadSlice('\n')
		f.held = append(f.held, line...)
		switch {
		case len(f.held) > input.MaxLineBytes:
			return fmt.Errorf("no row ends in %d MiB of output", input.MaxLineBytes>>20)
		case errors.Is(err, io.EOF) && !f.headerSeen:
			return fmt.Errorf("no header in the answer, which may be a refusal: %q", shell.Excerpt(string(f.held)))
		case errors.Is(err, io.EOF) && bytes.Contains(f.held, f.delimiter):
			return errors.New("the answer ends in the middle of a row")
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return err
		}
	}
	f.ready, f.held = f.held, f.held[:0]
	if !f.headerSeen {
		// A wrapper that echoes the command also prints the delimiter, but not after the first field's name.
		header := bytes.LastIndex(f.ready, append([]byte(sacctFields[0]), f.delimiter...))
		if header < 0 {
			return fmt.Errorf("no header in the answer: %q", shell.Excerpt(string(f.ready)))
		}
		f.ready, f.headerSeen = f.ready[header:], true
	}
	return nil
}
