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
		"covers. Where utilization cannot be known, it is NULL and the reason column says why. Where the ledger has\n" +
		"node events and reservations, what was not in use is split into down, reserved and idle.",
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
		}, notInUse("cpus", "CPUs"), notInUse("gpus", "GPUs"), notInUse("rgu", "RGUs")),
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

// notInUse declares the parts of the capacity that no job held. As in sreport, where the records claim more than
// there was, what jobs held stands, then what was down, then what was reserved.
func notInUse(resource, title string) columns.Set {
	spell := strings.NewReplacer("RESOURCE", resource).Replace
	free := "greatest(ifNull(r.capacity_RESOURCE - r.mean_RESOURCE, 0), 0)"
	down := "least(greatest(r.down_RESOURCE / r.known_seconds, 0), " + free + ")"
	reserved := "least(greatest(r.reserved_RESOURCE / r.known_seconds, 0), " + free + " - " + down + ")"
	part := func(name, help, sql string) columns.Column {
		const known = "r.has_outages AND r.reason IS NULL AND r.capacity_RESOURCE - r.mean_RESOURCE IS NOT NULL"
		return column(name+"_"+resource, columns.Number, title+help, spell("if("+known+", "+sql+", NULL)")).
			Leaving(measures("mean_" + resource)[0].LeftOut...)
	}
	return columns.Set{
		part("down", " down, drained or in maintenance; NULL without node events for all of the covered time.", down),
		part("reserved", " in a reservation, and not in use.", reserved),
		part("idle", " that were up, unreserved and not in use.", free+" - "+down+" - "+reserved),
	}
}

// sameKeys returns the condition that a joined table's row has the keys of the row r. A NULL model equals another.
func sameKeys(alias string, keys []string) string {
	conditions := make([]string, len(keys))
	for i, key := range keys {
		conditions[i] = fmt.Sprintf("%s.%s IS NOT DISTINCT FROM r.%[2]s", alias, key)
	}
	return strings.Join(conditions, " AND ")
}

// besideOutages adds to some rows the columns that notInUse reads. Unless they are needed, they are all 0.
func (q *request) besideOutages(rows query.Clauses, keys []string, needed bool) query.Clauses {
	result := query.Clauses{Columns: []string{"r.*"}, From: rows.As("r")}
	for _, name := range query.UnavailableAmounts {
		amount := "0."
		if needed {
			amount = "u." + name
		}
		result.Columns = append(result.Columns, query.Named(amount, name))
	}
	if needed {
		sums := q.runs().SumUnavailable(keys)
		result.Joins = []query.Join{{Kind: "LEFT", Table: sums.As("u"), On: sameKeys("u", keys)}}
	}
	return result
}

func buildUtilization(ctx context.Context, q *request) query.Clauses {
	q.readPeriod(ctx)
	q.noteUncovered()
	by := appendNew([]string{"cluster"}, q.list("by")...)
	keys, resources, isRow := append([]string{"period"}, by...), query.Resources, ""
	if slices.Contains(by, "gpu_model") { // CPUs belong to no model
		resources, isRow = resources[1:], "ifNull(r.gpu_model != '', true)"
	}
	var usual, capacities []string
	for _, resource := range resources {
		usual = append(append(usual, "mean_"+resource), againstCapacity(resource, "").Names()...)
	}
	for _, resource := range query.Resources {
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

	gaps, someListed := q.readOutageGaps(ctx)
	usual = append(usual, "mean_unknown_gpus", "mean_uncounted_jobs", "reason", "covered_share")
	if someListed {
		for _, resource := range resources {
			usual = append(usual, notInUse(resource, "").Names()...)
		}
	}
	l := q.layout(q.without(utilizationDimensions, by), keys, usual)
	needed := someListed && slices.ContainsFunc(query.Resources, func(resource string) bool {
		return slices.ContainsFunc(notInUse(resource, ""), func(c columns.Column) bool {
			return slices.Contains(l.needed(), c.Name)
		})
	})
	if needed {
		q.noteOutageGaps(gaps)
		gaps = append(gaps, q.readUnclearReservations(ctx)...)
	}
	rows.Columns = append(rows.Columns, "covered_seconds AS known_seconds",
		"NOT "+gaps.TouchesSQL("r.cluster", "any(p.since)", "any(p.until)")+" AS has_outages")
	rows = q.besideOutages(rows, keys, needed)
	return l.over(query.Clauses{Columns: l.selected(), From: rows.As("r")}.Nested(), keys...)
}
