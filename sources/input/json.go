package input

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
)

// Limits on one JSON record.
const (
	MaxJSONRecordBytes = 32 << 20
	MaxJSONDepth       = 64
)

var errTooDeep = fmt.Errorf("JSON nested more than %d deep", MaxJSONDepth)

// JSON walks the outer layers of JSON of any size, and cuts out the records
// in them, so that a broken record spoils only itself.
type JSON struct {
	*Scanner
	// Fields decodes the record that Decode has cut out.
	Fields
	// indent is the depth in bytes of the current line.
	indent int
	// irregular says that indentation has proved no guide to where records end.
	irregular bool
}

// IsJSON reports whether text opens an object, or an array of objects.
func IsJSON(text string) bool {
	const space = " \t\r\n"
	text, inArray := strings.CutPrefix(strings.TrimLeft(text, space+"\uFEFF"), "[")
	text, inObject := strings.CutPrefix(strings.TrimLeft(text, space), "{")
	text = strings.TrimLeft(text, space)
	return inObject && (text == "" || text[0] == '"' || text[0] == '}') ||
		inArray && !inObject && strings.HasPrefix(text, "]")
}

// Documents calls visit at the start of each outermost object or array. It
// passes over banners, and rejects other text between or after them. Text
// that ends too soon is a reject, too.
func (j *JSON) Documents(out *Emitter, visit func() error) error {
	if err := j.SkipBanner(); err != nil {
		return err
	}
	for j.Peek() != 0 {
		var err error
		if stray := j.skipToJSON(shortBanner); stray == "" {
			err = visit()
		} else {
			if !Blank(stray) {
				err = out.Reject(Record{Line: j.Line(), Text: stray}, errors.New("not JSON"))
			}
			j.Advance(len(stray))
		}
		if errors.Is(err, ErrCutShort) {
			return out.Reject(Record{Line: j.Line(), Text: j.Text()}, ErrCutShort)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// SkipBanner passes over what stands before the first JSON.
func (j *JSON) SkipBanner() error {
	if j.Peek() != 0 && j.skipToJSON(MaxBannerBytes) != "" {
		return fmt.Errorf("not JSON; the text starts with %s", Excerpt(j.Head()))
	}
	return nil
}

// shortBanner bounds the banner of each further dump in a file.
const shortBanner = 2048

// skipToJSON moves past a banner to the next JSON. If what stands before that is
// longer, or may be the remains of a record, it stays and returns that text.
func (j *JSON) skipToJSON(longest int) (stray string) {
	if j.Bytes()[0] == '{' {
		return ""
	}
	if len(j.Bytes()) < MaxBannerBytes {
		j.More()
	}
	text, offset := j.Text(), 0
	for line := range strings.Lines(text) {
		if !Blank(line) && IsJSON(text[offset:]) {
			if offset > longest {
				break
			}
			j.Advance(offset + strings.IndexAny(text[offset:], "[{"))
			j.indent = 0
			return ""
		}
		if offset += len(line); offset > MaxBannerBytes || strings.Contains(line, `":`) {
			break
		}
	}
	return text[:offset]
}

// Peek passes over white space and commas, and returns the next byte, or 0 at
// the end.
func (j *JSON) Peek() byte {
	for {
		window := j.Bytes()
		for i, c := range window {
			switch c {
			case '\n':
				j.indent = 0
			case ' ', '\t':
				j.indent++
			case '\r', ',':
			default:
				j.Advance(i)
				return max(c, 1)
			}
		}
		if j.Advance(len(window)); !j.More() {
			return 0
		}
	}
}

// FirstKey returns the first key of the object that comes next.
func (j *JSON) FirstKey() string {
	if len(j.Bytes()) < 256 {
		j.More()
	}
	return FirstKey(j.Text())
}

// FirstKey returns the first key in JSON text, or "" if no key opens it.
func FirstKey(text string) string {
	rest, found := strings.CutPrefix(strings.TrimLeft(text, "\uFEFF[{ \t\r\n"), `"`)
	if !found {
		return ""
	}
	key, _, _ := strings.Cut(rest, `"`)
	return key
}

// Each calls visit, which must consume a value, for each member of the object
// or element of the array that comes next. An element's key is empty.
func (j *JSON) Each(visit func(key string) error) error {
	opening := j.Peek()
	if opening != '{' && opening != '[' {
		_, err := j.Decode(j.Skip)
		return err
	}
	j.Advance(1)
	for {
		key := ""
		switch next := j.Peek(); {
		case next == 0:
			return ErrCutShort
		case next == opening+2: // the closing bracket
			j.Advance(1)
			return nil
		case next == '}' || next == ']' || opening == '{' && next != '"':
			return AtLine(j.Line(), fmt.Errorf("the JSON is broken at %s", Excerpt(j.Text())))
		case opening == '{':
			indent := j.indent
			if _, err := j.Decode(func() { key = strings.Clone(j.String()) }); err != nil {
				return err
			}
			if j.Peek() == ':' {
				j.Advance(1)
			}
			j.Peek()
			j.indent = indent
		}
		if err := visit(key); err != nil {
			return err
		}
	}
}

// Records calls visit for the record that comes next, or for each record of the
// array that does.
func (j *JSON) Records(visit func() error) error {
	if j.Peek() == '{' {
		return visit()
	}
	return j.Each(func(string) error { return visit() })
}

// Decode consumes the next value and has decode read it from j.Fields, perhaps
// more than once. The record's own fault is left in Fields.Fault; an error
// means that reading cannot go on.
func (j *JSON) Decode(decode func()) (Record, error) {
	j.Peek()
	guess, searched := j.indentedEnd()
	end := guess
	if guess == 0 || !j.Parse(j.Text()[:guess], decode) {
		// A broken record may never close, so the search past a guess is short.
		limit := MaxJSONRecordBytes
		if guess != 0 {
			limit = guess + MaxBannerBytes
		}
		exact, err := j.valueEnd(limit)
		switch {
		case err == nil && (j.Parse(j.Text()[:exact], decode) || guess == 0):
			j.irregular = j.irregular || guess != 0 || exact < searched
			end = exact
		case guess == 0:
			return Record{}, err
		default:
			j.Parse(j.Text()[:guess], decode)
		}
	}
	record := Record{Line: j.Line(), Text: j.Text()[:end]}
	j.Advance(end)
	return record, nil
}

// indentedEnd returns where an indented object seems to end, or else 0 and how
// far it looked. This is many times faster than following strings and brackets.
func (j *JSON) indentedEnd() (end, searched int) {
	if len(j.Bytes()) < MaxBannerBytes/4 {
		j.More()
	}
	window := j.Bytes()
	if j.irregular || len(window) < 2 || window[0] != '{' || window[1] != '\n' && window[1] != '\r' {
		return 0, 0
	}
	// The members must stand deeper than the object.
	if members := bytes.TrimLeft(window[1:], "\r\n"); len(members)-len(bytes.TrimLeft(members, " \t")) <= j.indent {
		return 0, 0
	}
	for at := 0; ; {
		length := bytes.IndexByte(window[at:], '}')
		if length < 0 {
			return 0, at
		}
		at += length + 1
		lineBreak := at - 2 - j.indent
		if lineBreak > 0 && window[lineBreak] == '\n' && len(bytes.TrimLeft(window[lineBreak+1:at], " \t")) == 1 {
			return at, 0
		}
	}
}

// structural marks the bytes that valueEnd has to look at.
var structural = [256]bool{'"': true, '\\': true, '{': true, '}': true, '[': true, ']': true, '\n': true, ',': true}

// valueEnd returns the length of the next value. A broken object on a line of
// its own ends with that line.
func (j *JSON) valueEnd(limit int) (int, error) {
	depth, inString, oneLine := 0, false, true
	for i := 0; ; {
		window := j.Bytes()
		for ; i < len(window) && i < limit; i++ {
			c := window[i]
			if !structural[c] {
				continue
			}
			switch {
			case c == '\n':
				if next := window[i+1:]; len(next) < j.indent+2 && j.More() {
					window, i = j.Bytes(), i-1
					continue
				} else if depth == 0 || oneLine && i > 2 && len(next) > j.indent && next[j.indent] == '{' {
					return i, nil
				}
				inString, oneLine = false, false
			case c == '\\':
				i++
			case c == '"':
				if inString = !inString; !inString && depth == 0 {
					return i + 1, nil
				}
			case inString:
			case c == '{' || c == '[':
				if depth++; depth > MaxJSONDepth {
					return 0, AtLine(j.Line(), errTooDeep)
				}
			case depth == 0:
				return max(i, 1), nil
			case c != ',':
				if depth--; depth == 0 {
					return i + 1, nil
				}
			}
		}
		if i >= limit {
			return 0, AtLine(j.Line(), fmt.Errorf(
				"a JSON record of more than %d MiB (sacct --allocations leaves out the steps)", MaxJSONRecordBytes>>20))
		}
		if !j.More() {
			return 0, ErrCutShort
		}
	}
}
