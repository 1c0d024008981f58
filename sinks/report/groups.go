package report

import (
	"context"
	"fmt"
	"slices"
)

// Groups is the accounting of groups that brought cores to the clusters: what each
// used, in hours scaled by the worth of the nodes, against its share.
var Groups = &Report{
	Name: "groups", Summary: "Each group's scaled CPU time and cores, against its share and limit", Audience: Administrators,
	Parameters: slices.Concat(periodParameters, []Parameter{everyParameter, clusterParameter, filterOn("group", "these groups")},
		orderParameters("period, then group")),
	build: buildGroups,
}

// A run counts for the listed group that its account names, or else for its Unix group.
const groupOfRun = "CAST(if(by_group = '' OR by_account IN (SELECT `group` FROM contributions), by_account, by_group) AS String)"

func buildGroups(ctx context.Context, q *request) string {
	q.settlePeriod(ctx)
	q.notePartial(ctx)
	// The filter is on the group that a run counts for, and shares are of all groups.
	chosen := q.matching("group")
	q.values.Del("group")
	running := []column{
		{"cpu_hours", "ifNull(r.cpus, 0)"}, {"scaled_cpu_hours", "ifNull(r.cpus, 0) * r.scaling"},
		{"cpu_time_hours", cpuTime}, {"scaled_cpu_time_hours", cpuTime + " * r.scaling"},
		{"untimed_cpu_hours", "ifNull(r.cpus, 0) * isNull(r.cpu_seconds)"}, {"uncounted_job_hours", "isNull(r.cpus)"},
	}
	list, zeros, totals := []string{"p.period AS period", groupOfRun + " AS `group`"}, "", q.shown("period", "group")
	for _, level := range running {
		list, zeros = append(list, spreadSum("sum_"+level.name)+" / 3600 AS "+level.name), zeros+", 0."
		totals = append(totals, column{level.name, "sum(r." + level.name + ")"})
	}
	used := selectList(append(list, meanOf("cpu_hours")+" AS mean_cpus", meanOf("queued_cpus")+" AS queued_cpus",
		"0. AS contributed_cores, 0. AS share, 0. AS share_line, NULL AS core_limit")) +
		q.levels([]string{"account", "group"}, running, []column{queuedCPUs}) + "\nGROUP BY ALL"
	shares := fmt.Sprintf("SELECT period, `group`%s, 0., 0., contributed_cores, share, share_line, core_limit\nFROM %s",
		zeros, q.byPeriod("group_shares", q.listArgument("cluster")))
	for _, name := range []string{"mean_cpus", "queued_cpus", "contributed_cores", "share", "share_line", "core_limit"} {
		totals = append(totals, column{name, "sum(r." + name + ")"})
	}
	unlessUnknown(totals, "cpu_time_hours", "untimed_cpu_hours")
	unlessUnknown(totals, "scaled_cpu_time_hours", "untimed_cpu_hours")
	for _, name := range []string{"cpu_hours", "scaled_cpu_hours", "mean_cpus"} {
		unlessUnknown(totals, name, "uncounted_job_hours")
	}
	totals = append(totals, column{"usage_share", "scaled_cpu_hours / nullIf(sum(scaled_cpu_hours) OVER (PARTITION BY period), 0)"})
	return q.listing(totals, fromQuery(used+"\nUNION ALL\n"+shares)+" AS r\nGROUP BY r.period, r.`group`\nQUALIFY "+chosen, "period", "group")
}
