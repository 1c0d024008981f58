package lsf

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/sources/input"
)

// fields reads a record from left to right. After a fault, each method returns a zero.
type fields struct {
	rest  string
	fault error
}

var errNoMoreFields = errors.New("the record ends too soon")

func (f *fields) fail(err error) {
	if f.fault == nil {
		f.fault, f.rest = err, ""
	}
}

// next returns a field as it is written, less its outer quotes.
func (f *fields) next() (field string, quoted bool) {
	text := f.rest
	for text != "" && text[0] == ' ' {
		text = text[1:]
	}
	if text == "" {
		f.fail(errNoMoreFields)
		return "", false
	}
	if text[0] != '"' {
		end := 1
		for end < len(text) && text[end] != ' ' {
			end++
		}
		f.rest = text[end:]
		return text[:end], false
	}
	for end := 1; ; end += 2 { // a quote inside a string is doubled
		length := strings.IndexByte(text[end:], '"')
		if end += length; length >= 0 && (end+1 == len(text) || text[end+1] == ' ') {
			f.rest = text[end+1:]
			return text[1:end], true
		}
		if length < 0 || text[end+1] != '"' {
			f.fail(fmt.Errorf("the string at %.60q lacks its closing quote", text))
			return "", false
		}
	}
}

// raw returns a string in which quotes are still doubled.
func (f *fields) raw(name string) string {
	field, quoted := f.next()
	if !quoted && f.fault == nil {
		f.fail(fmt.Errorf("%.40q stands where the string %s belongs", field, name))
		return ""
	}
	return field
}

func (f *fields) text(name string) string { return strings.ReplaceAll(f.raw(name), `""`, `"`) }

func (f *fields) number(name string) int64 {
	field, quoted := f.next()
	digits, negative := strings.CutPrefix(field, "-")
	n, ok := input.Digits(digits)
	if (quoted || !ok) && f.fault == nil {
		f.fail(fmt.Errorf("%s %.40q is not a whole number", name, field))
		return 0
	}
	if negative {
		return -n
	}
	return n
}

func (f *fields) float(name string) float64 {
	field, _ := f.next()
	n, err := strconv.ParseFloat(field, 64)
	if (err != nil || !(n < 1e15)) && f.fault == nil {
		f.fail(fmt.Errorf("%s %.40q is not a number", name, field))
		return 0
	}
	return n
}

// skip passes over one field for each letter: s is a string, n is not, and ? may be either.
func (f *fields) skip(kinds string) {
	for i := range len(kinds) {
		if field, quoted := f.next(); f.fault == nil && kinds[i] != '?' && quoted != (kinds[i] == 's') {
			f.fail(fmt.Errorf("the fields are not in LSF's order at %.40q", field))
		}
	}
}

// each reads a count, and calls read for each group that follows it.
func (f *fields) each(name string, read func()) {
	for left := f.number(name); left > 0 && f.fault == nil; left-- {
		read()
	}
}

// skipGroups passes over a count and so many groups.
func (f *fields) skipGroups(name, kinds string) { f.each(name, func() { f.skip(kinds) }) }
