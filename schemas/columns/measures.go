package columns

import "slices"

// Measure is a total over runs. Its SQL is a rate of one run, such as the GPUs that it holds, and is NULL
// where that is unknown. A total that would be 0 only because something was left out is NULL.
type Measure struct {
	Column
	Kind Kind
	// Queued sums over the time that runs spent in the queue, and not the time that they ran.
	Queued bool
	// Of names the measure of hours of which this one is the mean, if there is one.
	Of string
}

// Kind says how a measure's rate is summed.
type Kind uint8

// The kinds of measure.
const (
	// OverTime is the rate times the hours for which each run held it.
	OverTime Kind = iota
	// Mean is the mean rate over the time that the ledger covers, added up over clusters.
	Mean
	// Runs counts the runs for which the SQL is true.
	Runs
	// Apportioned spreads a run's total of seconds evenly from its start to its end, and gives hours.
	Apportioned
	// Derived is a formula over other measures of the same row, which its SQL names as @name.
	Derived
)

// Measures are all the totals that a report can ask for.
var Measures = slices.Concat(totals, useTotals, energyTotals, []Measure{
	mean("mean_cpus", "cpu_hours", "The mean number of CPUs in use.", "mean_uncounted_cpu_jobs"),
	mean("mean_gpus", "gpu_hours", "The mean number of GPUs in use.", "mean_uncounted_jobs"),
	mean("mean_rgu", "rgu_hours", "The mean RGUs in use.", "mean_unknown_gpus", "mean_uncounted_jobs"),
	mean("mean_billed_rgu", "billed_rgu_hours", "The mean RGUs being charged.", "mean_unknown_billed_gpus",
		"mean_uncounted_jobs"),
	mean("mean_unknown_gpus", "unknown_gpu_hours", "The mean number of GPUs in use whose RGU value is unknown."),
	mean("mean_unknown_billed_gpus", "unknown_billed_gpu_hours",
		"The mean number of GPUs in use whose billing is unknown."),
	mean("mean_uncounted_jobs", "uncounted_job_hours", "The mean number of running jobs with an unknown GPU count."),
	mean("mean_uncounted_cpu_jobs", "uncounted_cpu_job_hours",
		"The mean number of running jobs with an unknown CPU count."),
	{Column: Declare("running_jobs", Number, "The mean number of running jobs.", "@model_share"), Kind: Mean},
	queued("queued_jobs", "1", "The mean number of queued jobs. A job is queued from when it is eligible."),
	queued("queued_cpus", "@asked_cpus", "The mean CPUs that queued jobs asked for.", "queued_uncounted_cpu_jobs"),
	queued("queued_gpus", "@asked_gpus", "The mean GPUs that queued jobs asked for.", "queued_uncounted_jobs"),
	queued("queued_rgu", "@asked_rgu", "The mean RGUs that queued jobs asked for.",
		"queued_unknown_gpus", "queued_uncounted_jobs"),
	queued("queued_unknown_gpus", "ifNull(@asked_gpus, 0) * isNull(@asked_rgu)",
		"The mean number of queued GPUs whose RGU value is unknown."),
	queued("queued_uncounted_jobs", "isNull(@asked_gpus)",
		"The mean number of queued jobs with an unknown GPU request."),
	queued("queued_uncounted_cpu_jobs", "isNull(@asked_cpus)",
		"The mean number of queued jobs with an unknown CPU request."),
})

// What the totals of each resource leave out.
var (
	noCPUs       = []string{"uncounted_cpu_jobs"}
	noGPUs       = []string{"uncounted_jobs"}
	noRGU        = []string{"unknown_gpu_hours", "uncounted_jobs"}
	noBilledGPUs = []string{"unbilled_gpu_hours", "uncounted_jobs"}
	noBilledRGU  = []string{"unknown_billed_gpu_hours", "uncounted_jobs"}
	noCPUTime    = []string{"untimed_cpu_hours", "uncounted_cpu_jobs"}
)

