package web

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/web/api"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// A list shows listRows rows, and at most mostListRows on request.
const listRows, mostListRows = 100, 5000

func (v *pageRequest) rowLimit() (int, error) {
	limit, err := strconv.Atoi(cmp.Or(v.query.Get("limit"), strconv.Itoa(listRows)))
	if err != nil || limit < 1 || limit > mostListRows {
		return 0, api.BadRequest("limit: a page has 1 to %d rows; its CSV has all", mostListRows)
	}
	return limit, nil
}

// cutRows keeps a list's first rows, and offers more if there were any.
func (v *pageRequest) cutRows(p *view.Panel, data *view.Data, limit int) {
	if len(data.Rows) <= limit {
		return
	}
	data.Rows = data.Rows[:limit]
	p.Note = joinNonEmpty(" ", p.Note, "These are the first "+strconv.Itoa(limit)+". The CSV has all.")
	if limit < mostListRows {
		p.More = []view.Link{{Text: "Show more", URL: v.selfLink("limit", strconv.Itoa(min(10*limit, mostListRows)))}}
	}
}

// sortable makes the headings of a table sort the page, and keeps the current one's column in sight.
// Figures start with the largest.
func (v *pageRequest) sortable(table *view.Table, columns []string, current string) {
	if table == nil {
		return
	}
	if i := slices.Index(columns, strings.TrimPrefix(current, "-")); i > 0 {
		table.Emphasize(i)
	}
	for i, name := range columns {
		heading, next := &table.Columns[i], name
		switch {
		case name == "notes":
			continue
		case current == name:
			heading.Order, next = "ascending", "-"+name
		case current == "-"+name:
			heading.Order = "descending"
		case heading.Numeric || strings.HasSuffix(name, "_time"):
			next = "-" + name
		}
		heading.Link = v.selfLink("sort", next)
	}
}
