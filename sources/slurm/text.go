package slurm

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

// ReadText reads sacct's text: parsable with any delimiter, fixed-width, or as
// a spreadsheet saved it. A header with no rows is an empty answer.
//
// With --parsable and a long random opts.Delimiter, no text can be mistaken for
// a column or a row.
func ReadText(r io.Reader, opts input.Options, out schemas.Receiver) error {
	return newTextReader(r, opts, out).read()
}

func newTextReader(r io.Reader, opts input.Options, out schemas.Receiver) *textReader {
	reader := &textReader{in: input.NewScanner(r), out: input.NewEmitter(opts, out), opts: opts}
	reader.clock.Zone = opts.Zone
	return reader
}

func (r *textReader) read() error {
	err := r.readHeader()
	for err == nil && r.in.LineEnd(0) > 0 {
		err = r.readRecord()
	}
	if err == nil {
		r.held.steps.partial = r.held.steps.partial || r.in.Err() != nil
		err = r.release()
	}
	var ifEmpty error
	if r.steps > 0 && !r.wholeStepsOnly {
		ifEmpty = fmt.Errorf("only job steps (%d), and steps are not runs; dump the jobs with:\n  %s",
			r.steps, DumpCommand)
	}
	return r.out.Finish(r.in, err, ifEmpty)
}

// isHeader reports whether a line is the header of sacct text.
func isHeader(line string) bool {
	l := parseHeader(line, "")
	return l != nil && (l.delimiter != "" || l.has(l.idField) && strings.Contains(line, "  "))
}

type textReader struct {
	rowParser
	in       *input.Scanner
	out      *input.Emitter
	opts     input.Options
	unquoter input.Unquoter
	steps    int
	held     heldRun
	// wholeStepsOnly leaves out an ended run of which a step has yet to end.
	wholeStepsOnly bool
	// checkCluster, if it is set, judges the cluster that each record names, in place of the checks of an import.
	checkCluster func(name string) error
	// checkedCluster is the last name that checkCluster has passed.
	checkedCluster string
}

// readHeader passes over a banner and the header, or takes the options' columns
// if the text has no header.
func (r *textReader) readHeader() error {
	for offset := 0; offset < input.MaxBannerBytes; {
		line, end := r.in.LineAt(offset)
		if end == offset {
			break
		}
		if l, headerEnd := r.headerAt(offset); l != nil && (len(r.opts.Columns) == 0 || r.bannerEnd(l) == offset) {
			r.layout = l
			if err := l.check(); err != nil {
				return err
			}
			return r.skipBanner(offset, headerEnd)
		}
		if offset = end; len(r.opts.Columns) > 0 && r.useColumns(line) {
			r.in.Advance(r.bannerEnd(r.layout))
			return r.layout.check()
		}
	}
	head := r.in.Head()
	switch {
	case len(r.opts.Columns) > 0:
		return fmt.Errorf("no line has the %d fields that --columns names; the text starts with %s",
			len(r.opts.Columns), input.Excerpt(head))
	case strings.TrimSpace(head) == "":
		return errors.New("sacct's header is missing: there is no text at all")
	}
	return fmt.Errorf("sacct's header is missing; the text starts with %s", input.Excerpt(head))
}

// useColumns takes the options' columns if the line can be a row of them.
func (r *textReader) useColumns(line string) bool {
	delimiters := []string{"|", "\t", ";", ","}
	if r.opts.Delimiter != "" {
		delimiters = []string{r.opts.Delimiter}
	}
	for _, delimiter := range delimiters {
		names := slices.Clone(r.opts.Columns)
		count := strings.Count(line, delimiter)
		if count == len(names) && strings.HasSuffix(line, delimiter) {
			names = append(names, "")
		}
		if count >= len(names)-1 {
			r.layout = newLayout(names, delimiter)
			return true
		}
	}
	return false
}

// bannerEnd returns the offset of the first line that is or begins a row.
func (r *textReader) bannerEnd(l *layout) int {
	for offset := 0; ; {
		line, end := r.in.LineAt(offset)
		if end == offset || l.delimiter == "" || strings.Contains(line, l.delimiter) && !input.Blank(line) {
			return offset
		}
		offset = end
	}
}

var errAboveHeader = errors.New("a row above the first header, so its columns are unknown")

// skipBanner drops what stands above a header, but rejects rows among it.
func (r *textReader) skipBanner(header, end int) error {
	number := r.in.Line()
	for line := range strings.Lines(r.in.Text()[:header]) {
		cells := len(strings.FieldsFunc(line, r.isDelimiter))
		if r.delimiter != "" && cells > max(len(r.fields)/2, 4) && strings.ContainsAny(line, "0123456789") {
			if err := r.out.Reject(input.Record{Line: number, Text: line}, errAboveHeader); err != nil {
				return err
			}
		}
		number++
	}
	r.in.Advance(end)
	return nil
}

func (l *layout) isDelimiter(r rune) bool { return len(l.delimiter) == 1 && r == rune(l.delimiter[0]) }

// headerAt returns the header at an offset in the window and its end, or nil.
func (r *textReader) headerAt(offset int) (*layout, int) {
	line, end := r.in.LineAt(offset)
	l := parseHeader(line, r.opts.Delimiter)
	if l == nil || l.delimiter != "" {
		return l, end
	}
	if rule, ruleEnd := r.in.LineAt(end); l.setWidths(rule) {
		return l, ruleEnd
	}
	return nil, 0
}

