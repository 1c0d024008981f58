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
	// Over all the period, a run counts once, by its first piece.
	aggregates = append(aggregates, "countIf(r.piece = 0) AS runs", "countIf(r.piece = 0 AND r.gpus IS NULL) AS uncounted_runs")
	pieces := selectList(slices.Concat(inner, []string{"grouping(by_cluster) = 0 AS over_time"},
		[]string{"r.first_period AS piece_first", "r.end_period AS piece_end", "max(r.piece_seconds) AS span_seconds"}, aggregates)) + from +
		"\nGROUP BY GROUPING SETS ((by_cluster, by_gpu_model, piece_first, piece_end), (by_account, by_user, by_state))"
	pieces = fmt.Sprintf(`SELECT * REPLACE (if(over_time, sum_jobs, runs) AS sum_jobs, if(over_time, sum_%s, uncounted_runs) AS sum_%[1]s),
    if(over_time, piece_first, first_of_all) AS first_period, if(over_time, piece_end, first_of_all + 1) AS end_period,
    (SELECT assumeNotNull(min(period_number)) FROM %s) AS first_of_all,
    arrayJoin(if(over_time, [('cluster', CAST(by_cluster AS Nullable(String))), ('gpu_model', by_gpu_model)],
        [('account', CAST(by_account AS Nullable(String))), ('user', by_user), ('state', by_state)])) AS series
`, uncountedJobs, q.byPeriod("periods")) + fromQuery(pieces)
	charts := selectList(append([]string{"series.1 AS chart", "if(over_time, p.period, NULL) AS period", "series.2 AS name"},
		t.results(sumOf, spreadSum, "")...)) + q.spread(pieces) + "\nGROUP BY ALL"
	return fmt.Sprintf("SELECT *\n%s\nQUALIFY chart NOT IN ('account', 'user') OR row_number() OVER (PARTITION BY chart ORDER BY %s DESC, name) <= %d"+
		"\nORDER BY chart, period, %[2]s DESC, name", fromQuery(charts), unit, q.count("top"))
}
