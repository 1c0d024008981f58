package slurm

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/sources/input"
)

// maxStrayDelimiters bounds the work of aligning one row.
const maxStrayDelimiters = 4096

// align shares out the surplus cells of a row among its columns of free text and of lists,
// in every way that leaves each other column a value of its kind. All the ways
// must agree on the figures. It reports whether they disagree on the text.
func (p *rowParser) align() (textAmbiguous bool, err error) {
	parts, columns := p.cells, len(p.fields)
	surplus := len(parts) - columns
	misfit := fmt.Errorf("%d fields where the header has %d", len(parts), columns)
	if surplus > maxStrayDelimiters || p.firstText == columns && p.delimiter != "," {
		return false, misfit
	}
	// shifts[c][s]: some reading has s surplus cells to the left of column c.
	shifts := make([][]bool, columns+1)
	for c := range shifts {
		shifts[c] = make([]bool, surplus+1)
	}
	shifts[0][0] = true
	for c, f := range p.fields {
		open := false
		for s := range shifts[c] {
			shifts[c][s] = shifts[c][s] && p.fits(f, parts[c+s])
			open = shifts[c][s] || open && p.continues(f, parts[c+s])
			shifts[c+1][s] = open
		}
	}
	if !shifts[columns][surplus] {
		return false, misfit
	}
	clear(shifts[columns][:surplus])
	for c, f := range slices.Backward(p.fields) {
		open := false
		for s := surplus; s >= 0; s-- {
			open = shifts[c+1][s] || open && p.continues(f, parts[c+s+1])
			shifts[c][s] = shifts[c][s] && open
		}
	}

	cells := make([]string, columns)
	for c, f := range p.fields {
		first, next := slices.Index(shifts[c], true), slices.Index(shifts[c+1], true)
		cells[c] = strings.Join(parts[c+first:c+next+1], p.delimiter)
		if f == fieldOther || f == fieldOtherText || p.index[f] != c {
			continue
		}
		for s := range shifts[c] {
			moves := shifts[c][s] && s != first || shifts[c+1][s] && s != next
			if f.isText() || f == fieldReservation || f == fieldReservationID {
				textAmbiguous = textAmbiguous || moves
			} else if p.isList(f) && moves || !p.isList(f) && shifts[c][s] && parts[c+s] != cells[c] {
				return false, fmt.Errorf("%q in free text leaves the column %s ambiguous", p.delimiter, p.names[c])
			}
		}
	}
	p.cells = cells
	return textAmbiguous, nil
}

// fits reports whether sacct could have begun a column with that text.
func (p *rowParser) fits(f field, text string) bool {
	var err error
	switch f {
	case fieldJobID, fieldJobIDRaw:
		id, _, _ := strings.Cut(text, ".")
		err = readJobID(new(input.Draft), id)
	case fieldState:
		_, err = parseState(text)
	case fieldSubmit, fieldEligible, fieldStart, fieldEnd:
		var at input.Instant
		at, err = p.clock.Parse(text)
		return errors.Is(err, input.ErrNoZone) || err == nil && text != "" && (at.Early == 0 || at.Early > 1e8)
	case fieldElapsed, fieldSuspended:
		_, err = parseDuration(text)
	case fieldTimelimit, fieldTimelimitRaw:
		return unlimited(text) || strings.Trim(text, "0123456789:-") == ""
	case fieldElapsedRaw, fieldPriority, fieldTotalCPU, fieldExitCode,
		fieldAllocCPUs, fieldAllocNodes, fieldReqCPUs, fieldReqNodes, fieldReservationID:
		return strings.Trim(text, "0123456789:-.KM") == ""
	case fieldAllocTRES, fieldReqTRES:
		_, err = p.tres.Get(text, parseTRES)
	case fieldUser, fieldGroup, fieldAccount, fieldPartition, fieldQOS, fieldCluster, fieldNodeList:
		return !strings.ContainsAny(text, "\n=/")
	case fieldWorkDir:
		return text == "" || text[0] == '/'
	case fieldTrailer:
		return text == ""
	}
	return err == nil
}
