package table

import (
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-faster/jx"
	"github.com/shopspring/decimal"
)

// Kind is the type of a cell, as far as the outputs care.
type Kind uint8

// The kinds of cell.
const (
	KindNull Kind = iota
	KindNumber
	KindText
	KindTime    // RFC 3339, or a date
	KindJSON    // a boolean, a list or an object
	KindDecimal // a number that is shown with all its digits, such as an amount of money
)

// Cell is one value, spelled as CSV and JSON spell it. The zero value is NULL.
type Cell struct {
	Kind Kind
	Text string
}

// Text returns a cell of text.
func Text(text string) Cell { return Cell{KindText, strings.ToValidUTF8(text, "\uFFFD")} }

// Count returns a cell of a whole number.
func Count(n uint64) Cell { return Cell{KindNumber, strconv.FormatUint(n, 10)} }

// Number returns a cell with all of a number's digits. JSON has no NaN and no
// infinity, so those are NULL.
func Number(x float64) Cell { return float(x, 64) }

// Decimal returns a cell of an exact number, with at least the two decimals that money usually has.
func Decimal(d decimal.Decimal) Cell {
	if d.Equal(d.Round(2)) {
		return Cell{KindDecimal, d.StringFixed(2)}
	}
	return Cell{KindDecimal, d.String()}
}

func float(x float64, bits int) Cell {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return Cell{}
	}
	return Cell{KindNumber, strconv.FormatFloat(x, 'f', -1, bits)}
}

// Time returns a cell of a time in its own zone, or NULL for the zero time.
func Time(t time.Time) Cell {
	if t.IsZero() {
		return Cell{}
	}
	return Cell{KindTime, t.Format(time.RFC3339Nano)}
}

// Float returns the cell's number, and whether it is one.
func (c Cell) Float() (float64, bool) {
	x, err := strconv.ParseFloat(c.Text, 64)
	return x, err == nil && (c.Kind == KindNumber || c.Kind == KindDecimal)
}

func (c Cell) encode(e *jx.Encoder) {
	switch c.Kind {
	case KindNull:
		e.Null()
	case KindText, KindTime:
		e.Str(c.Text)
	default:
		e.RawStr(c.Text)
	}
}

// CellOf spells whatever the driver scanned.
func CellOf(v reflect.Value, dateOnly bool) Cell {
	switch v.Kind() {
	case reflect.Invalid:
		return Cell{}
	case reflect.Pointer, reflect.Interface:
		return CellOf(v.Elem(), dateOnly)
	case reflect.String:
		return Text(v.String())
	case reflect.Bool:
		return Cell{KindJSON, strconv.FormatBool(v.Bool())}
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return Cell{KindNumber, strconv.FormatInt(v.Int(), 10)}
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return Count(v.Uint())
	case reflect.Float32, reflect.Float64:
		return float(v.Float(), v.Type().Bits())
	}
	switch value := v.Interface().(type) {
	case time.Time:
		if dateOnly {
			return Cell{KindTime, value.Format(time.DateOnly)}
		}
		return Time(value)
	case big.Int:
		return Cell{KindNumber, value.String()}
	case decimal.Decimal:
		return Decimal(value)
	case fmt.Stringer:
		return Text(value.String())
	}
	return compositeCell(v, dateOnly)
}

func compositeCell(v reflect.Value, dateOnly bool) Cell {
	var e jx.Encoder
	switch v.Kind() {
	case reflect.Slice, reflect.Array:
		e.ArrStart()
		for i := range v.Len() {
			CellOf(v.Index(i), dateOnly).encode(&e)
		}
		e.ArrEnd()
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int {
			return strings.Compare(CellOf(a, dateOnly).Text, CellOf(b, dateOnly).Text)
		})
		e.ObjStart()
		for _, key := range keys {
			e.FieldStart(CellOf(key, dateOnly).Text)
			CellOf(v.MapIndex(key), dateOnly).encode(&e)
		}
		e.ObjEnd()
	default:
		return Text(fmt.Sprint(v))
	}
	return Cell{KindJSON, e.String()}
}
