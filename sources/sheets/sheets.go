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

// eachRow visits the rows of a table. header shows the columns to a user whose
// file lacks the needed ones.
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
