package audit

import (
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// Explanation says why one run's figures are what they are.
type Explanation struct {
	Key      schemas.RunKey `json:"-"`
	Title    string         `json:"title"`
	Sections []Section      `json:"sections"`
}

// Section is one step of an explanation.
type Section struct {
	Title string `json:"title"`
	Lines []Line `json:"lines"`
}

// Line is one fact or one piece of arithmetic.
type Line struct {
	Label string `json:"label"`
	Value string `json:"value"`
}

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
