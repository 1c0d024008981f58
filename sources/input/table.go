package input

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Columns gives each name that a table's columns may have, as Word reduces it,
// the number by which a reader asks for that column. Numbers start at 1.
type Columns map[string]int

// Table reads CSV as people and spreadsheets write it: with any of the usual
// separators, titles above the header, padding, and blank or short rows.
type Table struct {
	// Record is the current row.
	Record
	// IDColumn, if set, is a column of numeric ids. A row that has one is never taken for a comment, a header or a
	// total, whatever its free text spells.
	IDColumn int

	in        *Scanner
	columns   Columns
	needed    []int
	preferred []string
	delimiter string
	names     []string
	index     []int // by column number; -1 if absent
	cells     []string
	unquoter  Unquoter
}

// header returns the cells of a line that names all the needed columns.
func (c Columns) header(line string, needed []int) (names []string, delimiter string) {
	if len(line) > MaxBannerBytes {
		return nil, ""
	}
	line = strings.TrimPrefix(Chomp(line), "\uFEFF")
	for _, delimiter := range []string{",", ";", "\t", "|"} {
		names := strings.Split(line, delimiter)
		if strings.Contains(line, `"`) {
			if unquoted, ok := new(Unquoter).Cells(line, delimiter[0]); ok {
				names = unquoted
			}
		}
		if len(names) > 1 && !slices.ContainsFunc(needed, func(column int) bool { return c.find(names, column) < 0 }) {
			return names, delimiter
		}
	}
	return nil, ""
}

func (c Columns) find(names []string, column int) int {
	return slices.IndexFunc(names, func(name string) bool { return c[Word(name)] == column })
}

// IsHeader reports whether a line names all the needed columns.
func (c Columns) IsHeader(line string, needed ...int) bool {
	names, _ := c.header(line, needed)
	return names != nil
}

// ErrNoHeader says that no line names the columns that a table needs.
var ErrNoHeader = errors.New("no header row")

// ErrNoRows refuses a table that is only a header. Such a file comes from an export that failed, and loading it
// would wipe the list that it replaces.
var ErrNoRows = errors.New("a header and no rows; what was loaded before stays in force")

// NewTable reads up to the first line that names all the needed columns.
func NewTable(in *Scanner, columns Columns, needed ...int) (*Table, error) {
	t := &Table{in: in, columns: columns, needed: needed}
	start := Excerpt(in.Head())
	for read := 0; read < MaxBannerBytes; {
		line, _, ok := in.Next()
		if !ok {
			break
		}
		if read += len(line); t.takeHeader(line) {
			return t, nil
		}
	}
	if err := in.Err(); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("the text starts with %s and has %w", start, ErrNoHeader)
}

func (t *Table) takeHeader(line string) bool {
	names, delimiter := t.columns.header(strings.Clone(line), t.needed)
	if names == nil {
		return false
	}
	t.names, t.delimiter = names, delimiter
	t.indexColumns()
	return true
}

// Prefer gives the names that win where a header has several for one column. Otherwise the first does.
func (t *Table) Prefer(names ...string) {
	for _, name := range names {
		t.preferred = append(t.preferred, Word(name))
	}
	t.indexColumns()
}

func (t *Table) indexColumns() {
	isPreferred := func(i int) bool { return slices.Contains(t.preferred, Word(t.names[i])) }
	t.index = nil
	for i, name := range t.names {
		column := t.columns[Word(name)]
		for len(t.index) <= column {
			t.index = append(t.index, -1)
		}
		if earlier := t.index[column]; earlier < 0 || isPreferred(i) && !isPreferred(earlier) {
			t.index[column] = i
		}
	}
}

// Next moves to the next row that is neither blank, a comment nor a further
// header. The cells of the row before become void.
func (t *Table) Next() bool {
	for {
		cells, end, quoted := t.unquoter.Record(t.in, t.delimiter[0])
		if !quoted {
			var line string
			if line, end = t.in.LineAt(0); end == 0 {
				return false
			}
			cells = Split(t.cells[:0], line, t.delimiter)
		}
		t.cells, t.Record = cells, Record{Line: t.in.Line(), Text: t.in.Text()[:end]}
		t.in.Advance(end)
		switch {
		case t.hasID():
			return true
		case Blank(t.Text), t.Text[0] == '#':
		case strings.Contains(t.Text, ":") || !t.takeHeader(t.Text): // A header has no times, which spares the test.
			return true
		}
	}
}

func (t *Table) hasID() bool {
	if t.IDColumn == 0 {
		return false
	}
	_, ok := Whole(t.Cell(t.IDColumn))
	return ok
}

// Err returns what ended the table, unless that was its proper end.
func (t *Table) Err() error { return t.in.Err() }

