package audit

import (
	"net/url"
	"slices"

	"github.com/sluice-hpc/sluice/sinks/table"
)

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
	// Runs are the parameters with which the report `jobs` lists the runs of Cluster that are affected. They are nil
	// where the fault is that runs are missing, or lies in none.
	Runs url.Values
}

// runsBetween returns Finding.Runs for those that ran at some time from one Unix time through another, and that pass
// filters given as pairs of name and value.
func runsBetween(first, last int64, filters ...string) url.Values {
	runs := url.Values{"from": {table.UnixInstant(first)}, "to": {table.UnixInstant(last + 1)}}
	for pair := range slices.Chunk(filters, 2) {
		runs.Set(pair[0], pair[1])
	}
	return runs
}

// Concerns reports whether the finding bears on a cluster. An empty name stands for all.
func (f Finding) Concerns(cluster string) bool {
	return cluster == "" || f.Cluster == "" || f.Cluster == cluster
}

var findingColumns = []string{"level", "check", "cluster", "cause", "gpu_hours", "remedy"}

// FindingsIn reads back what FindingsTable wrote.
func FindingsIn(rows *table.Table) (findings []Finding, err error) {
	if rows, err = rows.Pick(findingColumns); err != nil {
		return nil, err
	}
	cells, err := rows.Collect()
	for _, row := range cells {
		hours, _ := row[4].Float()
		findings = append(findings, Finding{
			Fault: row[0].Text == "fault", Check: row[1].Text, Cluster: row[2].Text, Cause: row[3].Text,
			GPUHours: hours, Remedy: row[5].Text,
		})
	}
	return findings, err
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
	return table.Of(findingColumns, rows)
}

// addSlurmConf is the remedy for a cluster whose rates or nodes are wrong from a time on, in Unix seconds.
func addSlurmConf(cluster string, since int64) string {
	return "add the slurm.conf of that time with `sluice rates add --cluster " + cluster +
		" --since " + table.UnixInstant(since) + " slurm.conf`"
}
