package api

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/table"
)

// In JSON, jobs come a page at a time.
const (
	defaultJobsPerCall = 1000
	mostJobsPerCall    = 100_000
)

// JobPage cuts the job series after a page's rows. The zero value cuts nothing.
type JobPage struct {
	// Next is the cursor to go on from, or nil on the last page. It is set once the rows have been read.
	Next *string

	rows int
	// hideCursor is set unless the asker wanted that column too.
	hideCursor bool
}

// PageJobs changes the parameters of the jobs report to ask for the cursors, and for one row more than a page, which
// tells whether another page follows.
func PageJobs(values url.Values, byDefault, most int) (JobPage, error) {
	rows, err := strconv.Atoi(cmp.Or(values.Get("limit"), strconv.Itoa(byDefault)))
	if err != nil || rows < 1 || rows > most {
		return JobPage{}, BadRequest("limit: a page has 1 to %d jobs; the outputs csv and jsonl have no limit", most)
	}
	asked := strings.ToLower(strings.Join(slices.Concat(values["fields"], values["with"]), ","))
	values.Set("limit", strconv.Itoa(rows+1))
	values.Add("with", "cursor")
	return JobPage{rows: rows, hideCursor: !strings.Contains(asked, "cursor")}, nil
}

// Cut returns the page's part of the rows that PageJobs asked for.
func (p *JobPage) Cut(result *table.Table) *table.Table {
	if p.rows == 0 {
		return result
	}
	cursor := slices.Index(result.Columns, "cursor")
	columns := result.Columns
	if p.hideCursor {
		columns = slices.Delete(slices.Clone(columns), cursor, cursor+1)
	}
	return &table.Table{Columns: columns, Rows: func(yield func([]table.Cell, error) bool) {
		seen, last := 0, ""
		for row, err := range result.Rows {
			if err != nil {
				yield(nil, err)
				return
			}
			if seen++; seen > p.rows {
				p.Next = &last
				continue
			}
			if last = row[cursor].Text; p.hideCursor {
				row = slices.Delete(row, cursor, cursor+1)
			}
			if !yield(row, nil) {
				return
			}
		}
	}}
}
