package report

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
)

var fairShareParameters = slices.Concat([]Parameter{
	{Name: "cluster", Help: "the cluster; needed if there are several, unless the measure is rgu"},
	{Name: "measure", Help: "what usage counts", Choices: []string{"billing", "rgu"}, Default: "billing"},
	{Name: "by", Help: "one row for each", Choices: []string{"user", "account"}, Default: "user"},
	accountParameter, userParameter,
}, peopleFilters)

var (
	fairShareFigures = columns.Set{
		column("usage", columns.Number, "Billing-seconds times the QOS's usage factor, decayed: sshare's RawUsage. "+
			"With `--measure rgu`, RGU-seconds.").Leaving("unknown_seconds"),
		column("usage_share", columns.Share, "Its part of the cluster's usage."),
		column("shares", columns.Count, "Its shares among its siblings: sshare's RawShares."),
		column("share", columns.Share, "Its part of the cluster's shares."),
		column("level_fs", columns.Number, "sshare's LevelFS."),
		column("factor", columns.Share, "sshare's FairShare."),
		column("recovered_at", columns.Time,
			"When `usage_share` falls to `share`, if it stops now and the cluster's total stays the same."),
		column("unknown_seconds", columns.Seconds, "Decayed run time that has no billing, or no RGU."),
		column("reason", columns.Text, "Why `factor` is NULL: `priority_basic`, `some_accounts_only`, `no_shares`, "+
			"`some_associations_only`, `no_association`, `usage_unknown`, `several_clusters` or `hidden_runs`."),
	}
	fairShareColumns = slices.Concat(columns.Set{
		column("at", columns.Time, "The instant."),
		column("account", columns.Text, "The association's account."),
		column("user", columns.Text, "Its login; empty in an account's own row."),
		column("partition", columns.Text, "Its partition; empty for a user's general association."),
	}, fairShareFigures, columns.Set{
		column("usage_ratio", columns.Number, "`usage_share` over `share`.", "r.usage_share / nullIf(r.share, 0)"),
		column("deciding_account", columns.Text,
			"The highest account above it that has used more than its share; if none has, the one that it is in."),
		column("account_usage_ratio", columns.Number, "That account's `usage_ratio`."),
		column("account_recovered_at", columns.Time, "That account's `recovered_at`."),
	})
)

// FairShare works out Slurm's fair share for any time.
var FairShare = register(&Report{
	Name: "fairshare", Summary: "Decayed usage, share and fair-share factor at one time", Audience: Scoped,
	Help: "Usage is in billing-seconds, decayed by the cluster's half-life. The factor follows Fair Tree or the\n" +
		"classic formula, as the cluster is configured. recovered_at is when a user who stops now is back within\n" +
		"their share. Where the factor cannot be known, it is NULL and the reason column says why.",
	Examples: []string{
		"fairshare --cluster beluga", "fairshare --cluster beluga --at 2025-03-01 --by account",
		"fairshare --measure rgu",
	},
	Parameters: slices.Concat([]Parameter{atParameter, timezoneParameter}, fairShareParameters,
		orderParameters("account, then user")),
	Columns: fairShareColumns,
	build: func(ctx context.Context, q *request) query.Clauses {
		q.readFacts(ctx)
		return q.fairShare(ctx, []int64{q.instant("at").Unix()})
	},
})

// FairShareHistory is FairShare at the end of each period.
var FairShareHistory = register(&Report{
	Name: "fairshare-history", Under: "fairshare history", Audience: Scoped,
	Summary:  "Decayed usage and fair-share factor at the end of each period",
	Examples: []string{"fairshare history --cluster beluga --from 90d --user ada"},
	Parameters: slices.Concat(periodParameters, []Parameter{everyParameter("week")}, fairShareParameters,
		orderParameters("time, account and user")),
	Columns: fairShareColumns,
	build: func(ctx context.Context, q *request) query.Clauses {
		const mostInstants = 400
		q.readPeriod(ctx)
		ends := query.Period{From: q.From, To: q.To, Every: query.Every(q.text("every"))}.Boundaries()[1:]
		if ends[len(ends)-1] = q.To.Unix(); len(ends) > mostInstants {
			q.refuse("every", "that is more than %d periods: take longer ones, or a shorter time", mostInstants)
			ends = nil
		}
		return q.fairShare(ctx, ends, "at")
	},
})

// fairShare lists the rows at some instants, with any leading columns.
func (q *request) fairShare(ctx context.Context, instants []int64, leading ...string) query.Clauses {
	keys, isRow := slices.Concat(leading, []string{"account", "user", "partition"}), "r.user != ''"
	if q.text("by") == "account" {
		keys, isRow = append(leading, "account"), "r.user = ''"
	}
	rows := q.runs("cluster").FairShare(query.FairShare{
		Cluster:  q.frame.Bind(q.fairShareCluster(ctx)),
		Instants: "[" + query.JoinEach(instants, func(t int64) string { return fmt.Sprint(t) }) + "]",
		Measure:  query.Quote(q.text("measure")),

		AccountsOnly: q.text("by") == "account",
	})
	l := q.layout(fairShareColumns, nil, slices.Concat(keys, fairShareFigures.Names()))
	return l.over(query.Clauses{Columns: l.selected(keys...), From: rows.As("r"), Where: []string{isRow}}.Nested(),
		keys...)
}

// fairShareCluster returns the cluster that was named, or else the only one. It is empty for all clusters together.
func (q *request) fairShareCluster(ctx context.Context) string {
	cluster := q.text("cluster")
	if slices.Contains(q.facts.Clusters(), cluster) {
		return cluster
	}
	known := selectOne[struct {
		Clusters []string `ch:"clusters"`
	}](ctx, q, query.Query{SQL: `SELECT arraySort(groupUniqArray(name)) AS clusters FROM (
		SELECT CAST(cluster AS String) AS name FROM runs GROUP BY cluster
		UNION ALL SELECT cluster FROM lookups WHERE kind = 'associations' AND rows != '[]')`}).Clusters
	switch {
	case cluster == "" && len(known) == 1:
		return known[0]
	case cluster == "" && q.text("measure") == "billing" && len(known) > 1:
		q.refuse("cluster", "billing differs between clusters: name one of %s, or set the measure to rgu",
			strings.Join(known, ", "))
	case cluster != "" && !slices.Contains(known, cluster):
		q.Notes = append(q.Notes, "The ledger has no runs and no shares of "+cluster+".")
	}
	return cluster
}
