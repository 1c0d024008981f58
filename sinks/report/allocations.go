package report

import (
	"context"
	"fmt"
	"slices"
	"time"
)

var (
	atParameter  = Parameter{Name: "at", Type: TypeTime, Help: "as things stood at this time", Default: "now"}
	awardFilters = []Parameter{
		filterOn("cluster", "the awards that hold on these clusters"),
		filterOn("account", "the awards of these names, or that cover these accounts"),
		{Name: "current", Type: TypeSwitch, Help: "only the awards that have started and not ended"},
	}
	awardKeys = []string{"award", "cluster", "start", "resource"}
)

// Allocations says how much of each award is used.
var Allocations = &Report{
	Name: "allocations", Summary: "Each award: used, left, pace and the day on which it runs out", Audience: Administrators,
	Parameters: slices.Concat([]Parameter{atParameter, timezoneParameter}, awardFilters, orderParameters("award")),
	build: func(ctx context.Context, q *request) string {
		from, at, chosen := q.chooseAwards(ctx)
		columns := q.shown("award", "cluster", "start", "end", "resource", "measure", "kind", "awarded_years", "used_years", "left_years",
			"pace", "mean_in_use", "level", "runs_out", "unknown_gpu_hours", "uncounted_job_hours")
		view := fmt.Sprintf("allocations(from = %s, to = %s, timezone = %s, %s)", utc(from), utc(at), q.zone(), q.listArgument("account"))
		return q.listing(columns, "FROM "+view+" AS r"+chosen, awardKeys...)
	},
}

// BurnDown follows each award from its start.
var BurnDown = &Report{
	Name: "burn-down", Summary: "What was used and left of each award after each period", Audience: Administrators,
	Parameters: slices.Concat([]Parameter{atParameter, timezoneParameter, everyOr("week")}, awardFilters, orderParameters("award, then period")),
	build: func(ctx context.Context, q *request) string {
		var chosen string
		q.From, q.To, chosen = q.chooseAwards(ctx)
		if !q.From.Before(q.To) {
			q.From = q.To.Add(-time.Second)
		}
		soFar := func(name string) string {
			return "sum(u." + name + ") OVER (PARTITION BY r.award_number ORDER BY r.period)"
		}
		columns := append(q.shown("award", "cluster", "start", "resource", "period", "awarded_years"),
			column{"used_years", nullIfOnlyUnknown(soFar("used_years"), "unknown_gpu_hours + uncounted_job_hours")},
			column{"left_years", "r.awarded_years - used_years"},
			column{"steady_left_years", "r.awarded_years * (r.end - least(r.end, r.until)) / (r.end - r.start)"},
			column{"unknown_gpu_hours", soFar("unknown_gpu_hours")}, column{"uncounted_job_hours", soFar("uncounted_job_hours")})
		awards := "SELECT * FROM (SELECT * FROM awards AS r" + chosen + ") AS a\nCROSS JOIN " + q.byPeriod("periods") +
			" AS p\nWHERE p.until > a.start AND p.since < a.end"
		return q.listing(columns, fromQuery(awards)+" AS r\nLEFT JOIN "+q.byPeriod("award_usage", q.listArgument("account"))+
			" AS u ON u.award_number = r.award_number AND u.period = r.period", append(slices.Clone(awardKeys), "period")...)
	},
}

// chooseAwards returns the WHERE clause for awards r, and the time that their usage spans.
func (q *request) chooseAwards(ctx context.Context) (from, at time.Time, where string) {
	at = q.instant("at")
	conditions := []string{"true", "true", "true"}
	if q.values.Has("cluster") {
		conditions[0] = "(r.cluster IS NULL OR " + q.matching("cluster") + ")"
	}
	if accounts := q.wanted("account"); accounts != nil {
		conditions[1] = "hasAny(r.accounts, " + q.bindList(accounts) + ")"
	}
	if q.on("current") {
		conditions[2] = fmt.Sprintf("r.start <= %s AND r.end > %[1]s", timeOf(at))
	}
	where = whereAll(conditions...)
	first := selectOne[struct {
		Start *time.Time `ch:"start"`
	}](ctx, q, "SELECT minOrNull(r.start) AS start FROM awards AS r"+where).Start
	if first == nil {
		q.Notes = append(q.Notes, "No award fits. `sluice awards load` reads them from a CSV file.")
		first = &at
	}
	return time.Unix(min(first.Unix(), at.Unix()), 0).In(q.Zone), at, where
}
