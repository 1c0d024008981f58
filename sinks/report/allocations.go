package report

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
)

var (
	awardFilters = []Parameter{
		filterOn("cluster", "the awards that hold on these clusters"),
		filterOn("account", "the awards of these names, or that cover these accounts"),
		switchParameter("current", "only the awards that have started and not ended"),
		{Name: "in-force", Type: TypeTime, Help: "only the awards that had started and not ended at this time"},
	}
	awardKeys  = []string{"award", "cluster", "start", "resource"}
	awardNames = columns.Set{
		column("award", columns.Text, "The award's name."),
		column("cluster", columns.Text, "The cluster on which it holds; NULL for all."),
		column("start", columns.Time, "Its start."),
		column("end", columns.Time, "Its end."),
		column("resource", columns.Text, "`rgu`, `gpu`, `cpu` or `cost`."),
		column("measure", columns.Text, "Whether it counts what was `held` or `billed`."),
		column("kind", columns.Text, "A `budget` can run out; an `average` cannot."),
	}
	awarded        = yearsOrCost("awarded", "The amount, in years of 365 days.")
	awardTerms     = slices.Concat(awardNames, awarded)
	accountsColumn = column("accounts", columns.List, "The accounts that it covers.")

	awardGaps = columns.Set{
		column("unknown_gpu_hours", columns.Hours, "The GPU-hours that could not be counted against the award."),
		column("uncounted_job_hours", columns.Hours,
			"The time run by jobs that held an unknown amount of the resource, or that have no cost."),
	}
	awardUse = slices.Concat(yearsOrCost("used", "What has been used.", awardGaps.Names()...),
		yearsOrCost("left", "What is left.", awardGaps.Names()...))
	awardPace = columns.Set{
		column("pace", columns.Number, "`mean_in_use` divided by `level`. At 1, the award is used up just as it ends.").
			Leaving(awardGaps.Names()...),
		column("mean_in_use", columns.Number, "The mean so far, in the covered time; for money, an hour's cost.").
			Leaving(awardGaps.Names()...),
		column("level", columns.Number, "The `mean_in_use` that would use exactly the award."),
		column("runs_out", columns.Date, "The day on which a budget ran out, or will before its end at this pace."),
	}
	recentMean = column("recent_mean_in_use", columns.Number, "The mean in use over today and the 30 days before.").
			Leaving(awardGaps.Names()...)
	projectedUse = yearsOrCost("projected",
		"What will have been used by its end, at `recent_mean_in_use`.", awardGaps.Names()...)
	awardProjection = slices.Concat(columns.Set{recentMean}, projectedUse, columns.Set{
		column("projected_runs_out", columns.Date, "The day on which a budget ran out, or will at the recent mean."),
	})
	supervisedUse = yearsOrCost("supervised",
		"The part of the use that belongs to the supervisors who were asked for.", awardGaps.Names()...)
	steadyLeft    = yearsOrCost("steady_left", "What a steady use would have left.")
	awardCoverage = column("covered_share", columns.Share,
		"The part of the award's time so far that the ledger covers.")
)

// The endings of the two columns that each amount of an award has.
const yearsSuffix, costSuffix = "_years", "_cost"

// yearsOrCost declares an amount of an award. An award in money has it in one column, and any other in the other.
func yearsOrCost(name, help string, leftOut ...string) columns.Set {
	return columns.Set{
		column(name+yearsSuffix, columns.Years, help).Leaving(leftOut...),
		column(name+costSuffix, columns.Money, "In its place, for an award in money.").Leaving(leftOut...),
	}
}

// inUnitsOf leaves out the columns of a unit that none of some awards is in.
func inUnitsOf(awards query.AwardFacts, names []string) []string {
	const money = schemas.ResourceCost + " held"
	unused := costSuffix
	if slices.Contains(awards.Kinds, money) {
		if len(awards.Kinds) > 1 {
			return names
		}
		unused = yearsSuffix
	}
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, unused) })
}

