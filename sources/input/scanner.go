package input

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Scanner is a window on text that is read once. The strings that it returns
// alias its buffer, and hold until it next has to read.
type Scanner struct {
	source   io.Reader
	buffer   []byte
	from, to int
	line     int
	reads    int
	err      error
	// returnsOnly says that the start of the text has no line feed.
	returnsOnly bool
}

// NewScanner returns a scanner of r, or r if that is one already. A byte order
// mark sets the encoding.
func NewScanner(r io.Reader) *Scanner {
	if scanner, ok := r.(*Scanner); ok {
		return scanner
	}
	text := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	return &Scanner{source: text, buffer: make([]byte, 2*MaxBannerBytes), line: 1}
}

// Read hands on the unread text.
func (s *Scanner) Read(p []byte) (int, error) {
	if s.from == s.to && !s.More() {
		return 0, s.err
	}
	n := copy(p, s.Bytes())
	s.Advance(n)
	return n, nil
}

// Bytes returns what has been read and not yet passed by Advance.
func (s *Scanner) Bytes() []byte { return s.buffer[s.from:s.to] }

// Text is Bytes as a string.
func (s *Scanner) Text() string { return Alias(s.Bytes()) }

// Line is the number of the line at the start of the window.
func (s *Scanner) Line() int { return s.line }

// Reads counts the times that strings from the window have become void.
func (s *Scanner) Reads() int { return s.reads }

// Advance drops n bytes from the start of the window.
func (s *Scanner) Advance(n int) {
	s.line += bytes.Count(s.buffer[s.from:s.from+n], []byte{'\n'})
	s.from += n
}

// More widens the window, and reports false at the end of the input.
func (s *Scanner) More() bool {
	if s.err != nil {
		return false
	}
	s.reads++
	unread := s.Bytes()
	if len(unread) > len(s.buffer)/2 {
		s.buffer = make([]byte, 2*len(s.buffer))
	}
	s.from, s.to = 0, copy(s.buffer, unread)
	for s.to < len(s.buffer) && s.err == nil {
		var n int
		n, s.err = s.source.Read(s.buffer[s.to:])
		s.to += n
	}
	fresh := s.buffer[len(unread):s.to]
	// Excel for the Mac ends lines with a carriage return alone.
	s.returnsOnly = s.returnsOnly || s.reads == 1 && bytes.IndexByte(fresh, '\n') < 0
	if s.returnsOnly && bytes.IndexByte(fresh, '\r') >= 0 {
		copy(fresh, bytes.ReplaceAll(fresh, []byte{'\r'}, []byte{'\n'}))
	}
	return len(fresh) > 0
}

// Head returns the start of the unread text: enough to tell its format.
func (s *Scanner) Head() string {
	const size = 2 * MaxBannerBytes
	for s.to-s.from < size && s.More() {
	}
	return s.Text()[:min(size, s.to-s.from)]
}

var errLongLine = fmt.Errorf("a line or record of more than %d MiB", MaxLineBytes>>20)

// LineEnd returns the offset just past the line that starts at an offset in the
// window, or that same offset if no line is left. A window that would outgrow
// MaxLineBytes ends the input with an error.
func (s *Scanner) LineEnd(offset int) int {
	for searched := offset; ; {
		window := s.Bytes()
		length := bytes.IndexByte(window[searched:], '\n')
		if searched+length >= MaxLineBytes || length < 0 && len(window) > MaxLineBytes {
			s.to, s.err = s.from+offset, AtLine(s.line, errLongLine)
			return offset
		}
		if length >= 0 {
			return searched + length + 1
		}
		if searched = len(window); !s.More() {
			return searched
		}
	}
}

// LineAt returns the line that starts at an offset in the window, without its
// line break, and LineEnd.
func (s *Scanner) LineAt(offset int) (line string, end int) {
	end = s.LineEnd(offset)
	return Chomp(s.Text()[offset:end]), end
}

// Next consumes a line and returns it, with its line break and its number.
func (s *Scanner) Next() (line string, number int, ok bool) {
	end := s.LineEnd(0)
	line, number = s.Text()[:end], s.line
	s.Advance(end)
	return line, number, end > 0
}

// Err returns what ended the input, unless that was its proper end.
func (s *Scanner) Err() error {
	if errors.Is(s.err, io.EOF) {
		return nil
	}
	return s.err
}

// Chomp removes a final line break.
func Chomp(line string) string {
	return strings.TrimRight(strings.TrimSuffix(line, "\n"), "\r")
}

// ReadAll returns the whole of a text of at most MaxFileBytes, as valid UTF-8.
func ReadAll(r io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(NewScanner(r), MaxFileBytes+1))
	if len(text) > MaxFileBytes {
		return "", fmt.Errorf("more than %d MiB", MaxFileBytes>>20)
	}
	return strings.ToValidUTF8(Alias(text), "\uFFFD"), err
}
