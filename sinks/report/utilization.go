package report

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
)

var (
	utilizationDimensions = columns.Dimensions.Pick("cluster", "gpu_model")
	utilizationMeans      = measures("mean_cpus", "mean_gpus", "mean_rgu")
)

// Utilization sets what was in use against what the dated snapshots say was installed.
var Utilization = register(&Report{
	Name: "utilization", Summary: "Mean CPUs, GPUs and RGUs in use, against each cluster's capacity",
	Help: "Capacity comes from the dated snapshots of nodes, and both means are over the time that the ledger covers.\n" +
		"Where utilization cannot be known, it is NULL and the reason column says why.",
	Examples: []string{"utilization --from 1y --every month", "utilization --from 30d --by gpu_model"},
	Audience: Administrators,
	Parameters: slices.Concat(periodParameters,
		[]Parameter{byParameter(utilizationDimensions, "cluster"), everyParameter(""), clusterParameter},
		orderParameters("period, then cluster")),
	Columns: slices.Concat(plain(columns.Set{periodColumn}, utilizationDimensions, utilizationMeans),
		againstCapacity("cpus", "CPUs"), againstCapacity("gpus", "GPUs"), againstCapacity("rgu", "RGUs"), columns.Set{
			column("reason", columns.Text,
				"Why utilisation is NULL: `some_accounts_only`, `not_covered` or `capacity_unknown`."),
			column("covered_share", columns.Share, "The part of the period that the ledger covers."),
		}),
	build: buildUtilization,
})

func againstCapacity(resource, title string) columns.Set {
	mean := measures("mean_" + resource)[0]
	return columns.Set{
		column("capacity_"+resource, columns.Number, title+" installed, whether or not they were up."),
		column(strings.TrimSuffix(resource, "s")+"_utilization", columns.Share, "The part of them in use.",
			fmt.Sprintf("if(r.reason IS NULL, r.%s / nullIf(r.capacity_%s, 0), NULL)", mean.Name, resource)).
			Leaving(mean.LeftOut...),
	}
}

func buildUtilization(ctx context.Context, q *request) query.Clauses {
	q.readPeriod(ctx)
	q.noteUncovered()
	by := appendNew([]string{"cluster"}, q.list("by")...)
	keys, resources, isRow := append([]string{"period"}, by...), []string{"cpus", "gpus", "rgu"}, ""
	if slices.Contains(by, "gpu_model") { // CPUs belong to no model
		resources, isRow = resources[1:], "ifNull(r.gpu_model != '', true)"
	}
	var usual, capacities []string
	for _, resource := range resources {
		usual = append(append(usual, "mean_"+resource), againstCapacity(resource, "").Names()...)
	}
	for _, resource := range []string{"cpus", "gpus", "rgu"} {
		// A model without an RGU leaves the cluster's RGUs unknown.
		capacities = append(capacities, fmt.Sprintf("if(max(r.covered) AND count(r.%s) = countIf(NOT r.has_runs), "+
			"sum(r.%[1]s), NULL) AS capacity_%[1]s", resource))
	}
	installed := query.Clauses{
		Columns: []string{"*"}, From: q.frame.MeanCapacity().As("r"), Where: []string{q.matching("cluster")},
	}
	used := q.runs().PerModel().Totals(query.Totals{By: by, Measures: utilizationMeans.Names()})
	rows := q.beside(used, utilizationMeans.Names(), installed.Nested(), []string{"cpus", "gpus", "rgu", "covered"}, keys,
		q.frame.Covered("r.cluster", query.Unix("any(p.since)"), query.Unix("any(p.until)")))
	rows.Where = append(rows.Where, isRow)
	rows.Columns = append(append(rows.Columns, capacities...),
		"covered_seconds / any(p.period_seconds) AS covered_share",
		"multiIf(has("+q.frame.BindList(q.facts.Partial)+", r.cluster), 'some_accounts_only', "+
			"covered_seconds = 0, 'not_covered', NOT ifNull(max(r.covered), false), 'capacity_unknown', NULL) AS reason")

	l := q.layout(q.without(utilizationDimensions, by), keys,
		append(usual, "mean_unknown_gpus", "mean_uncounted_jobs", "reason", "covered_share"))
	return l.over(query.Clauses{Columns: l.selected(), From: rows.As("r")}.Nested(), keys...)
}

// beside lines up totals of runs with the rows of another table, by keys of which the first is the period. Either
// side may lack a key. The result has the keys and the measures, and its caller adds aggregates of the other's
// columns in r. A measure of no runs is 0, but a mean is NULL where coveredSeconds, an SQL of the period p, is 0.
func (q *request) beside(totals query.Clauses, measures []string, other string, others, keys []string,
	coveredSeconds string,
) query.Clauses {
	listed := query.JoinEach(keys, query.Identifier)
	absent := func(names []string) string {
		return query.JoinEach(names, func(name string) string { return "NULL AS " + name })
	}
	both := query.UnionAll(
		query.Clauses{From: totals.Nested(), Columns: []string{
			listed, "true AS has_runs", strings.Join(measures, ", "), absent(others),
		}},
		query.Clauses{From: other, Columns: []string{listed, "false", absent(measures), strings.Join(others, ", ")}})
	result := query.Clauses{
		With:  []string{coveredSeconds + " AS covered_seconds"},
		From:  both + " AS r",
		Joins: []query.Join{{Kind: "INNER", Table: q.frame.Periods().As("p"), On: "p.period = r.period"}},
	}
	for _, key := range keys {
		value := "r." + query.Identifier(key)
		result.Columns, result.GroupBy = append(result.Columns, query.Named(value, key)), append(result.GroupBy, value)
	}
	for _, name := range measures {
		none := "0"
		if m, _ := columns.FindMeasure(name); m.Kind == columns.Mean {
			none = "if(covered_seconds > 0, 0, NULL)"
		}
		result.Columns = append(result.Columns, fmt.Sprintf("if(max(r.has_runs), max(r.%s), %s) AS %[1]s", name, none))
	}
	return result
}
