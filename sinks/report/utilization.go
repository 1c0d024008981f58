package report

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Utilization sets what was in use against what the dated snapshots say was installed.
var Utilization = &Report{
	Name: "utilization", Summary: "Mean CPUs, GPUs and RGUs in use, against each cluster's capacity", Audience: Administrators,
	Parameters: slices.Concat(periodParameters,
		[]Parameter{byParameter([]string{"cluster", "gpu_model"}, "cluster"), everyParameter, clusterParameter}, orderParameters("period, then cluster")),
	build: buildUtilization,
}

func buildUtilization(ctx context.Context, q *request) string {
	q.settlePeriod(ctx)
	by := appendNew([]string{"cluster"}, q.list("by")...)
	keys, resources, having := append([]string{"period"}, by...), []string{"cpus", "gpus", "rgu"}, ""
	if len(by) > 1 { // CPUs belong to no model
		resources, having = resources[1:], "\nHAVING ifNull(gpu_model != '', true)"
	}
	_, outer := dimensionKeys(by)
	used := selectList(slices.Concat([]string{"p.period AS period"}, outer, []string{
		meanOf("cpus") + " AS used_cpus", meanOf("gpus") + " AS used_gpus", meanOf("rgu") + " AS used_rgu",
		meanOf("unknown") + " AS unknown", meanOf("uncounted") + " AS uncounted", "0. AS cpus, 0. AS gpus, 0. AS rgu, 0 AS covered",
	})) + q.levels(by, []column{
		{"cpus", "ifNull(r.cpus, 0)"}, {"gpus", "ifNull(r.gpus, 0)"}, {"rgu", "ifNull(r.rgu, 0)"}, {"unknown", "r.unknown_gpus"}, {"uncounted", "isNull(r.gpus)"},
	}, nil) + "\nGROUP BY ALL"
	installed := fmt.Sprintf("SELECT %s, 0., 0., 0., 0., 0., cpus, gpus, rgu, covered\nFROM %s AS r%s", strings.Join(keys, ", "),
		q.byPeriod("mean_capacity"), whereAll(q.matching("cluster")))

	columns := q.shown(keys...)
	for _, resource := range resources {
		columns = append(columns,
			column{"mean_" + resource, "sum(r.used_" + resource + ")"},
			column{"capacity_" + resource, fmt.Sprintf("if(max(r.covered) AND count(r.%s) = count(), sum(r.%[1]s), NULL)", resource)},
			column{strings.TrimSuffix(resource, "s") + "_utilization", fmt.Sprintf("if(reason IS NULL, mean_%s / nullIf(capacity_%[1]s, 0), NULL)", resource)})
	}
	unlessUnknown(columns, "mean_gpus", "mean_uncounted_jobs")
	unlessUnknown(columns, "mean_rgu", "mean_uncounted_jobs + mean_unknown_gpus")
	columns = append(columns, column{"mean_unknown_gpus", "sum(r.unknown)"}, column{"mean_uncounted_jobs", "sum(r.uncounted)"},
		column{"reason", "multiIf(r.cluster IN (SELECT cluster FROM partial_clusters), 'some_accounts_only', NOT max(r.covered), 'capacity_unknown', NULL)"})
	return q.listing(columns, fromQuery(used+"\nUNION ALL\n"+installed)+" AS r\nGROUP BY "+strings.Join(keys, ", ")+having, keys...)
}
