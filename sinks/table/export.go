package table

import (
	"bufio"
	"encoding/csv"
	"errors"
	"io"
	"strings"

	"github.com/go-faster/jx"
)

// WriteCSV writes a header and the rows, with NULL as an empty cell. Text that a
// spreadsheet would run as a formula gets an apostrophe in front.
func (t *Table) WriteCSV(w io.Writer) error {
	out := csv.NewWriter(w)
	record := make([]string, len(t.Columns))
	for i, name := range t.Columns {
		record[i] = defuse(name)
	}
	if len(record) > 0 {
		_ = out.Write(record) // a failure stays in out
	}
	for row, err := range t.Rows {
		for i, cell := range row {
			if record[i] = cell.Text; cell.Kind == KindText {
				record[i] = defuse(cell.Text)
			}
		}
		if err == nil {
			err = out.Write(record)
		}
		if err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

func defuse(text string) string {
	if trimmed := strings.TrimLeft(text, " \n"); trimmed != "" && strings.IndexByte("=+-@\t\r", trimmed[0]) >= 0 {
		return "'" + text
	}
	return text
}

// WriteJSON writes the rows as an array of objects.
func (t *Table) WriteJSON(w io.Writer) error {
	return t.writeObjects(w, "[\n", ",\n", "\n]\n", "[]\n")
}

// WriteJSONLines writes each row as an object on a line of its own.
func (t *Table) WriteJSONLines(w io.Writer) error { return t.writeObjects(w, "", "\n", "\n", "") }

func (t *Table) writeObjects(w io.Writer, first, between, last, ifNone string) error {
	out := bufio.NewWriterSize(w, 64<<10)
	var e jx.Encoder
	before, end := first, ifNone
	for row, err := range t.Rows {
		if err != nil {
			return err
		}
		e.Reset()
		e.ObjStart()
		for i, cell := range row {
			e.FieldStart(t.Columns[i])
			cell.encode(&e)
		}
		e.ObjEnd()
		_, _ = out.WriteString(before) // a failure stays in out
		if _, err := out.Write(e.Bytes()); err != nil {
			return err
		}
		before, end = between, last
	}
	_, err := out.WriteString(end)
	return errors.Join(err, out.Flush())
}
