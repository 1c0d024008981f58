package table

import (
	"io"
	"slices"
	"strings"

	"github.com/jedib0t/go-pretty/v6/text"
)

// pageRows is how many rows are laid out at once, so that a table of any length takes the same memory.
const pageRows = 5000

// eachPage calls write with the rows, pageRows at a time, and at least once unless there are no columns.
func (t *Table) eachPage(write func(rows [][]Cell, last bool) error) error {
	var page [][]Cell
	for row, err := range t.Rows {
		if err != nil {
			return err
		}
		if len(page) == pageRows {
			if err := write(page, false); err != nil {
				return err
			}
			page = page[:0]
		}
		page = append(page, slices.Clone(row))
	}
	if len(t.Columns) == 0 {
		return nil
	}
	return write(page, true)
}

// gutter is the space between two columns.
const gutter = 2

// gridColumn is a column of text. Its header and its cells may have several lines.
type gridColumn struct {
	header, total string
	cells         []string
	alignRight    bool
}

func widest(texts ...string) (width int) {
	for _, lines := range texts {
		for line := range strings.SplitSeq(lines, "\n") {
			width = max(width, text.StringWidth(line))
		}
	}
	return width
}

// writeGrid writes a header, the rows and any total, with rules between them.
func writeGrid(w io.Writer, grid []gridColumn) error {
	var out strings.Builder
	widths, whole, headerLines, hasTotal := make([]int, len(grid)), -gutter, 0, false
	for i, c := range grid {
		widths[i] = max(widest(c.header, c.total), widest(c.cells...))
		whole += widths[i] + gutter
		headerLines, hasTotal = max(headerLines, strings.Count(c.header, "\n")), hasTotal || c.total != ""
	}
	rests := make([]string, len(grid))
	writeRow := func(of func(gridColumn) string) {
		for i, c := range grid {
			rests[i] = of(c)
		}
		for more := true; more; more = slices.ContainsFunc(rests, func(rest string) bool { return rest != "" }) {
			var line strings.Builder
			for i, c := range grid {
				var part string
				part, rests[i], _ = strings.Cut(rests[i], "\n")
				padding := strings.Repeat(" ", widths[i]-text.StringWidth(part))
				if c.alignRight {
					part, padding = padding, part
				}
				line.WriteString(part + padding + strings.Repeat(" ", gutter))
			}
			out.WriteString(strings.TrimRight(line.String(), " ") + "\n")
		}
	}
	rule := strings.Repeat("─", whole) + "\n"
	writeRow(func(c gridColumn) string {
		return strings.Repeat("\n", headerLines-strings.Count(c.header, "\n")) + c.header
	})
	out.WriteString(rule)
	for row := range grid[0].cells {
		writeRow(func(c gridColumn) string { return c.cells[row] })
	}
	if hasTotal {
		out.WriteString(rule)
		writeRow(func(c gridColumn) string { return c.total })
	}
	_, err := io.WriteString(w, out.String())
	return err
}
