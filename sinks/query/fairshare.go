package query

import (
	_ "embed"
	"fmt"
)

var (
	//go:embed sql/decay_plan.sql
	decayPlanSQL string
	//go:embed sql/fairshare.sql
	fairShareSQL string
)

// FairShare says which fair share is asked for. Each string is SQL.
type FairShare struct {
	// Cluster is a name, or '' for all clusters together.
	Cluster string
	// Instants is an array of Unix seconds.
	Instants string
	// Measure is 'billing', which QOS usage factors scale, or 'rgu'.
	Measure string
	// AccountsOnly leaves out the rows of users, who take longest to rank.
	AccountsOnly bool
}

// FairShareColumns are the columns of Runs.FairShare.
var FairShareColumns = []string{
	"at", "cluster", "account", "user", "partition", "usage", "usage_share", "shares", "share", "level_fs", "factor",
	"recovered_at", "unknown_seconds", "reason", "deciding_account", "account_usage_ratio", "account_recovered_at",
}

// FairShare selects Slurm's fair share at some instants, for each account, whose user is empty, and each user.
//
// The formulas need every run, so the filters choose among the rows. A viewer gets the rows of the logins that they
// may see at that instant, and those in which they may see some run. The usage is then that of the runs that they
// may see, and what depends on any other run of the row is NULL.
func (r Runs) FairShare(asked FairShare) Clauses {
	f := *r.frame
	f.chosen = "" // the plan has a period of its own
	plan := f.Define("plan", "assumeNotNull("+fill(decayPlanSQL, map[string]string{
		"cluster": asked.Cluster, "instants": asked.Instants,
		"last_reset": lastReset,
	})+")")
	for i, name := range []string{"algorithm", "half_life", "dampening", "instants", "resets", "next_resets", "cuts"} {
		f.Define("plan_"+name, fmt.Sprint(plan, ".", i+1))
	}
	f.from = f.Define("plan_from", "toDateTime(plan_cuts[1], 'UTC')")
	f.to = f.Define("plan_to", "toDateTime(plan_instants[-1], 'UTC')")
	everybody := Viewer{Everything: true}
	seen := f.scope(r.viewer)

	tree := fill(fairShareSQL, map[string]string{
		"cluster": asked.Cluster, "measure": asked.Measure, "with_users": fmt.Sprint(!asked.AccountsOnly),
		"stretches": f.Runs(everybody, Filters{}).decayedStretches(asked, seen).Nested(),
	})
	rows := f.Runs(everybody, r.filters).define("member_time", "r.at")
	if !r.viewer.Everything {
		rows = rows.Where("r.user != ''", "(r.has_seen_runs OR r.listed AND "+seen+")")
	}
	var selected []string
	for _, name := range FairShareColumns {
		selected = append(selected, Named("r."+name, name))
	}
	return rows.selectFrom(tree+" AS r", nil, Selection{Columns: selected})
}

// decayedStretches sums usage between each two cuts of the plan, decayed to the later one.
// seen is the condition for the runs that the viewer may see.
func (r Runs) decayedStretches(asked FairShare, seen string) Clauses {
	cutAt := func(time string) string { return searchedCalendar{"plan_cuts"}.number(time) }
	ownPartitions := "(SELECT groupUniqArray(partition) FROM associations WHERE cluster = " + asked.Cluster + ")"
	return r.Where("("+asked.Cluster+" = '' OR r.cluster = "+asked.Cluster+")", "@ran_to > @ran_from").Select(Selection{
		During: Running,
		With: []string{
			"plan_cuts[cut + 1] - greatest(@ran_from, plan_cuts[cut]) AS oldest",
			"plan_cuts[cut + 1] - least(@ran_to, plan_cuts[cut + 1]) AS newest",
			"if(" + asked.Measure + " = 'rgu', @rgu, @billing + toFloat64(r.billing_fraction)) AS rate",
			"@density * if(plan_half_life = 0, toFloat64(oldest - newest),\n\t" +
				"(exp2(-newest / plan_half_life) - exp2(-oldest / plan_half_life)) * plan_half_life / " +
				"ln(2)) AS seconds",
		},
		Columns: append(References("account", "user", "qos"),
			"if(has("+ownPartitions+", r.partition), r.partition, '') AS own_partition",
			"arrayJoin(range("+cutAt("@ran_from")+", "+cutAt("@ran_to - 1")+" + 1)) AS cut",
			seen+" AS seen",
			"sum(ifNull(rate, 0) * seconds) AS used",
			"sum(isNull(rate) * seconds) AS unknown"),
		GroupBy: groupByAll,
	})
}

// lastReset is a function of an instant t: when Slurm last cleared all usage, or 0 if it never does.
// Slurm's weeks start on Sunday.
const lastReset = `t -> toUInt32(if(reset_days = 0, 0, toUInt32(toDateTime(multiIf(
	reset_days = 1, toDate(toDateTime(t, zone)), reset_days = 7, toStartOfWeek(toDateTime(t, zone), 0),
	reset_days = 31, toStartOfMonth(toDateTime(t, zone)), reset_days = 92, toStartOfQuarter(toDateTime(t, zone)),
	toStartOfYear(toDateTime(t, zone))), zone))))`