// Awards lists the awards as they were loaded.
var Awards = register(&Report{
	Name: "awards", Summary: "The awards, and the accounts that each covers", Audience: Members,
	Parameters: listParameters("award"),
	Columns:    append(slices.Clone(awardTerms), accountsColumn),
	build: func(ctx context.Context, q *request) query.Clauses {
		awards := q.listView("awards", awardKeys...)
		awards.Where = append(awards.Where, q.ownAwards(ctx))
		return awards
	},
})

// Allocations says how much of each award is used.
var Allocations = register(&Report{
	Name: "allocations", Summary: "Each award: used, left, pace and the day on which it runs out",
	Audience: Members,
	Help: "Amounts are in RGU-, GPU- or core-years of 365 days. A pace of 1 uses the award up just as it ends,\n" +
		"and is taken over the time that the ledger covers. runs_out is the day on which a budget ran out or,\n" +
		"at that pace, will. projected_years and projected_runs_out go by the last 30 days instead.\n" +
		"An award in money has awarded_cost, used_cost and so on, in place of years.",
	Examples: []string{"allocations --current --sort -pace"},
	Parameters: slices.Concat([]Parameter{atParameter, timezoneParameter}, awardFilters, []Parameter{
		filterOn("supervisor", "the awards that these supervisors' people have used; repeat it for several"),
	}, orderParameters("award")),
	Columns: slices.Concat(awardTerms, awardUse, awardPace, awardGaps, columns.Set{awardCoverage}, awardProjection,
		supervisedUse, columns.Set{accountsColumn}),
	build: func(ctx context.Context, q *request) query.Clauses {
		awards, facts := q.chooseAwards(ctx, query.Day)
		q.noteUncovered()
		q.From, q.To = time.Time{}, time.Time{} // each award has a period of its own
		usual := slices.Concat(awardTerms, awardUse, awardPace, awardGaps, columns.Set{awardCoverage}, awardProjection)
		if q.values.Has("supervisor") {
			usual = append(usual, supervisedUse...)
		}
		l := q.layout(q.report.Columns, nil, inUnitsOf(facts, usual.Names()))
		return l.over(q.allocations(awards).Nested(), awardKeys...)
	},
})

// allocations gives each award's figures for all who used it, since what is left does not depend on who asks.
// Supervisors choose among the awards, and have their part beside the whole.
func (q *request) allocations(awards string) query.Clauses {
	whole := q.everybodysRuns("cluster", "account", "supervisor").Allocations(awards)
	if !q.values.Has("supervisor") {
		whole.Columns = append(whole.Columns, "used_years AS supervised_years", "used_cost AS supervised_cost")
		return whole
	}
	if !q.viewer.Everything && !slices.Equal(q.wanted("supervisor"), []string{Literal(q.viewer.Person)}) {
		q.refuse("supervisor", "only administrators may see another supervisor's part")
	}
	theirs := query.Clauses{
		Columns: []string{"award_number AS used_award", query.UnlessLacking("sum(used_amount)",
			"sum(unknown_gpu_hours)", "sum(uncounted_job_hours)") + " AS supervised_amount"},
		From:    q.runs("cluster", "account").AwardUsage(awards).Nested(),
		GroupBy: []string{"award_number"},
	}
	return query.Clauses{
		Columns: append([]string{"w.*"}, query.InYearsOrCost("w.resource", "supervised")...), From: whole.As("w"),
		Joins: []query.Join{{Kind: "INNER", Table: theirs.As("s"), On: "s.used_award = w.award_number"}},
	}
}

// BurnDown follows each award from its start.
var BurnDown = register(&Report{
	Name: "burn-down", Under: "allocations burn-down", Audience: Members,
	Summary:  "What was used and left of each award after each period",
	Examples: []string{"allocations burn-down --account rrg-ada --every month"},
	Parameters: slices.Concat([]Parameter{atParameter, timezoneParameter, everyParameter("week")}, awardFilters,
		orderParameters("award, then period")),
	Columns: slices.Concat(awardTerms, columns.Set{periodColumn}, awardUse, steadyLeft, columns.Set{
		column("left_share", columns.Share, "The part of the award that is left.",
			"r.left_amount / nullIf(r.awarded_amount, 0)").Leaving(awardGaps.Names()...),
		column("steady_left_share", columns.Share, "The part that a steady use would have left.",
			"r.steady_left_amount / nullIf(r.awarded_amount, 0)"),
	}, awardGaps, columns.Set{awardCoverage}),
	build: buildBurnDown,
})

