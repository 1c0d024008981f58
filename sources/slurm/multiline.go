package slurm

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sluice-hpc/sluice/sources/input"
)

// sacct escapes nothing, so this file decides where a record ends when a user's
// text has line breaks in it.

var (
	errRowInText     = errors.New("looks like a row, but stands inside the free text of the record above it")
	errFiguresInText = errors.New("the record breaks off in free text and what follows looks like a row, " +
		"so its figures are ambiguous")
)

// recordLines says which lines, from the start of the scanner's window, make up one record.
type recordLines struct {
	// end is the offset just past the last of them.
	end   int
	fault error
	// holdsRows says that the free text has lines that look like whole rows.
	holdsRows bool
	// textCut says that fixed-width output has cut free text.
	textCut bool
	// cellCut says that it has cut some other cell, which was then left out.
	cellCut bool
}

// splitRecord finds the next record and splits it into r.cells. Unless there is
// a fault, it gives at least as many cells as there are columns.
func (r *textReader) splitRecord() recordLines {
	if r.quoted {
		if cells, end, ok := r.unquoter.Record(r.in, r.delimiter[0]); ok && len(cells) >= len(r.fields) {
			r.cells = cells
			r.trimCells()
			return recordLines{end: end}
		}
	}
	line, end := r.in.LineAt(0)
	unquoted := false
	if r.delimiter == "|" && strings.HasPrefix(line, `"`) {
		// A spreadsheet that kept each row in one cell has quoted those with commas.
		if cells, ok := r.unquoter.Cells(line, ','); ok && len(cells) == 1 {
			line, unquoted = cells[0], true
		}
	}
	if r.widths != nil {
		return r.splitFixed(line, end)
	}
	lines, reads := recordLines{end: end}, r.in.Reads()
	r.split(line)
	if len(r.cells) < len(r.fields) && !input.Blank(line) {
		lines = r.completeRecord(end)
	}
	if lines.fault == nil && r.fields[len(r.fields)-1].isText() && !input.Blank(r.in.Text()[:end]) {
		lines.end = r.extendLastCell(lines.end, lines.end > end)
	}
	if text := r.in.Text()[:lines.end]; lines.end > end || r.in.Reads() != reads && !unquoted {
		if strings.HasSuffix(text, "\r\n") {
			text = strings.ReplaceAll(text, "\r\n", "\n")
		}
		r.split(input.Chomp(text))
	}
	if lines.fault == nil && len(r.cells) < len(r.fields) {
		lines.fault = fmt.Errorf("%d fields where the header has %d", len(r.cells), len(r.fields))
	}
	if last := len(r.cells) - 1; r.resaved {
		r.cells[last] = strings.TrimRight(r.cells[last], ",;\t")
	}
	if lines.fault == nil && (r.quoted || r.padded) {
		r.trimCells()
	}
	return lines
}

// split fills r.cells from unquoted text.
func (r *textReader) split(text string) {
	if r.cells = input.Split(r.cells[:0], text, r.delimiter); len(r.cells) != len(r.fields) && r.delimiter == "," {
		r.cells = joinLists(r.cells)
	}
}

// trimCells removes padding, and the empty cells that spreadsheets add to a row.
func (r *textReader) trimCells() {
	for i, cell := range r.cells {
		r.cells[i] = strings.Trim(cell, " \u00a0")
	}
	for len(r.cells) > len(r.fields) && r.cells[len(r.cells)-1] == "" {
		r.cells = r.cells[:len(r.cells)-1]
	}
}

// completeRecord adds lines to one that has too few cells, if it can have
// broken off inside free text.
func (r *textReader) completeRecord(end int) recordLines {
	lines, cells := recordLines{end: end}, len(r.cells)
	if cells <= r.firstText {
		return lines
	}
	inText := r.fields[cells-1].isText()
	for cells < len(r.fields) {
		line, next := r.in.LineAt(lines.end)
		count := strings.Count(line, r.delimiter)
		switch {
		case next == lines.end || lines.end > input.MaxLineBytes/2:
			return lines
		case r.framed():
		case count >= len(r.fields)-1 && r.startsRow(line):
			return r.takeRows(lines.end, cells, inText)
		case isHeader(line), !inText && r.index[r.idField] < r.firstText && r.startsRow(line):
			return lines
		}
		lines.end, cells = next, cells+count
	}
	return lines
}

