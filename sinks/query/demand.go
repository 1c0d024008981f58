package query

import (
	"fmt"
	"slices"

	"github.com/sluice-hpc/sluice/schemas/columns"
)

// heldBack is true of a job that last waited for something that more GPUs would not have cured. A dependency, a hold
// or a begin time counts only where no later eligible time has taken that wait out already.
const heldBack = "(match(r.reason, '^(Assoc|QOS|Max|Account|Invalid|JobArrayTaskLimit|BadConstraints|Licenses|" +
	"Reservation|Partition(Config|NodeLimit|TimeLimit)|DependencyNeverSatisfied)') OR " +
	"r.eligible_time <= r.submit_time AND match(r.reason, '^(Dependency|JobHeld|JobHold|BeginTime)'))"

// mostFreeWhenFull is the share of a model's GPUs that may be free while it counts as full. A large cluster always
// has a few that no job fits.
const mostFreeWhenFull = "0.05"

// The measures that Demand takes the mean of.
var (
	demandHeld   = []string{"mean_gpus", "mean_uncounted_jobs"}
	demandQueued = []string{"queued_gpus", "queued_rgu", "queued_unknown_gpus", "queued_uncounted_jobs"}
)

// Demand selects, for each period, cluster and GPU model, what was held and queued against what was there.
// withOutages says that down and reserved GPUs are to count as taken.
func (r Runs) Demand(withOutages bool) Clauses {
	f := r.frame
	amounts := slices.Concat(demandHeld, demandQueued, []string{"held_back_gpus", "installed", "down", "reserved"})
	ratesOf := func(measures []string, factor string) map[string]string {
		rates := map[string]string{}
		for _, name := range measures {
			m, _ := columns.FindMeasure(name)
			rates[name] = "(" + m.SQL + ") * " + factor
		}
		return rates
	}
	queued := ratesOf(demandQueued, "@density * (NOT "+heldBack+")")
	queued["held_back_gpus"] = "@asked_gpus * @density * " + heldBack
	ofGPUs := r.Where("ifNull(@gpu_model != '', true)")
	sources := []Clauses{
		ofGPUs.spansOf(Running, amountsOf(amounts, ratesOf(demandHeld, "@density"))...),
		ofGPUs.spansOf(Queued, amountsOf(amounts, queued)...),
		{From: "capacity AS c", Where: []string{"c.gpus > 0"}, Columns: slices.Concat(
			[]string{"c.cluster", "c.gpu_model"}, f.clipped("c"),
			amountsOf(amounts, map[string]string{"installed": "c.gpus"}))},
	}
	if withOutages {
		sources = append(sources, Clauses{
			From: r.unavailable(), Where: []string{"ifNull(gpu_model != '', true)"},
			Columns: append([]string{"cluster", "gpu_model", "since", "until"},
				amountsOf(amounts, map[string]string{"down": "down_gpus", "reserved": "reserved_gpus"})...),
		})
	}
	keys := []string{"period", "cluster", "gpu_model"}
	sums := Clauses{
		With: []string{
			"s.queued_gpus > 0 AS waiting", "nullIf(sum(s.seconds), 0) AS known_seconds",
			"s.installed - s.mean_gpus - greatest(s.down, 0) - greatest(s.reserved, 0) AS free",
		},
		Columns: append(slices.Clone(keys),
			"sum(s.installed * s.seconds) / known_seconds AS capacity_gpus",
			"if(known_seconds IS NULL, NULL, sumIf(s.seconds, waiting) / 3600) AS waiting_hours",
			"if(known_seconds IS NULL OR sumIf(s.seconds, waiting AND s.installed = 0) > 0, NULL, "+
				"sumIf(s.seconds, waiting AND free <= s.installed * "+mostFreeWhenFull+") / 3600) AS full_hours",
			"if(known_seconds IS NULL, NULL, ceil(quantileExactWeightedIf(0.9)"+
				"(s.mean_gpus + s.queued_gpus, toUInt64(s.seconds), s.seconds > 0))) AS needed_gpus",
			"sum(s.held_back_gpus * s.seconds) / known_seconds AS held_back_gpus"),
		From:    f.inPeriods(f.sweep(UnionAll(sources...), keys[1:], amounts).Nested()).As("s"),
		GroupBy: keys,
	}
	for _, name := range slices.Concat(demandHeld, demandQueued) {
		m, _ := columns.FindMeasure(name)
		var lacking []string
		for _, other := range m.LeftOut {
			lacking = append(lacking, "sum(s."+other+" * s.seconds)")
		}
		mean := fmt.Sprintf("(sum(s.%s * s.seconds) / known_seconds)", name)
		sums.Columns = append(sums.Columns, Named(UnlessLacking(mean, lacking...), name))
	}
	return sums
}

// GaveUp selects, for each period, cluster and GPU model, the jobs that left the queue in it without having started.
func (r Runs) GaveUp() Clauses {
	const gpus = "ifNull(@asked_gpus, 0) * @tasks"
	return r.Where("r.start_time = 0", "r.ended", "r.state IN ('CANCELLED', 'DEADLINE')", "@until <= @to",
		"NOT "+heldBack, "ifNull(@gpu_model != '', true)",
	).Select(Selection{During: Queued, GroupBy: groupByAll, Columns: []string{
		r.frame.periodAt("@ran_to - 1") + " AS period", "CAST(r.cluster AS String) AS cluster",
		"CAST(@gpu_model AS Nullable(String)) AS gpu_model",
		"sum(toUInt64(@tasks)) AS gave_up_jobs", "sum(" + gpus + ") AS gave_up_gpus",
		"sum(" + gpus + " * r.time_limit) / 3600 AS gave_up_gpu_hours",
		"sumIf(toUInt64(@tasks), r.time_limit = 0 OR @asked_gpus IS NULL) AS uncounted_gave_up_jobs",
		"toNullable(avgWeighted(toInt64(@until) - toInt64(@queued_time), @tasks)) AS gave_up_after",
	}})
}
