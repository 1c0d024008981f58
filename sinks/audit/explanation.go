package audit

import (
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// Explanation says why one run's figures are what they are.
type Explanation struct {
	Key           schemas.RunKey
	User, Account string
	Title         string
	Sections      []Section
}

// Section is one step of an explanation.
type Section struct {
	Title string
	Lines []Line
}

// Line is one fact or one piece of arithmetic.
type Line struct{ Label, Value string }

// ExplanationsTable lays explanations out as rows.
func ExplanationsTable(explanations []Explanation) *table.Table {
	var rows [][]table.Cell
	for i, explanation := range explanations {
		for _, section := range explanation.Sections {
			run, title := table.Count(uint64(i+1)), table.Text(section.Title)
			for _, line := range section.Lines {
				rows = append(rows, []table.Cell{run, title, table.Text(line.Label), table.Text(line.Value)})
			}
		}
	}
	return table.Of([]string{"run", "section", "label", "value"}, rows)
}
