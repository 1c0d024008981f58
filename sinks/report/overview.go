package report

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
)

var (
	overviewKeys = columns.Set{
		column("chart", columns.Text, "The dimension: `cluster`, `gpu_model`, `account`, `user` or `state`."),
		column("period", columns.Time, "The period of a row by cluster or model; NULL in the rows over all the time."),
		column("name", columns.Text, "The dimension's value."),
	}
	overviewColumns = slices.Concat(overviewKeys, usageMeasures)
	hoursMeasures   = columns.MeasuresWhere(func(m columns.Measure) bool { return m.Kind == columns.OverTime })
)

// Overview gives the five charts of a site's front page from one pass over the runs.
// Its rows are those that Usage gives for each chart's dimension.
var Overview = register(&Report{
	Name: "overview", Summary: "Usage over time by cluster and GPU model, and in all by account, user and state",
	Examples: []string{"overview --from 30d --every week --top 5"},
	Audience: Scoped,
	Parameters: slices.Concat(periodParameters, []Parameter{
		everyParameter("day"),
		{Name: "measure", Help: "the hours to sum", Choices: hoursMeasures.Names(), Default: "rgu_hours"},
		{Name: "top", Type: TypeCount, Help: "how many accounts and users", Default: "10"},
	}, bundleParameters(overviewColumns, "waste", "overbilling", "requested", "means"), runFilters),
	Columns: overviewColumns,
	build: func(ctx context.Context, q *request) query.Clauses {
		q.readPeriod(ctx)
		ranked := q.text("measure")
		l := q.layout(overviewColumns, overviewKeys.Names(), []string{"jobs", ranked})
		summed := l.needed(ranked)[min(len(overviewKeys), len(l.shown)):]
		q.noteOn(summed)
		charts := q.runs().Breakdowns(summed, []string{"cluster", "gpu_model"}, []string{"account", "user", "state"})
		result := l.over(charts.Nested(), "chart", "period", ranked+" DESC", "name")
		result.Qualify = fmt.Sprintf("r.chart NOT IN ('account', 'user') OR "+
			"row_number() OVER (PARTITION BY r.chart ORDER BY r.%s DESC, r.name) <= %d", ranked, q.count("top"))
		return result
	},
})
