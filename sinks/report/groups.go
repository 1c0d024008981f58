package report

import (
	"context"
	"slices"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
)

var (
	groupMeasures = measures("cpu_hours", "scaled_cpu_hours", "cpu_time_hours", "scaled_cpu_time_hours",
		"untimed_cpu_hours", "uncounted_cpu_job_hours", "mean_cpus", "queued_cpus")
	stakeColumns = columns.Set{
		column("contributed_cores", columns.Number, "The cores that it brought."),
		column("share", columns.Share,
			"Its part of all the contributed cores on the chosen clusters, each core weighted by its `scaling`."),
		column("share_line", columns.Number, "The cores that its share entitles it to."),
		column("core_limit", columns.Number, "The sum of its limits."),
	}
)

// Groups is the accounting of groups that brought cores to the clusters: what each used, in hours scaled by the
// worth of the nodes, against its share.
var Groups = register(&Report{
	Name: "groups", Summary: "Each group's scaled CPU time and cores, against its share and limit",
	Help: "A group's share is the cores that it contributed times their scaling, over the same sum for all groups;\n" +
		"both come from the site file. A run counts for the group that its account names, or else for its\n" +
		"Unix group. cpu_hours are cores held, and cpu_time_hours the processor time that the scheduler measured.",
	Examples: []string{"groups --from 30d", "groups --from 7d --every hour --group physics"},
	Audience: Administrators,
	Parameters: slices.Concat(periodParameters,
		[]Parameter{everyParameter(""), clusterParameter, filterOn("group", "these groups")},
		orderParameters("period, then group")),
	Columns: slices.Concat(
		columns.Set{periodColumn, column("group", columns.Text, "The group that the runs count for.")},
		plain(groupMeasures), stakeColumns, columns.Set{
			column("uncounted_job_hours", columns.Hours, "The same as `uncounted_cpu_job_hours`.",
				"r.uncounted_cpu_job_hours"),
			column("usage_share", columns.Share, "Its part of all groups' `scaled_cpu_hours`.",
				"r.scaled_cpu_hours / nullIf(sum(r.scaled_cpu_hours) OVER (PARTITION BY r.period), 0)").
				Leaving("uncounted_cpu_jobs"),
		}),
	build: buildGroups,
})

// A run counts for the listed group that its account names, or else for its Unix group, or else for its account.
const groupOfRun = "CAST(if(by_group = '' OR by_account IN (SELECT `group` FROM contributions), " +
	"by_account, by_group) AS String) AS `group`"

func buildGroups(ctx context.Context, q *request) query.Clauses {
	q.readPeriod(ctx)
	q.noteOn(groupMeasures.Names())
	keys := []string{"period", "group"}
	// The filter is on the group that a run counts for, and comes last, since shares are of all groups.
	used := q.runs("group").Totals(query.Totals{
		Measures: groupMeasures.Names(), By: []string{"account", "group"}, Regroup: []string{groupOfRun},
	})
	stakes := q.frame.GroupShares(q.contributedClusters())
	rows := q.beside(used, groupMeasures.Names(), stakes, stakeColumns.Names(), keys,
		q.Coverage.SecondsSQL(1, "any(p.since)", "any(p.until)"))
	for _, name := range []string{"contributed_cores", "share", "share_line"} { // 0 for a group without a stake
		rows.Columns = append(rows.Columns, query.Named("if(min(r.has_runs), 0, max(r."+name+"))", name))
	}
	rows.Columns = append(rows.Columns, "max(r.core_limit) AS core_limit")

	l := q.layout(q.report.Columns, keys, slices.Concat([]string{
		"cpu_hours", "scaled_cpu_hours", "cpu_time_hours", "scaled_cpu_time_hours", "untimed_cpu_hours",
		"uncounted_job_hours", "mean_cpus", "queued_cpus",
	}, stakeColumns.Names(), []string{"usage_share"}))
	result := l.over(query.Clauses{Columns: l.selected(), From: rows.As("r")}.Nested(), keys...)
	result.Where = []string{q.matching("group")}
	return result
}

// contributedClusters returns the SQL of the array of clusters that GroupShares takes. An empty array stands for all,
// so that of a filter also has a name that no cluster has.
func (q *request) contributedClusters() string {
	if !q.values.Has("cluster") {
		return q.frame.BindList(nil)
	}
	return query.Clauses{
		Columns: []string{"arrayPushBack(groupUniqArray(CAST(r.cluster AS String)), '')"},
		From:    "contributions AS r", Where: []string{q.matching("cluster")},
	}.Nested()
}
