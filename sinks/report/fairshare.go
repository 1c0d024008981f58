package report

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/query"
)

var fairShareParameters = slices.Concat([]Parameter{
	{Name: "cluster", Help: "the cluster; needed if there are several, unless the measure is rgu"},
	{Name: "measure", Help: "what usage counts", Choices: []string{"billing", "rgu"}, Default: "billing"},
	{Name: "by", Help: "one row for each", Choices: []string{"user", "account"}, Default: "user"},
	accountParameter, userParameter,
}, peopleFilters)

// FairShare works out Slurm's fair share for any time. It is computed over all
// runs, and a viewer then sees the rows of the logins that they may see.
var FairShare = &Report{
	Name: "fairshare", Summary: "Decayed usage, share and fair-share factor at one time", Audience: Scoped,
	Parameters: slices.Concat([]Parameter{atParameter, timezoneParameter}, fairShareParameters, orderParameters("account, then user")),
	build: func(ctx context.Context, q *request) string {
		return q.fairShare(ctx, []int64{q.instant("at").Unix()})
	},
}

// FairShareHistory is FairShare at the end of each period.
var FairShareHistory = &Report{
	Name: "fairshare-history", Summary: "Decayed usage and fair-share factor at the end of each period", Audience: Scoped,
	Parameters: slices.Concat(periodParameters, []Parameter{everyOr("week")}, fairShareParameters, orderParameters("time, account and user")),
	build: func(ctx context.Context, q *request) string {
		const mostInstants = 400
		q.settlePeriod(ctx)
		instants := selectOne[struct {
			Ends []int64 `ch:"ends"`
		}](ctx, q, fmt.Sprintf("SELECT groupArray(%d)(toInt64(until)) AS ends FROM %s", mostInstants+1, q.byPeriod("periods"))).Ends
		if len(instants) > mostInstants {
			q.refuse("every", "that is more than %d periods: take longer ones, or a shorter time", mostInstants)
		}
		return q.fairShare(ctx, instants, "at")
	},
}

// fairShare lists the rows at some instants, with any leading columns.
func (q *request) fairShare(ctx context.Context, instants []int64, leading ...string) string {
	cluster, measure := q.text("cluster"), q.text("measure")
	known := selectOne[struct {
		Clusters []string `ch:"clusters"`
	}](ctx, q, `SELECT arraySort(groupUniqArray(name)) AS clusters FROM (
		SELECT CAST(cluster AS String) AS name FROM runs GROUP BY cluster UNION ALL SELECT cluster FROM lookups WHERE kind = 'associations' AND rows != '[]')`).Clusters
	switch {
	case cluster == "" && len(known) == 1:
		cluster = known[0]
	case cluster == "" && measure == "billing" && len(known) > 1:
		q.refuse("cluster", "billing differs between clusters: name one of %s, or set the measure to rgu", strings.Join(known, ", "))
	case cluster != "" && !slices.Contains(known, cluster):
		q.Notes = append(q.Notes, "The ledger has no runs and no shares of "+cluster+".")
	}
	rows := fmt.Sprintf("(SELECT *, at AS member_time FROM fairshare_history(cluster = %s, instants = [%s], measure = '%s'))",
		q.bind(cluster), query.JoinEach(instants, func(t int64) string { return fmt.Sprint(t) }), measure)
	keys, kind := []string{"account", "user", "partition"}, "r.user != ''"
	if q.text("by") == "account" {
		keys, kind = keys[:1], "r.user = ''"
	}
	columns := q.shown(slices.Concat(leading, keys, []string{
		"usage", "usage_share", "shares", "share", "level_fs", "factor", "recovered_at", "unknown_seconds", "reason",
	})...)
	return q.listing(columns, q.runs(selection{view: rows, where: []string{kind}}), append(leading, keys...)...)
}
