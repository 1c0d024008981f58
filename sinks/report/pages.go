package report

import (
	"context"
	"slices"
)

// Periods lists the periods of a chart, those without usage too.
var Periods = &Report{
	Name: "periods", Summary: "The hours, days, weeks, months or years into which reports divide a period", Audience: Everyone,
	Parameters: slices.Concat(periodParameters, []Parameter{everyParameter, clusterParameter}),
	build: func(ctx context.Context, q *request) string {
		q.settlePeriod(ctx)
		return "SELECT period, " + q.local("p.since") + " AS since, " + q.local("p.until") + " AS until FROM " + q.byPeriod("periods") + " AS p ORDER BY period"
	},
}

// Weights is the timeline of every resource's weight.
var Weights = &Report{
	Name: "billing-weights", Summary: "The timeline of all billing weights", Audience: Everyone, Parameters: []Parameter{clusterParameter},
	build: func(_ context.Context, q *request) string {
		return "SELECT * FROM billing_weights AS r WHERE " + q.matching("cluster") + " ORDER BY cluster, since, partition, tres"
	},
}

// Rejects lists the records that could not be read. They may be anybody's.
var Rejects = &Report{
	Name: "rejects", Summary: "The records that could not be read, the latest first", Audience: Administrators,
	Parameters: []Parameter{clusterParameter, {Name: "limit", Type: TypeCount, Help: "at most this many rows (default: all)"}},
	build: func(_ context.Context, q *request) string {
		return "SELECT received, cluster, source, line, reason, record FROM rejects AS r WHERE " + q.matching("cluster") +
			" ORDER BY received DESC, cluster, source, line" + q.limit()
	},
}
