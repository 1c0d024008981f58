// Package sheets reads the tables that people keep by hand: GPU weights,
// people and awards. Each is read whole, and one bad row refuses it.
package sheets

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

// maxFaults is how many bad rows one error lists.
const maxFaults = 20

// row reads the cells of the current row, and keeps its first fault.
type row struct {
	*input.Table
	zone *time.Location
	err  error
}

// eachRow visits the rows of a table. header has the columns' documented names, which outrank their synonyms and are
// shown to a user whose file lacks the needed ones.
func eachRow(
	r io.Reader, opts input.Options, header string, columns input.Columns, needed []int, visit func(*row),
) error {
	text, err := input.ReadAll(r)
	if err != nil {
		return err
	}
	table, err := input.NewTable(input.NewScanner(strings.NewReader(text)), columns, needed...)
	if errors.Is(err, input.ErrNoHeader) {
		return fmt.Errorf("%w such as %q", err, header)
	} else if err != nil {
		return err
	}
	table.Prefer(strings.Split(header, ",")...)
	var faults []error
	rows := 0
	for len(faults) < maxFaults && table.Next() {
		if table.IsTotal() {
			continue
		}
		rows++
		current := &row{Table: table, zone: opts.Zone, err: table.Surplus()}
		if visit(current); current.err != nil {
			faults = append(faults, input.AtLine(table.Line, current.err))
		}
	}
	if rows == 0 && table.Err() == nil {
		return input.ErrNoRows
	}
	return errors.Join(append(faults, table.Err())...)
}

func (r *row) fail(format string, args ...any) { r.err = cmp.Or(r.err, fmt.Errorf(format, args...)) }

func (r *row) check(column int, err error) { r.err = cmp.Or(r.err, r.Fault(column, err)) }

// empty reports whether a cell holds nothing, or a word for nothing.
func (r *row) empty(column int) bool {
	switch strings.ToLower(r.Cell(column)) {
	case "", "-", "–", "—", "n/a", "na", "nan", "nat", "null", "none":
		return true
	}
	return false
}

// name returns the text of a cell.
func (r *row) name(column int) string {
	name := r.Keep(column)
	r.check(column, checkEncoding(name))
	return name
}

// scope returns the name of a cluster, a domain or a partition, or "" for a row that holds in all.
func (r *row) scope(column int) string {
	if r.empty(column) || r.Cell(column) == "*" {
		return ""
	}
	return r.name(column)
}

// checkEncoding refuses a name that lost letters in decoding, since different names may then have become one.
func checkEncoding(name string) error {
	if strings.ContainsRune(name, utf8.RuneError) {
		return fmt.Errorf("%.40q has letters that are not in UTF-8: save the table as CSV UTF-8", name)
	}
	return nil
}

func (r *row) number(column int) float64 {
	number, err := r.Number(r.Cell(column))
	r.check(column, err)
	return number
}

// instant returns the Unix time of a date, or 0 for an empty cell.
func (r *row) instant(column int) int64 {
	if r.empty(column) {
		return 0
	}
	t, err := schemas.Date(r.Cell(column)).In(r.zone)
	r.check(column, err)
	// Spreadsheets say "always" with years such as 1900 and 9999.
	return min(max(t.Unix(), 1), schemas.LatestTime)
}
