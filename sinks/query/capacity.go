package query

import (
	_ "embed"
	"fmt"
)

// MeanCapacity selects what was installed on average in each period, for each cluster and GPU model.
// Like the mean of what was used, it is over the time that the ledger covers; with none, it is over all the period.
// `covered` says that snapshots tell the capacity for all of that time.
func (f *Frame) MeanCapacity() Clauses {
	const since, until = "toInt64(greatest(c.since, p.since))", "toInt64(least(ifNull(c.until, p.until), p.until))"
	inForce := fmt.Sprintf("(SELECT * FROM capacity WHERE since < %s AND ifNull(until > %s, true)) AS c", f.to, f.from)
	means := Clauses{
		With: []string{
			f.Covered("c.cluster", Unix("p.since"), Unix("p.until")) + " AS known_seconds",
			"if(known_seconds = 0, p.period_seconds, known_seconds) AS all_seconds",
			fmt.Sprintf("if(known_seconds = 0, %s - %s, %s) AS seconds",
				until, since, f.Covered("c.cluster", since, until)),
		},
		Columns: []string{
			"p.period AS period", "c.cluster AS cluster", "c.gpu_model AS gpu_model",
			"sum(c.cpus * seconds) / any(all_seconds) AS cpus",
			"sum(c.gpus * seconds) / any(all_seconds) AS gpus",
			"if(max(c.rgu IS NULL), NULL, sum(c.rgu * seconds) / any(all_seconds)) AS rgu",
			"sumIf(seconds, c.gpu_model = '') / any(all_seconds) AS known",
		},
		From:    f.Periods().As("p"),
		Joins:   []Join{{Kind: "CROSS", Table: inForce}},
		Where:   []string{"seconds > 0"},
		GroupBy: []string{"period", "cluster", "gpu_model"},
	}
	return Clauses{From: means.Nested(), Columns: []string{
		"* EXCEPT known", "max(known = 1) OVER (PARTITION BY period, cluster) AS covered",
	}}
}

//go:embed sql/group_shares.sql
var groupSharesSQL string

// GroupShares returns a table of each group's mean stake and share in each period. clusters is the SQL of an array
// of names, which is empty for all.
func (f *Frame) GroupShares(clusters string) string {
	return fill(groupSharesSQL, map[string]string{"clusters": clusters, "to": f.to, "periods": f.Periods().Nested()})
}
