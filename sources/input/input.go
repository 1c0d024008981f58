// Package input is what all readers share: options, limits, lines, tables,
// times, and the checks that a record passes on its way out.
package input

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unsafe"

	"github.com/sluice-hpc/sluice/schemas/site"
)

// Options tell a reader what its input cannot.
type Options struct {
	// Name stands for the input in errors and rejects.
	Name string
	// Cluster is the cluster that the records are booked to.
	Cluster string
	// Zone is the zone of times that have no offset.
	Zone *time.Location
	// Columns name the columns of sacct text that has no header.
	Columns []string
	// Delimiter is sacct's --delimiter; empty to take it from the header.
	Delimiter string
	// GPUConsumable is the cluster's setting, for files that describe its nodes.
	GPUConsumable site.GPUConsumable
	// EndDates says what the end dates in a table of people or awards mean.
	EndDates EndDates
	// Notify is told, in a sentence, of what was skipped though it is no fault. It may be nil.
	Notify func(sentence string)
	// Progress is told of the bytes that each read takes from the input, as stored.
	Progress func(fileBytes int)
}

// EndDates says whether an end that has no time of day is the last day of its period or the first one after it.
type EndDates string

// The meanings of an end date. Where none is stated, ends are exclusive unless the dates suggest otherwise.
const (
	EndsUnstated  EndDates = ""
	EndsInclusive EndDates = "inclusive"
	EndsExclusive EndDates = "exclusive"
)

// Wrap puts the input's name in front of an error.
func (o Options) Wrap(err error) error {
	if err == nil || o.Name == "" {
		return err
	}
	return &namedError{o.Name, err}
}

type namedError struct {
	name  string
	cause error
}

func (e *namedError) Error() string { return e.name + ": " + e.cause.Error() }
func (e *namedError) Unwrap() error { return e.cause }

// Reason returns an error's text without the name that Wrap has added. It is for a reject, which names its source.
func Reason(err error) string {
	if named, ok := errors.AsType[*namedError](err); ok {
		err = named.cause
	}
	return err.Error()
}

// AtLine puts a line number in front of an error.
func AtLine(line int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("line %d: %w", line, err)
}

// ErrNoZone stops an import: a guessed zone would make one run two.
var ErrNoZone = errors.New("times have no UTC offset and the cluster has no time zone: " +
	"give --timezone, or set timezone in the site file")

// Limits on input. Each is far above what schedulers write.
const (
	// MaxLineBytes bounds a line, and a record that spans lines.
	MaxLineBytes = 4 << 20
	// MaxBannerBytes bounds what may stand above a header.
	MaxBannerBytes = 64 << 10
	// MaxFileBytes bounds a file that is read whole: rates, people or awards.
	MaxFileBytes = 128 << 20
)

// Alias returns b as a string without a copy. It holds until b changes.
func Alias(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// bytesOf is the inverse of Alias. The bytes must only be read.
func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

// Excerpt quotes the start of some input for a message.
func Excerpt(text string) string {
	return fmt.Sprintf("%.200q", strings.TrimSpace(text[:min(len(text), 4096)]))
}

// Word reduces a column's name to lower-case letters and digits, so that
// "GPU type" and "gpu_type" are one name.
func Word(name string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case 'A' <= r && r <= 'Z':
			return r + 'a' - 'A'
		case 'a' <= r && r <= 'z', '0' <= r && r <= '9':
			return r
		}
		return -1
	}, name)
}

// Digits reads a number of 1 to 18 decimal digits.
func Digits(text string) (n int64, ok bool) {
	if len(text) == 0 || len(text) > 18 {
		return 0, false
	}
	for i := range len(text) {
		digit := text[i] - '0'
		if digit > 9 {
			return 0, false
		}
		n = n*10 + int64(digit)
	}
	return n, true
}

var (
	// All the groups have the same mark, since a different last one is a decimal mark.
	inThousands  = regexp.MustCompile(`^[1-9]\d{0,2}((,\d{3})+|(\.\d{3})+|([' \x{a0}\x{202f}]\d{3})+)$`)
	withExponent = regexp.MustCompile(`^(\d)(?:[.,](\d+))?[Ee]\+(\d\d?)$`)
)

// Whole reads a count, which a spreadsheet or a data frame may have written as
// "6.0", "6,000" or "6.001E+03". It refuses "6E+07", which has lost digits.
func Whole(text string) (n int64, ok bool) {
	if n, ok = Digits(text); ok {
		return n, true
	}
	if text = strings.TrimSpace(text); text == "" || text[0] > '9' {
		return 0, false
	}
	if parts := withExponent.FindStringSubmatch(text); parts != nil {
		fraction := parts[2]
		exponent, _ := Digits(parts[3])
		if int(exponent) > len(fraction) || strings.Trim(fraction[exponent:], "0") != "" {
			return 0, false
		}
		return Digits(parts[1] + fraction[:exponent])
	}
	mark := strings.LastIndexAny(text, ".,")
	if mark > 0 && strings.Trim(text[mark+1:], "0") == "" && len(text)-mark != len(".000") {
		text = text[:mark]
	}
	// "6.000" may be six or six thousand.
	ambiguous := strings.HasSuffix(text, ".000") && len(text) <= len("999.000")
	if n, ok = Digits(text); ok || ambiguous || !inThousands.MatchString(text) {
		return n, ok
	}
	return Digits(Word(text))
}
