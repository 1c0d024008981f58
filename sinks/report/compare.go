package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/table"
)

var compareParameter = Parameter{
	Name: "compare", Choices: []string{"previous", "year"},
	Help: "set each figure beside that of the period before, or of a year before",
}

// usualCompared are fewer than the usual totals, since each takes three columns.
var usualCompared = []string{"cpu_hours", "gpu_hours", "rgu_hours"}

const previousPrefix, changeSuffix = "previous_", "_change"

// earlier returns the period that another is compared with.
func (q *request) earlier(p query.Period) query.Period {
	if q.text("compare") == "year" {
		return p.YearBefore()
	}
	return p.Previous()
}

// withComparisons adds, for a question that compares, the earlier value and the change of each figure.
func (q *request) withComparisons(available columns.Set, keys []string) columns.Set {
	if q.text("compare") == "" {
		return available
	}
	all := slices.Clone(available)
	for _, c := range available {
		if !slices.Contains(keys, c.Name) {
			all = append(all,
				column(previousPrefix+c.Name, c.Unit, ""), column(c.Name+changeSuffix, columns.Number, ""))
		}
	}
	return all
}

// listComparison lists the rows of both periods. The nth part of one stands beside the nth of the other.
func (q *request) listComparison(l layout, runs query.Runs, totals query.Totals, needed []string) query.Clauses {
	keys := append([]string{"period"}, totals.By...)
	var figures, shown []string
	for _, name := range needed {
		figures = appendNew(figures, strings.TrimSuffix(strings.TrimPrefix(name, previousPrefix), changeSuffix))
	}
	for _, name := range l.shown {
		switch {
		case slices.Contains(keys, name):
			shown = append(shown, name)
		case columns.IsLeftOut(name):
			shown = append(shown, name, previousPrefix+name)
		default:
			shown = append(shown, name, previousPrefix+name, name+changeSuffix)
		}
	}
	l.shown = shown

	before := q.earlier(q.period)
	earlierRuns, earlierFrame := runs.During(before)
	now, then := numberedPeriods(q.frame, q.Coverage), numberedPeriods(earlierFrame, q.noteComparison(before))
	side := func(runs query.Runs, periods query.Clauses, isEarlier bool) query.Clauses {
		selected := []string{"p.place AS place", fmt.Sprint(isEarlier, " AS is_earlier")}
		for _, name := range slices.Concat(totals.By, figures) {
			selected = append(selected, query.Named("r."+query.Identifier(name), name))
		}
		return query.Clauses{
			Columns: selected, From: sumsAndShares(runs, totals, figures).As("r"),
			Joins: []query.Join{{Kind: "INNER", Table: periods.As("p"), On: "p.period = r.period"}},
		}
	}
	rows := query.Clauses{
		Columns: []string{"p.period AS period"}, GroupBy: []string{"p.period"},
		From: query.UnionAll(side(runs, now, false), side(earlierRuns, then, true)) + " AS r",
		Joins: []query.Join{
			{Kind: "INNER", Table: now.As("p"), On: "p.place = r.place"},
			{Kind: "LEFT", Table: then.As("e"), On: "e.place = r.place"},
		},
	}
	for _, name := range totals.By {
		value := "r." + query.Identifier(name)
		rows.Columns, rows.GroupBy = append(rows.Columns, query.Named(value, name)), append(rows.GroupBy, value)
	}
	for _, name := range figures {
		rows.Columns = append(rows.Columns, query.Named(ofSide(name, "NOT r.is_earlier", "p"), name),
			query.Named(ofSide(name, "r.is_earlier", "e"), previousPrefix+name),
			fmt.Sprintf("%s / nullIf(%s%[1]s, 0) - 1 AS %[1]s%[3]s", name, previousPrefix, changeSuffix))
	}
	return l.over(rows.Nested(), keys...)
}

// ofSide returns the SQL of a figure in one of the two periods. Without runs, an amount is 0 if the ledger covers some
// of the period, and otherwise unknown. A ratio of no runs does not exist.
func ofSide(name, isSide, period string) string {
	none := "if(max(" + period + ".is_covered), 0, NULL)"
	if m, _ := columns.FindMeasure(name); m.Kind == columns.Derived && m.Unit != columns.Years {
		none = "NULL"
	}
	return fmt.Sprintf("if(max(%s), maxIf(r.%s, %[1]s), %[3]s)", isSide, name, none)
}

// numberedPeriods selects each of a frame's periods, with its place among them and whether any of it is covered.
func numberedPeriods(frame *query.Frame, coverage query.Coverage) query.Clauses {
	return query.Clauses{From: frame.Periods().Nested(), Columns: []string{
		"period", "row_number() OVER (ORDER BY period_number) AS place",
		coverage.SecondsSQL(1, "since", "until") + " > 0 AS is_covered",
	}}
}

// noteComparison names the earlier period and what the ledger lacks of either, since a gap would pass for a change.
// It returns the earlier one's coverage.
func (q *request) noteComparison(before query.Period) query.Coverage {
	coverage, gaps := q.coverageOf(before)
	q.Notes = appendNew(q.Notes, q.Uncovered...)
	q.Notes = append(q.Notes, "The earlier period is "+table.Instant(before.From)+" to "+table.Instant(before.To)+".")
	q.Notes = append(q.Notes, gaps...)
	return coverage
}
