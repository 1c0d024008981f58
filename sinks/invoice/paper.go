package invoice

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice-hpc/sluice/sinks/web/view"
)

var (
	//go:embed paper.html
	paperMarkup string
	//go:embed paper.css
	paperCSS string

	paperLayout = view.Template(paperMarkup)
)

// writePaper writes a page that stands alone, and that prints whole on A4 and on Letter.
func writePaper(w io.Writer, sheet view.Sheet) error {
	var panels []view.Panel
	for _, panel := range sheet.Panels {
		panels = append(panels, fitted(panel)...)
	}
	sheet.Panels = panels
	const longestHeader = 300
	header := cssString(fmt.Sprintf("%.*s · %s", longestHeader, sheet.Title, sheet.Kind))
	style := view.CSS + paperCSS + "@page { @top-left { content: " + header + "; } }\n"
	return paperLayout.Execute(w, struct {
		view.Sheet
		Policy string
		Style  template.CSS
	}{sheet, view.Policy(style), template.CSS(style)})
}

// cssString escapes every character, so that no name can end the string or the style sheet.
func cssString(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		fmt.Fprintf(&escaped, `\%06x`, r)
	}
	return `"` + escaped.String() + `"`
}

// These are in the widths of a digit, at the size that paper.css gives tables, in the widest of the usual fonts.
const (
	// paperWidth is that of A4, the narrower paper, within its margins.
	paperWidth = 104
	// textWidth is the least that a column of text gets, and columnGap what stands between two columns.
	textWidth, columnGap = 11, 2
)

// fitted divides a table that is wider than the paper among several panels. Each repeats the columns of text that
// the table starts with.
func fitted(panel view.Panel) (parts []view.Panel) {
	whole := panel.Table
	if whole == nil {
		return []view.Panel{panel}
	}
	const mostRepeated = 3
	var repeated []int
	for i := 0; i < min(len(whole.Columns)-1, mostRepeated) && !whole.Columns[i].Numeric; i++ {
		repeated = append(repeated, i)
	}
	title := panel.Title
	for next := len(repeated); next < len(whole.Columns); {
		columns, used := slices.Clone(repeated), len(repeated)*(textWidth+columnGap)
		for ; next < len(whole.Columns); next++ {
			if used += widthOf(whole, next) + columnGap; used > paperWidth && len(columns) > len(repeated) {
				break
			}
			columns = append(columns, next)
		}
		panel.Table = someColumns(whole, columns)
		parts = append(parts, panel)
		panel.Title, panel.Note = title+", further columns", ""
	}
	return parts
}

// widthOf returns the width below which a column cannot go.
func widthOf(table *view.Table, column int) (width int) {
	for word := range strings.FieldsSeq(strings.ReplaceAll(table.Columns[column].Title, "-", "- ")) {
		width = max(width, utf8.RuneCountInString(word))
	}
	for _, row := range append(slices.Clip(table.Rows), table.Total) {
		switch {
		case column >= len(row):
		case row[column].Numeric:
			width = max(width, utf8.RuneCountInString(row[column].Text))
		default:
			width = max(width, textWidth)
		}
	}
	return width
}

func someColumns(whole *view.Table, columns []int) *view.Table {
	part := &view.Table{Columns: picked(whole.Columns, columns), Total: picked(whole.Total, columns)}
	for _, row := range whole.Rows {
		part.Rows = append(part.Rows, picked(row, columns))
	}
	return part
}

func picked[T view.Column | view.Cell](all []T, places []int) (some []T) {
	for _, i := range places {
		if i < len(all) {
			some = append(some, all[i])
		}
	}
	return some
}