func buildBurnDown(ctx context.Context, q *request) query.Clauses {
	awards, facts := q.chooseAwards(ctx, query.Every(q.text("every")))
	q.Notes = append(q.Notes, q.Uncovered...)
	periods := query.Clauses{
		Columns: []string{"*", "least(a.end, p.until) AS gone_until"},
		From:    awards + " AS a",
		Joins:   []query.Join{{Kind: "CROSS", Table: q.frame.Periods().As("p")}},
		Where:   []string{"p.until > a.start", "p.since < a.end"},
	}
	soFar := func(name string) string {
		return "sum(u." + name + ") OVER (PARTITION BY r.award_number ORDER BY r.period)"
	}
	rows := query.Clauses{
		Columns: append([]string{
			query.JoinEach(append(awardTerms.Names(), "awarded_amount", "period"), func(name string) string {
				return "r." + name + " AS " + name
			}),
			query.UnlessLacking(soFar("used_amount"), awardGaps.Names()...) + " AS used_amount",
			"r.awarded_amount - used_amount AS left_amount",
			"r.awarded_amount * (r.end - r.gone_until) / (r.end - r.start) AS steady_left_amount",
			soFar("unknown_gpu_hours") + " AS unknown_gpu_hours",
			soFar("uncounted_job_hours") + " AS uncounted_job_hours",
			q.frame.AwardCoverage("r.cluster", "r.start", "r.gone_until") +
				" / (r.gone_until - r.start) AS covered_share",
		}, query.InYearsOrCost("r.resource", "used", "left", "steady_left")...),
		From: periods.As("r"),
		Joins: []query.Join{{
			Kind: "LEFT", Table: q.everybodysRuns("cluster", "account").AwardUsage(awards).As("u"),
			On: "u.award_number = r.award_number AND u.period = r.period",
		}},
	}
	order := append(slices.Clone(awardKeys), "period")
	usual := slices.Concat(awarded, awardUse, steadyLeft, awardGaps, columns.Set{awardCoverage})
	l := q.layout(q.report.Columns, nil, inUnitsOf(facts, slices.Concat(order, usual.Names())))
	return l.over(query.Clauses{Columns: l.selected(order...), From: rows.As("r")}.Nested(), order...)
}

// chooseAwards returns a subquery for the awards that pass the filters. The period runs from the first one's start.
func (q *request) chooseAwards(ctx context.Context, every query.Every) (string, query.AwardFacts) {
	at := q.instant("at")
	chosen := query.Clauses{Columns: []string{"*"}, From: "awards AS r", Where: []string{q.ownAwards(ctx)}}
	if q.values.Has("cluster") {
		chosen.Where = append(chosen.Where, "(r.cluster IS NULL OR "+q.matching("cluster")+")")
	}
	if accounts := q.wanted("account"); accounts != nil {
		chosen.Where = append(chosen.Where, q.frame.MatchAny("award_accounts", "r.accounts", accounts))
	}
	inForce := func(t time.Time) string { return fmt.Sprintf("r.start <= %s AND r.end > %[1]s", query.Instant(t)) }
	if q.on("current") {
		chosen.Where = append(chosen.Where, inForce(at))
	}
	if t := q.instant("in-force"); !t.IsZero() {
		chosen.Where = append(chosen.Where, inForce(t))
	}
	facts := selectOne[query.AwardFacts](ctx, q, q.frame.Query(query.SelectAwardFacts(chosen.Nested())))
	first := at
	if len(facts.Bounds) > 0 {
		first = time.Unix(facts.Bounds[0], 0)
	} else {
		q.Notes = append(q.Notes, "No award fits. `sluice awards load awards.csv` reads them from a file.")
	}
	q.From, q.To = first.In(q.Zone), at
	q.readFacts(ctx)
	if q.setPeriod(every); !first.Before(at) {
		q.Uncovered = nil
	}
	if q.forOneAnswer {
		q.frame.SetAwardFacts(facts)
	}
	return chosen.Nested(), facts
}
