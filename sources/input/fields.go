package input

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/go-faster/jx"
)

// Fields decodes one JSON record. Each method consumes one value, takes null
// for empty, and does nothing once the record has a fault.
//
// Half of what sacct prints is indentation, which JSON libraries pass over byte
// by byte. Doing that by words is why the tokens are cut here.
type Fields struct {
	// Fault is why the record cannot be read.
	Fault  error
	record string
	at     int
	depth  int
	// unescaped holds the record's strings that had escapes.
	unescaped []byte
	unescaper jx.Decoder
}

// Parse has read decode a record, and reports whether all of it was read without
// a fault.
func (f *Fields) Parse(record string, read func()) bool {
	f.Fault, f.record, f.at, f.depth, f.unescaped = nil, record, 0, 0, f.unescaped[:0]
	if read(); f.peek() != 0 || f.at < len(record) {
		f.broken()
	}
	return f.Fault == nil
}

// Fail gives the record a fault, unless it has one or err is nil.
func (f *Fields) Fail(err error) {
	if f.Fault == nil && err != nil {
		f.Fault, f.at = err, len(f.record)
	}
}

func (f *Fields) broken() {
	if f.Fault == nil {
		f.Fail(fmt.Errorf("broken JSON at %.40q", f.record[f.at:min(f.at+40, len(f.record))]))
	}
}

// peek passes over white space and returns the next byte, or 0 at the end.
func (f *Fields) peek() byte {
	if f.at < len(f.record) && f.record[f.at] > ' ' {
		return f.record[f.at]
	}
	return f.peekPastSpace()
}

func (f *Fields) peekPastSpace() byte {
	const spaces = 0x2020202020202020
	data, at := bytesOf(f.record), f.at
	for at < len(data) {
		if c := data[at]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			f.at = at
			return c
		}
		for at++; at+8 <= len(data); at += 8 {
			if others := binary.LittleEndian.Uint64(data[at:]) ^ spaces; others != 0 {
				at += bits.TrailingZeros64(others) / 8
				break
			}
		}
	}
	f.at = at
	return 0
}

// take consumes c if it comes next.
func (f *Fields) take(c byte) bool {
	if f.peek() != c {
		return false
	}
	f.at++
	return true
}

// enter consumes an opening bracket, and reports whether a member follows.
func (f *Fields) enter(closing byte) bool {
	if f.at++; f.take(closing) {
		return false
	}
	if f.depth++; f.depth > MaxJSONDepth {
		f.Fail(errTooDeep)
	}
	return f.Fault == nil
}

// more consumes what follows a member, and reports whether another does.
func (f *Fields) more(closing byte) bool {
	if f.take(',') {
		return true
	}
	if f.depth--; !f.take(closing) {
		f.broken()
	}
	return false
}

// quoted consumes the string whose opening quote comes next.
func (f *Fields) quoted() string {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	data, start := bytesOf(f.record), f.at+1
	at := start
	// The lowest flag is at the first quote, backslash or control character.
	for ; at+8 <= len(data); at += 8 {
		word := binary.LittleEndian.Uint64(data[at:])
		flags := (((word ^ '"'*ones) - ones) | ((word ^ '\\'*ones) - ones) | (word - ' '*ones)) &^ word & highs
		if flags != 0 {
			at += bits.TrailingZeros64(flags) / 8
			break
		}
	}
	for escaped := false; at < len(data) && data[at] >= ' '; at++ {
		switch {
		case data[at] == '\\':
			escaped = true
			at++
		case data[at] != '"':
		case escaped:
			return f.unescape(at + 1)
		default:
			f.at = at + 1
			return f.record[start:at]
		}
	}
	f.broken()
	return ""
}

func (f *Fields) unescape(end int) string {
	f.unescaper.ResetBytes(bytesOf(f.record[f.at:end]))
	text, err := f.unescaper.StrAppend(f.unescaped)
	if err != nil {
		f.broken()
		return ""
	}
	start := len(f.unescaped)
	f.unescaped, f.at = text, end
	return Alias(text[start:])
}

// bare consumes a number, true, false or null, and returns "" for null.
func (f *Fields) bare() string {
	end := f.at
	for end < len(f.record) && f.record[end]-'0' <= 9 {
		end++
	}
	digits := end
	for end < len(f.record) && inBareValue[f.record[end]] {
		end++
	}
	text := f.record[f.at:end]
	if text == "" || end > digits && text != "null" && text != "true" && text != "false" {
		// Python writes NaN for none. A number out of range is a fault only for a reader that needs it.
		if _, err := strconv.ParseFloat(text, 64); errors.Is(err, strconv.ErrSyntax) {
			f.broken()
			return ""
		}
	}
	if f.at = end; text == "null" || text == "NaN" {
		return ""
	}
	return text
}

var inBareValue = func() (set [256]bool) {
	for _, c := range "0123456789+-.E" + "true" + "false" + "null" + "NaN" {
		set[c] = true
	}
	return set
}()

// IsObject reports whether an object comes next.
func (f *Fields) IsObject() bool { return f.peek() == '{' }

// Skip passes over a value.
func (f *Fields) Skip() {
	switch f.peek() {
	case '{':
		f.Object(func(string) { f.Skip() })
	case '[':
		f.List(f.Skip)
	default:
		_ = f.String()
	}
}

// Object calls visit, which must consume a value, with each key.
func (f *Fields) Object(visit func(key string)) {
	if !f.IsObject() {
		if text := f.String(); text != "" {
			f.Fail(fmt.Errorf("%.40q stands where an object belongs", text))
		}
		return
	}
	for more := f.enter('}'); more; more = f.more('}') {
		if f.peek() != '"' {
			f.broken()
		} else if key := f.quoted(); f.take(':') {
			visit(key)
		} else {
			f.broken()
		}
	}
}

// Member calls visit for one key of an object, and passes over the others.
func (f *Fields) Member(name string, visit func()) {
	f.Object(func(key string) {
		if key == name {
			visit()
		} else {
			f.Skip()
		}
	})
}

// List calls visit, which must consume a value, for each element of an array,
// or once for a value that stands in its place.
func (f *Fields) List(visit func()) {
	switch f.peek() {
	case 'n':
		f.bare()
	case '[':
		for more := f.enter(']'); more; more = f.more(']') {
			visit()
		}
	default:
		visit()
	}
}

// String returns a string, or the text of a number or a truth value. It holds
// until the next record.
func (f *Fields) String() string {
	switch f.peek() {
	case '"':
		return f.quoted()
	case '{', '[':
		f.Fail(errors.New("an object or a list stands where a single value belongs"))
		return ""
	}
	return f.bare()
}

// Int returns a whole number, which may be written as a float or in a string.
// One too large for 63 bits is Slurm's way to give none.
func (f *Fields) Int() (n int64, set bool) {
	text := f.String()
	digits, negative := strings.CutPrefix(text, "-")
	if n, ok := Digits(digits); ok && negative {
		return -n, true
	} else if ok || text == "" {
		return n, ok
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || number != math.Trunc(number) {
		f.Fail(fmt.Errorf("%.40q is not a whole number", text))
	}
	if f.Fault != nil || math.Abs(number) >= 1<<62 {
		return 0, false
	}
	return int64(number), true
}
