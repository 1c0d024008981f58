package input

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/go-faster/jx"
)

// Fields decodes one JSON record. Each method consumes one value, takes null
// for empty, and does nothing once the record has a fault.
type Fields struct {
	// Fault is why the record cannot be read.
	Fault   error
	decoder jx.Decoder
	// text holds the record's strings.
	text []byte
}

// Parse has read decode a record, and reports whether all of it was read without
// a fault.
func (f *Fields) Parse(record string, read func()) bool {
	f.decoder.ResetBytes(bytesOf(record))
	f.Fault, f.text = nil, f.text[:0]
	if read(); f.Fault == nil && f.decoder.Next() != jx.Invalid {
		f.Fault = errors.New("broken JSON: text after the record")
	}
	return f.Fault == nil
}

// Fail gives the record a fault, unless it has one.
func (f *Fields) Fail(err error) {
	if f.Fault == nil {
		f.Fault = err
	}
}

func (f *Fields) check(err error) {
	if err != nil && f.Fault == nil {
		f.Fault = fmt.Errorf("broken JSON: %w", err)
	}
}

// IsObject reports whether an object comes next.
func (f *Fields) IsObject() bool { return f.decoder.Next() == jx.Object }

// Skip passes over a value.
func (f *Fields) Skip() { f.check(f.decoder.Skip()) }

// Object calls visit, which must consume a value, with each key.
func (f *Fields) Object(visit func(key string)) {
	if !f.IsObject() {
		f.check(f.decoder.Null())
		return
	}
	f.check(f.decoder.ObjBytes(func(_ *jx.Decoder, key []byte) error {
		visit(Alias(key))
		return f.Fault
	}))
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
	switch f.decoder.Next() {
	case jx.Null:
		f.Skip()
	case jx.Array:
		f.check(f.decoder.Arr(func(*jx.Decoder) error {
			visit()
			return f.Fault
		}))
	default:
		visit()
	}
}

// String returns a string, or the text of a number or a truth value. It holds
// until the next record.
func (f *Fields) String() string {
	switch f.decoder.Next() {
	case jx.String:
		start := len(f.text)
		text, err := f.decoder.StrAppend(f.text)
		if f.check(err); err != nil {
			return ""
		}
		f.text = text
		return Alias(text[start:])
	case jx.Number, jx.Bool:
		raw, err := f.decoder.Raw()
		f.check(err)
		return Alias(raw)
	case jx.Object, jx.Array:
		f.Fail(errors.New("an object or a list stands where a single value belongs"))
	default:
		f.check(f.decoder.Null())
	}
	return ""
}

// Int returns a whole number, which may be written as a float or in a string.
// One too large for 63 bits is Slurm's way to give none.
func (f *Fields) Int() (n int64, set bool) {
	text := f.String()
	if n, ok := Digits(text); ok || text == "" {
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