// maxForgeryBytes is twice what Slurm allows a job's name or comment.
const maxForgeryBytes = 2048

// takeRows handles a whole row that follows an unfinished record of so many
// cells. Either the record is broken, or its owner wrote the row into its text.
// The row stands alone only if nothing points to the latter.
func (r *textReader) takeRows(end, cells int, inText bool) recordLines {
	taken := end
	if inText {
		taken = r.in.LineEnd(end)
	}
	for offset := end; offset-end < maxForgeryBytes; {
		line, next := r.in.LineAt(offset)
		count := strings.Count(line, r.delimiter)
		if next == offset || r.startsRow(line) && count < len(r.fields)-1 || isHeader(line) {
			break
		}
		if offset = next; !r.startsRow(line) && cells+count >= len(r.fields) {
			taken = next // This line is the rest of the record.
			break
		}
	}
	if taken == end {
		return recordLines{end: end}
	}
	for _, f := range r.fields[r.firstText:] {
		if !f.isText() && f != fieldOther && f != fieldTrailer {
			return recordLines{end: taken, fault: errFiguresInText}
		}
	}
	return recordLines{end: taken, holdsRows: true}
}

// startsRow reports whether a line has a job's id where a row has it.
func (r *textReader) startsRow(line string) bool {
	column := r.index[r.idField]
	for cell := range strings.SplitSeq(line, r.delimiter) {
		if column--; column < 0 {
			return len(cell) < len(line) && r.fits(fieldJobID, strings.Trim(cell, `" `))
		}
	}
	return false
}

// maxTextBytes is what Slurm's database holds of a comment.
const maxTextBytes = 64 << 10

// extendLastCell adds the lines that go on with free text in the last column.
// Others are left to be rejected, so that no damaged row hides in a name.
func (r *textReader) extendLastCell(end int, broken bool) int {
	last := r.fields[len(r.fields)-1]
	if last == fieldWorkDir && !broken {
		return end
	}
	limit := end + maxTextBytes
	if last == fieldSubmitLine { // --wrap may hold a whole script
		limit = input.MaxLineBytes / 2
	}
	for offset := end; offset < limit; {
		line, next := r.in.LineAt(offset)
		if input.Blank(line) && next > offset && offset-end < 64 {
			offset = next
			continue
		}
		// Only a submit line goes on past a delimiter, and only where that cannot be the remains of a row.
		if delimiters := strings.Count(line, r.delimiter); delimiters > 0 &&
			(last != fieldSubmitLine || r.startsRow(line) || 2*delimiters >= len(r.fields)) {
			break
		}
		if next == offset || strings.HasPrefix(line, "sacct: ") {
			break
		}
		// An unfinished last line of digits is the start of a row that was cut off.
		if r.in.Text()[next-1] != '\n' && strings.Trim(line, "0123456789_") == "" {
			break
		}
		if l, _ := r.nextHeader(offset); l != nil {
			break
		}
		offset, end = next, next
	}
	return end
}

// splitFixed splits a line of fixed-width output. sacct pads by bytes.
func (r *textReader) splitFixed(line string, end int) recordLines {
	lines, start := recordLines{end: end}, 0
	r.cells = r.cells[:0]
	for c, stop := range r.widths {
		cell := strings.TrimSpace(line[min(start, len(line)):min(stop, len(line))])
		f := r.fields[c]
		switch cut := len(cell) == stop-start && strings.HasSuffix(cell, "+"); {
		case stop < len(line) && line[stop] != ' ':
			lines.fault = fmt.Errorf("the row does not line up with the header at %s", r.names[c])
		case !cut, f == fieldOther, f == fieldOtherText, f == fieldState, f == fieldTimelimit && unlimited(cell):
		case f.isText():
			lines.textCut = true
		case r.isOptional(f):
			cell, lines.cellCut = "", true
		case lines.fault == nil:
			lines.fault = r.fault(f, cell, errCut)
		}
		r.cells, start = append(r.cells, cell), stop+1
	}
	if errors.Is(lines.fault, errCut) && r.isStep() {
		lines.fault = nil
	}
	return lines
}
