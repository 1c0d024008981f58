package report

import (
	"context"
	"fmt"
	"slices"
)

// Overview gives the five charts of a site's front page from one pass over the runs.
// Its rows are those that Usage gives for each chart's dimension.
var Overview = &Report{
	Name: "overview", Summary: "Usage over time by cluster and by GPU model, and in all by account, user and state", Audience: Scoped,
	Parameters: slices.Concat(periodParameters, []Parameter{
		everyOr("day"),
		{Name: "measure", Help: "the hours to sum", Choices: measureNames(), Default: "rgu_hours"},
		{Name: "top", Type: TypeCount, Help: "how many accounts and users", Default: "10"},
	}, runFilters),
	build: buildOverview,
}

func buildOverview(ctx context.Context, q *request) string {
	q.settlePeriod(ctx)
	q.notePartial(ctx)
	unit := q.text("measure")
	t := newTotals(q, []string{"cluster", "gpu_model", "account", "user", "state"}, []string{"jobs", unit})
	inner, _ := dimensionKeys(t.by)
	aggregates, from := t.sums(q.byPeriod("run_pieces"))
	sums := selectList(slices.Concat(inner, []string{
		"grouping(by_cluster) = 0 AS over_time", "grouping(by_account) = 0 AS of_account", "grouping(by_user) = 0 AS of_user",
		"r.first_period AS piece_first", "r.end_period AS piece_end", "max(r.piece_seconds) AS span_seconds",
		"min(r.first_period) AS any_period", "countIf(r.piece = 0) AS runs", "countIf(r.piece = 0 AND r.gpus IS NULL) AS uncounted_runs",
	}, aggregates)) + from + "\nGROUP BY GROUPING SETS ((by_cluster, by_gpu_model, piece_first, piece_end), (by_account), (by_user), (by_state))"
	// A sum over all the time counts each run once, by its first piece, and passes for a piece of one period.
	pieces := selectList([]string{
		"* REPLACE (if(over_time, sum_jobs, runs) AS sum_jobs, if(over_time, sum_uncounted_jobs, uncounted_runs) AS sum_uncounted_jobs)",
		"if(over_time, piece_first, any_period) AS first_period", "if(over_time, piece_end, any_period + 1) AS end_period",
		"arrayJoin(multiIf(over_time, [('cluster', CAST(by_cluster AS Nullable(String))), ('gpu_model', by_gpu_model)],\n" +
			"        of_account, [('account', toString(by_account))], of_user, [('user', toString(by_user))], [('state', toString(by_state))])) AS series",
	}) + fromQuery(sums)
	charts := selectList(append([]string{"series.1 AS chart", "if(over_time, p.period, NULL) AS period", "series.2 AS name"},
		t.results(sumOf, spreadSum, "")...)) + q.spread(pieces) + "\nGROUP BY ALL"
	return fmt.Sprintf("SELECT *\n%s\nQUALIFY chart NOT IN ('account', 'user') OR row_number() OVER (PARTITION BY chart ORDER BY %s DESC, name) <= %d"+
		"\nORDER BY chart, period, %[2]s DESC, name", fromQuery(charts), unit, q.count("top"))
}