var totals = []Measure{
	runs("jobs", "true", "The number of runs. A run counts in each of its periods, and for each of its supervisors."),
	hours("cpu_hours", "@cpus", "Allocated CPUs × hours run.", noCPUs...),
	hours("gpu_hours", "@gpus", "Allocated GPUs × hours run.", noGPUs...),
	hours("rgu_hours", "@rgu", "GPU-hours, each weighted by its model's RGU value.", noRGU...),
	hours("billed_gpu_hours", "@billed_gpus", "What Slurm's billing charged, in GPU-hours.", noBilledGPUs...),
	hours("billed_rgu_hours", "@billed_rgu", "What Slurm's billing charged, in RGU-hours.", noBilledRGU...),
	hours("billing_hours", "@billing", "Slurm's `billing` × hours run.", "unbilled_jobs"),
	{Column: Declare("cost", Money, "The cost at the site's [prices](invoices.md), not rounded.", "@hourly_cost").
		Leaving("unpriced_jobs", "unpriced_gpu_hours"), Kind: OverTime},
	hours("overbilled_gpu_hours", "@overbilled_gpus", "GPU-hours charged beyond those allocated.", noBilledGPUs...),
	hours("overbilled_rgu_hours", "@overbilled_rgu", "RGU-hours charged beyond those allocated.", noBilledRGU...),
	hours("requested_cpu_hours", "@requested_cpus", "Requested CPUs × hours run.", "unknown_request_jobs"),
	hours("requested_gpu_hours", "@requested_gpus", "Requested GPUs × hours run.", "unknown_request_jobs"),
	hours("node_hours", "@node_count", "Nodes × hours run. A shared node counts whole.", "uncounted_node_jobs"),
	hours("mem_gib_hours", "@mem_mib / 1024", "Allocated GiB of memory × hours run.", "uncounted_mem_jobs"),
	hours("scaled_cpu_hours", "@cpus * @scaling", "CPU-hours, each weighted by its nodes' `scaling`.", noCPUs...),
	apportioned("cpu_time_hours", "@cpu_seconds", "CPU time consumed: sacct's TotalCPU.", noCPUTime...),
	apportioned("scaled_cpu_time_hours", "@cpu_seconds * @scaling", "CPU time consumed × `scaling`.", noCPUTime...),
	years("rgu_years", "rgu_hours", noRGU...),
	years("billed_rgu_years", "billed_rgu_hours", noBilledRGU...),
	years("gpu_years", "gpu_hours", noGPUs...),
	years("core_years", "cpu_hours", noCPUs...),

	hours("unknown_gpu_hours", "@unknown_gpus", "GPU-hours whose RGU value is unknown."),
	hours("unknown_billed_gpu_hours", "@unknown_billed_gpus", "GPU-hours whose charge in RGUs is unknown."),
	hours("unbilled_gpu_hours", "@unbilled_gpus", "GPU-hours whose charge in GPUs is unknown."),
	hours("unpriced_gpu_hours", "ifNull(@gpus, 0) * isNull(@hourly_cost)", "GPU-hours that could not be priced."),
	hours("unpriced_job_hours", "isNull(@hourly_cost)", "Hours run by jobs that could not be priced."),
	hours("untimed_cpu_hours", "ifNull(@cpus, 0) * isNull(@cpu_seconds)", "CPU-hours whose record has no CPU time."),
	hours("uncounted_job_hours", "isNull(@gpus)", "Hours run by jobs whose number of GPUs is unknown."),
	hours("uncounted_cpu_job_hours", "isNull(@cpus) * @model_share",
		"Hours run by jobs whose number of CPUs is unknown."),
	runs("uncounted_jobs", "isNull(@gpus)", "Runs whose number of GPUs is unknown."),
	runs("uncounted_cpu_jobs", "isNull(@cpus)", "Runs whose number of CPUs is unknown."),
	runs("uncounted_node_jobs", "isNull(@node_count)", "Runs whose number of nodes is unknown."),
	runs("uncounted_mem_jobs", "isNull(@mem_mib)", "Runs whose memory is unknown."),
	runs("unpriced_jobs", "isNull(@hourly_cost)", "Runs that could not be priced."),
	runs("unbilled_jobs", "isNull(@billing)", "Runs whose record has no billing."),
	runs("unknown_request_jobs", "isNull(@requested_cpus) OR isNull(@requested_gpus)",
		"Runs whose request for CPUs or for GPUs is unknown."),
}

// Bundles are names for measures that are read together.
var Bundles = map[string][]string{
	"waste":       {"used_rgu_hours", "wasted_rgu_hours", "unmeasured_rgu_hours"},
	"efficiency":  {"cpu_efficiency", "memory_efficiency", "gpu_utilization"},
	"energy":      {"energy_kwh", "estimated_kwh", "co2e_kg"},
	"overbilling": {"overbilled_gpu_hours", "overbilled_rgu_hours"},
	"requested":   {"requested_cpu_hours", "requested_gpu_hours"},
	"years":       {"core_years", "gpu_years", "rgu_years"},
	"share":       {"cpu_share", "gpu_share", "rgu_share"},
	"means":       {"mean_cpus", "mean_gpus", "mean_rgu"},
}

// FindMeasure returns the measure of a name.
func FindMeasure(name string) (Measure, bool) { return find(Measures, name) }

func find(measures []Measure, name string) (Measure, bool) {
	if i := slices.IndexFunc(measures, func(m Measure) bool { return m.Name == name }); i >= 0 {
		return measures[i], true
	}
	return Measure{}, false
}

// MeasuresWhere returns the columns of the measures that meet a condition.
func MeasuresWhere(keep func(Measure) bool) Set {
	var kept Set
	for _, m := range Measures {
		if keep(m) {
			kept = append(kept, m.Column)
		}
	}
	return kept
}

// IsLeftOut reports whether a column says what some measure leaves out.
func IsLeftOut(name string) bool {
	return slices.ContainsFunc(Measures, func(m Measure) bool { return slices.Contains(m.LeftOut, name) })
}

func hours(name, rate, help string, leftOut ...string) Measure {
	return Measure{Column: Declare(name, Hours, help, rate).Leaving(leftOut...), Kind: OverTime}
}

func runs(name, condition, help string) Measure {
	return Measure{Column: Declare(name, Count, help, condition), Kind: Runs}
}

func apportioned(name, seconds, help string, leftOut ...string) Measure {
	return Measure{Column: Declare(name, Hours, help, seconds).Leaving(leftOut...), Kind: Apportioned}
}

func derived(name string, unit Unit, formula, help string, leftOut ...string) Measure {
	return Measure{Column: Declare(name, unit, help, formula).Leaving(leftOut...), Kind: Derived}
}

// HoursInYear is the length of the year in which awards are given: 365 days.
const HoursInYear = "8760"

func years(name, of string, leftOut ...string) Measure {
	return derived(name, Years, "@"+of+" / "+HoursInYear, "`"+of+"` in years of 365 days.", leftOut...)
}

func queued(name, rate, help string, leftOut ...string) Measure {
	return Measure{Column: Declare(name, Number, help, rate).Leaving(leftOut...), Kind: Mean, Queued: true}
}

// mean has the rate of a measure of hours.
func mean(name, of, help string, leftOut ...string) Measure {
	total, _ := find(totals, of)
	return Measure{Column: Declare(name, Number, help, total.SQL).Leaving(leftOut...), Kind: Mean, Of: of}
}
