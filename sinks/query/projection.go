package query

import "fmt"

// This file has the parts of Allocations that project an award from its last 30 days.

// recentFrom returns the SQL of the start of the day 30 days before the frame's end, in Unix seconds. The hour to spare
// keeps a change of the clocks from adding a day.
func (f *Frame) recentFrom() string {
	const back = 30*86400 - 3600
	then := fmt.Sprintf("greatest(%s - %d, %s)", Unix(f.to), back, Unix(f.from))
	return f.Define("recent_from", f.periods.start(f.periods.number(then)))
}

// recentMean returns the SQL of what an award a had in use over the covered part of those days, from its sums u. It is
// NULL if none of them is covered, or the award is over.
func (f *Frame) recentMean() string {
	since := "greatest(" + f.recentFrom() + ", " + Unix("a.start") + ")"
	covered := f.Covered("one", since, Unix("gone_until"))
	return fmt.Sprintf("if(a.end <= %s OR if(empty(u.clusters), %s, arrayMax(one -> %s, u.clusters)) = 0, NULL,\n\t"+
		"arraySum((one, hours) -> hours * 3600 / greatest(%[3]s, 1), u.recent_use.1, u.recent_use.2))",
		f.to, f.AwardCoverage("a.cluster", since, "gone_until"), covered)
}

// projection returns the columns that let the recent mean stand for all of an award's time that is not covered yet.
func (f *Frame) projection() []string {
	const knownUntil = "toInt64(start) + arrayMax(covered_seconds)"
	return []string{
		// A mean of 0 may be only that of the runs which could be counted.
		UnlessLacking("known_recent_mean", "unknown_hours", "uncounted_hours") + " AS recent_mean_in_use",
		"used_amount + recent_mean_in_use * (toInt64(end) - (" + knownUntil + ")) / 3600 / " + awardUnit("resource") +
			" AS projected_amount",
		"toDate(toDateTime(multiIf(kind = 'average' OR projected_amount IS NULL, NULL,\n\t" +
			"last_day > 0, toInt64(last_day),\n\t" +
			"projected_amount > awarded_amount, " + knownUntil + " + toInt64(left_amount * " + awardUnit("resource") +
			" * 3600 / nullIf(recent_mean_in_use, 0)), NULL), 'UTC'), " + f.zone + ") AS projected_runs_out",
	}
}