// Has reports whether the header names a column.
func (t *Table) Has(column int) bool { return column < len(t.index) && t.index[column] >= 0 }

// Raw returns a cell with its padding; it is empty if the row lacks it.
func (t *Table) Raw(column int) string {
	if !t.Has(column) || t.index[column] >= len(t.cells) {
		return ""
	}
	return t.cells[t.index[column]]
}

// Cell returns a cell without its padding.
func (t *Table) Cell(column int) string { return strings.TrimSpace(t.Raw(column)) }

// Keep returns a name that outlasts the row, in one spelling of its accents and
// spaces.
func (t *Table) Keep(column int) string { return Tidy(t.Raw(column)) }

// Others yields the heading and the tidy cell of each column that the reader has no number for, or that repeats one.
func (t *Table) Others() iter.Seq2[string, string] {
	return func(yield func(heading, cell string) bool) {
		for i, name := range t.names[:min(len(t.names), len(t.cells))] {
			isRead := slices.Contains(t.index[1:], i)
			if !isRead && !yield(name, Tidy(t.cells[i])) {
				return
			}
		}
	}
}

// Tidy returns a copy of a name, in one spelling of its accents and spaces.
func Tidy(name string) string {
	words := strings.FieldsFunc(name, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	return strings.Clone(norm.NFC.String(strings.ToValidUTF8(strings.Join(words, " "), "\uFFFD")))
}

// IsTotal reports whether the row is a spreadsheet's sum of those above it. Logins and accounts are in lower case, so
// "total" is a name in a row that has all the needed cells.
func (t *Table) IsTotal() bool {
	first := t.cells[0]
	if t.hasID() || !slices.Contains([]string{"total", "totals", "grandtotal"}, Word(first)) {
		return false
	}
	lacks := func(column int) bool { return t.Cell(column) == "" }
	return first != strings.ToLower(first) || slices.ContainsFunc(t.needed, lacks)
}

// Short reports whether the row has fewer cells than the header.
func (t *Table) Short() bool { return len(t.cells) < len(t.names) }

// Surplus returns an error if the row has values beyond the header's columns.
func (t *Table) Surplus() error {
	named := len(t.names)
	if len(t.cells) > named && !Blank(strings.Join(t.cells[named:], "")) {
		return fmt.Errorf("%d cells where the header has %d: put a value that holds %q in quotes",
			len(t.cells), named, t.delimiter)
	}
	return nil
}

// Fault puts a column's name in front of an error.
func (t *Table) Fault(column int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", strings.TrimSpace(t.names[t.index[column]]), err)
}

var (
	digitSpacing = strings.NewReplacer(" ", "", "\u00a0", "", "\u202f", "", "'", "", "’", "")
	plainNumber  = regexp.MustCompile(`^\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?$`)
	twoReadings  = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)
	commaGroups  = regexp.MustCompile(`^[1-9]\d{0,2}(,\d{3})+(\.\d+)?$`)
	dotGroups    = regexp.MustCompile(`^[1-9]\d{0,2}(\.\d{3})+(,\d+)?$`)
)

// Number reads a number that is not negative, with a decimal point or comma
// and perhaps in groups of thousands.
func (t *Table) Number(text string) (float64, error) {
	digits := digitSpacing.Replace(text)
	switch ambiguous := twoReadings.MatchString(digits); {
	case ambiguous && (t.delimiter == ";" || strings.Contains(digits, ",")):
		return 0, fmt.Errorf("%q may be in thousands or have decimals: "+
			"write it without the mark, or with one more decimal", text)
	case ambiguous:
	case commaGroups.MatchString(digits):
		digits = strings.ReplaceAll(digits, ",", "")
	case dotGroups.MatchString(digits):
		digits = strings.ReplaceAll(digits, ".", "")
	}
	if digits = strings.Replace(digits, ",", ".", 1); !plainNumber.MatchString(digits) {
		return 0, fmt.Errorf("%.40q is not a number of 0 or more", text)
	}
	return strconv.ParseFloat(digits, 64)
}

// OwnCluster returns which of the clusters that a file names is the one being
// loaded: that of its name, or else the only one, as an alias. The names must be
// in lower case.
func OwnCluster(named []string, cluster string) (string, error) {
	named = slices.Compact(slices.Sorted(slices.Values(named)))
	named = slices.DeleteFunc(named, func(name string) bool { return name == "" })
	if own := strings.ToLower(cluster); slices.Contains(named, own) {
		return own, nil
	}
	if len(named) > 1 {
		return "", fmt.Errorf("names several clusters (%.200s), and %q is not among them",
			strings.Join(named, ", "), cluster)
	}
	return strings.Join(named, ""), nil
}
