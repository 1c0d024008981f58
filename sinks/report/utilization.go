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
	Help: "Capacity comes from the dated snapshots of nodes, and both means are over the time that the ledger\n" +
		"covers. Where utilization cannot be known, it is NULL and the reason column says why.",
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
	covered := q.frame.Covered("r.cluster", query.Unix("any(p.since)"), query.Unix("any(p.until)"))
	ofCapacity := []string{"cpus", "gpus", "rgu", "covered"}
	rows := q.beside(used, utilizationMeans.Names(), installed.Nested(), ofCapacity, keys, covered)
	rows.Where = append(rows.Where, isRow)
	rows.Columns = append(append(rows.Columns, capacities...),
		"covered_seconds / any(p.period_seconds) AS covered_share",
		"multiIf(has("+q.frame.BindList(q.facts.Partial)+", r.cluster), 'some_accounts_only', "+
			"covered_seconds = 0, 'not_covered', "+
			"NOT ifNull(max(r.covered), false), 'capacity_unknown', NULL) AS reason")

	l := q.layout(q.without(utilizationDimensions, by), keys,
		append(usual, "mean_unknown_gpus", "mean_uncounted_jobs", "reason", "covered_share"))
	return l.over(query.Clauses{Columns: l.selected(), From: rows.As("r")}.Nested(), keys...)
}
