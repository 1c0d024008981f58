package audit

import "github.com/sluice-hpc/sluice/sinks/table"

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