// readRecord consumes at least one line.
func (r *textReader) readRecord() error {
	lines := r.splitRecord()
	record := input.Record{Line: r.in.Line(), Text: r.in.Text()[:lines.end]}
	record.Verbatim = len(r.delimiter) == 1 && r.delimiter[0] < utf8.RuneSelf
	ambiguous, fault := false, lines.fault
	if r.realigned = fault == nil && len(r.cells) > len(r.fields); r.realigned {
		ambiguous, fault = r.align()
	}
	if fault == nil && r.isStep() {
		r.steps++
		r.addStep(strings.HasSuffix(record.Text, "\n") || r.fields[len(r.fields)-1] != fieldOther)
		r.in.Advance(lines.end)
		return nil
	}
	if fault == nil {
		fault = r.parse()
		record.Cluster = r.word(fieldCluster)
	} else {
		r.job.Begin(r.format) // The reject must not get the key of the row before.
	}
	if fault != nil {
		if skipped, err := r.skipNonRecord(); skipped {
			return err
		}
		record.Text = r.in.Text()[:lines.end]
	}
	if !strings.HasSuffix(record.Text, "\n") && !errors.Is(fault, input.ErrNoZone) {
		if fault != nil {
			fault = fmt.Errorf("%w (%w)", input.ErrCutShort, fault)
		} else if r.in.Err() != nil || r.lastCellMayBeCut(record.Text) {
			fault = input.ErrCutShort
		}
	}
	if ambiguous || lines.textCut || lines.holdsRows {
		r.dropFreeText()
	}
	if lines.cellCut {
		r.markCutCells()
	}
	r.in.Advance(lines.end)
	if fault == nil && lines.holdsRows {
		_, rest, _ := strings.Cut(record.Text, "\n")
		if err := r.out.Reject(input.Record{Line: record.Line + 1, Text: rest}, errRowInText); err != nil {
			return err
		}
	}
	if r.checkCluster != nil {
		if fault == nil && record.Cluster != r.checkedCluster {
			r.checkedCluster = strings.Clone(record.Cluster)
			if err := r.checkCluster(r.checkedCluster); err != nil {
				return err
			}
		}
		record.Cluster = ""
	}
	return r.emit(record, fault)
}

// dropFreeText is for a row whose free text is cut, or could not be told apart.
func (p *rowParser) dropFreeText() {
	job := &p.job
	job.Name, job.Comment, job.WorkDir, job.Command, job.TextAmbiguous = "", "", "", "", true
	p.dropLabelsAmongText()
}

// markCutCells is for a fixed-width row of which some cut cell was left out. An empty cell then proves nothing.
func (p *rowParser) markCutCells() {
	unknown := schemas.TraitReportsWCKey | schemas.TraitReportsReservation
	if p.cell(fieldFlags) == "" {
		unknown |= schemas.TraitReportsBackfill
	}
	p.job.SetTraits(p.job.Traits()&^unknown | schemas.TraitUnreadCell)
}

// skipNonRecord consumes a blank line, or the banner and header of a further dump.
func (r *textReader) skipNonRecord() (skipped bool, err error) {
	if line, end := r.in.LineAt(0); input.Blank(line) {
		r.in.Advance(end)
		return true, nil
	}
	l, end := r.nextHeader(0)
	if l == nil {
		return false, nil
	}
	record := input.Record{Line: r.in.Line(), Text: r.in.Text()[:end]}
	r.in.Advance(end)
	switch fault := l.check(); {
	case fault == nil:
		r.layout = l
		return true, nil
	case len(l.fields) == len(r.fields): // Its rows would be read with the wrong columns.
		return true, input.AtLine(record.Line, fault)
	default:
		return true, r.out.Reject(record, fault)
	}
}

// nextHeader returns the header at an offset, or under a few lines of banner there.
func (r *textReader) nextHeader(offset int) (*layout, int) {
	const bannerLines = 20
	for range bannerLines {
		if l, end := r.headerAt(offset); l != nil {
			return l, end
		}
		line, end := r.in.LineAt(offset)
		isRow := strings.Contains(line, r.delimiter) && !input.Blank(line)
		if end == offset || isRow || strings.HasPrefix(line, "sacct: ") {
			break
		}
		offset = end
	}
	return nil, 0
}

// lastCellMayBeCut reports whether a last row with no line break could have
// lost part of a figure. Editors drop that break, so a figure that looks whole passes.
func (r *textReader) lastCellMayBeCut(row string) bool {
	if r.widths != nil {
		return len(row) < r.widths[len(r.widths)-1]
	}
	job := &r.job
	switch last := r.cells[len(r.cells)-1]; r.fields[len(r.fields)-1] {
	case fieldAllocTRES:
		// sacct sorts TRES by name, which puts the GPUs before the nodes.
		return job.Start != 0 && !strings.Contains(last, "node=")
	case fieldElapsedRaw:
		return job.Start != 0 && job.End != 0 && job.Elapsed < job.End-job.Start &&
			(job.Suspended == 0 || !r.has(fieldSuspended))
	case fieldState:
		_, err := parseState(last)
		return err != nil
	case fieldStart, fieldEnd, fieldUser, fieldAccount, fieldPartition:
		return last == ""
	}
	return false
}
