package audit

import "github.com/sluice-hpc/sluice/sinks/table"

// Finding is something that a check saw.
type Finding struct {
	Check string
	// Cluster is empty if it concerns the whole site.
	Cluster string
	// Fault is false for a notice, which does not fail the check.
	Fault bool
	Cause string
	// GPUHours is the size of what is affected; 0 if it has none or it cannot be told.
	GPUHours float64
	// Remedy may have several lines.
	Remedy string
}

// FindingsTable lays findings out as rows.
func FindingsTable(findings []Finding) *table.Table {
	var rows [][]table.Cell
	for _, f := range findings {
		level := "notice"
		if f.Fault {
			level = "fault"
		}
		rows = append(rows, []table.Cell{
			table.Text(level), table.Text(f.Check), table.Text(f.Cluster), table.Text(f.Cause),
			table.Number(f.GPUHours), table.Text(f.Remedy),
		})
	}
	return table.Of([]string{"level", "check", "cluster", "cause", "gpu_hours", "remedy"}, rows)
}
