package columns

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
)

// What a run made of what it held comes from three sources: the scheduler's record, the summary that Jobstats left in
// it, and Prometheus. This file chooses among them, and is the one definition of waste.

const (
	// shortestJudged is the seconds below which a run is mostly its own start, and has had few of Slurm's polls.
	shortestJudged = "300"
	// lowCeiling is the share below which Slurm's peaks show idle GPUs. A higher peak proves nothing.
	lowCeiling = "0.5"
	// memoryMargin is what advice adds to a run's peak, as polls miss short spikes.
	memoryMargin = "1.2"
)

// Measurements holds what a run made of what it held, by any source.
var Measurements = slices.Concat(Efficiency, Set{
	monitored("peak_gpu_utilization", Share, "The peak utilisation of its busiest GPU, from Prometheus."),
},
	meanAndPeak("sm_occupancy", Share, "occupancy of the GPUs' multiprocessors"),
	Set{
		monitored("gpu_memory", Share, "The mean part of GPU memory in use, from Prometheus."),
		Declare("peak_gpu_memory", Share, "The peak part of GPU memory in use, from Prometheus or Jobstats.",
			"coalesce(if(@monitored, g.peak_gpu_memory, NULL), "+jobstats("gpu_memory")+")").from(JoinMeasurements),
	},
	meanAndPeak("gpu_power", Number, "power of a GPU in watts"),
	meanAndPeak("cpu_utilization", Share, "CPU utilisation"),
	meanAndPeak("memory_bytes", Number, "memory in use in bytes"),
)

// Efficiency holds the best figure that any source has for each resource, and which source that is.
var Efficiency = Set{
	Declare("cpu_efficiency", Share, "The part of its allocated CPU time that it used, as in seff.",
		"coalesce("+atMostOne("@recorded_cpu_share")+", "+jobstats("cpu")+", @cpu_utilization)"),
	Declare("cpu_source", Text, "The source of `cpu_efficiency`: `scheduler`, `jobstats` or `prometheus`.",
		sourceOf("@recorded_cpu_share", "cpu", "@cpu_utilization")),
	Declare("used_mem_mib", Number, "The most memory that it used, in MiB.",
		"coalesce(@recorded_mem_mib, "+jobstats("memory")+" * r.mem_mib, @peak_memory_bytes / 1048576)"),
	Declare("memory_efficiency", Share, "The part of its allocated memory that it used at its peak, as in seff.",
		"if(isNull(@recorded_mem_mib) AND r.jobstats_memory >= 0, "+jobstats("memory")+",",
		atMostOne("@used_mem_mib / nullIf(r.mem_mib, 0)")+")"),
	Declare("memory_source", Text, "The source of `used_mem_mib`: `scheduler`, `jobstats` or `prometheus`.",
		sourceOf("@recorded_mem_mib", "memory", "@peak_memory_bytes")),
	Declare("gpu_utilization", Share, "The mean utilisation of its GPUs.",
		"coalesce(@monitored_gpu_share, "+jobstats("gpu")+")"),
	Declare("gpu_ceiling", Share, "An upper bound on `gpu_utilization`, from Slurm's peak `gres/gpuutil`.",
		"if(r.gpu_peaks >= 0 AND @whole_record AND @whole_gpus AND @elapsed >= "+shortestJudged,
		"AND (r.gpu_peaks > 0 OR r.used_gpu_memory_bytes > 0 OR @gathers_peaks)",
		"AND NOT "+Noted(schemas.NoteGPUPeaksPartial)+", least(round(r.gpu_peaks / r.gpus, 6), 1), NULL)"),
	Declare("gpu_idle_share", Share, "The idle part of its GPU time; a lower bound if `gpu_source` is `peak`.",
		"1 - coalesce(@used_share, if(@gpu_ceiling < "+lowCeiling+", @gpu_ceiling, NULL))"),
	Declare("gpu_source", Text,
		"The source of `gpu_idle_share`: `prometheus`, `jobstats`, or `peak` for Slurm's peaks.",
		"multiIf(isNotNull(@monitored_gpu_share), 'prometheus', r.jobstats_gpu >= 0, 'jobstats',",
		"isNotNull(@gpu_ceiling), 'peak', NULL)"),
	Declare("used_gpu_mem_mib", Number, "The most GPU memory that it used, in MiB, by Slurm's peaks.",
		"nullIf(r.used_gpu_memory_bytes, 0) / 1048576"),
	Declare("energy_source", Text, "`meter`, `gpu_meter` for GPUs that Prometheus measured, or `estimate`.",
		"multiIf(isNotNull(@metered_kw), 'meter', isNotNull(@metered_gpu_kw), 'gpu_meter',",
		"@estimated_kw > 0, 'estimate', NULL)"),
	Declare("advice", Text, "What to change the next time, if anything stands out.", advice),
}

var useSteps = Set{
	// A mean from before a run's end stands for the whole run only while it covers most of it.
	Declare("monitored", Flag, "Whether what Prometheus saw holds for the run as it now stands.",
		"g.seen_until = 0 OR toInt64(@until) - toInt64(g.seen_until) <= greatest(@elapsed / 4, if(r.ended, 0, 900))").
		from(JoinMeasurements),
	Declare("monitored_gpu_share", Share, "The mean GPU utilisation that Prometheus saw.",
		"if(@monitored, g.gpu_utilization, NULL)").from(JoinMeasurements),
	// A resize splits a job into runs, while each step's figures go whole to the run in which it started.
	Declare("whole_record", Flag, "Whether the totals in the record are those of all this run, and no more.",
		"r.ended AND r.elapsed_shift <= 0 AND r.state != 'RESIZING'"),
	Declare("recorded_cpu_share", Number, "seff's CPU efficiency.",
		"if(@whole_record, r.cpu_seconds / nullIf(r.cpus * @elapsed, 0), NULL)"),
	Declare("recorded_mem_mib", Number, "seff's memory used, in MiB.",
		"if(@whole_record, nullIf(r.used_memory_bytes, 0) / 1048576, NULL)"),
	Declare("whole_gpus", Flag, "Whether it held GPUs, and none that was a MIG instance or shared.",
		"ifNull(r.gpus >= 1, false) AND NOT match(r.gpu_model, ' : ')",
		"AND NOT match(r.allocated, '[1-7]g[._][0-9]+gb|gres/shard|gres/mps')"),
	// Slurm shows 0 also where it has no library to read the GPUs with.
	Declare("gathers_peaks", Flag, "Whether Slurm read more than 0 from such a GPU in the run's month.",
		"cityHash64(r.cluster, r.gpu_model, toYYYYMM(r.submit_time)) GLOBAL IN",
		"(SELECT DISTINCT cityHash64(p.cluster, p.gpu_model, toYYYYMM(p.submit_time)) FROM runs AS p",
		"WHERE p.gpu_peaks > 0)"),
	Declare("used_share", Share, "The part of its GPU time that counts as used.",
		"if(isFinite(@gpu_utilization), least(greatest(@gpu_utilization, 0), 1), NULL)"),
	Declare("unmeasured_share", Share, "The part of its GPU time that is known to be neither used nor wasted.",
		"isNull(@gpu_utilization) * (1 - ifNull(@gpu_idle_share, 0))"),
}

// advice names the one thing that matters most. A run that did not complete may have stopped short of its needs.
var advice = "multiIf(" + strings.Join([]string{
	"r.state = 'OUT_OF_MEMORY'", "'It ran out of memory: ask for more.'",
	"@elapsed < " + shortestJudged, "NULL",
	"@gpu_idle_share >= 0.75", sentence(
		"'Its GPU time was '", "if(isNull(@used_share), 'at least ', '')",
		"toString(floor(@gpu_idle_share * 100 + 1e-6))",
		"'% idle: check that the program uses its GPUs and is not waiting for data, or ask for '",
		"if(r.gpus > 1, 'fewer.', 'a smaller one.')"),
	"r.state != 'COMPLETED'", "NULL",
	"r.mem_mib - @used_mem_mib >= 2048 AND @used_mem_mib < r.mem_mib / 2", sentence(
		"'It used '", "toString(round(@used_mem_mib / 1024, 1))", "' of its '", "toString(round(r.mem_mib / 1024, 1))",
		"' GiB of memory: '",
		"toString(ceil(@used_mem_mib * "+memoryMargin+" / 1024 / greatest(ifNull(r.node_count, 1), 1)))",
		"if(r.node_count > 1, ' GiB a node would have done, if it is spread evenly.', ' GiB would have done.')"),
	"r.cpus > 1 AND @cpu_efficiency < 0.5", sentence(
		"'It kept '", "toString(round(@cpu_efficiency * r.cpus, 1))", "' of its '", "toString(r.cpus)",
		"' CPUs busy on average: try '", "toString(greatest(ceil(@cpu_efficiency * r.cpus), 1))", "'.'"),
	"NULL",
}, ", ") + ")"

func sentence(parts ...string) string { return "concat(" + strings.Join(parts, ", ") + ")" }

var (
	noMeasuredRGU    = []string{"unmeasured_rgu_hours", "unknown_gpu_hours", "uncounted_jobs"}
	noMeasuredGPUs   = []string{"unmeasured_gpu_hours", "uncounted_jobs"}
	noMeasuredCPUs   = []string{"unmeasured_cpu_hours", "uncounted_cpu_jobs"}
	noMeasuredMemory = []string{"unmeasured_mem_gib_hours", "uncounted_mem_jobs"}
)

// useTotals weigh each run's shares by what it held and for how long. Used, wasted and unmeasured add up to held.
var useTotals = slices.Concat(
	gpuUse("rgu", "@rgu", "RGU-hours", noMeasuredRGU),
	[]Measure{ratio("used_rgu_share", "used_rgu_hours", "measured_rgu_hours", noMeasuredRGU)},
	gpuUse("gpu", "@gpus", "GPU-hours", noMeasuredGPUs),
	[]Measure{
		ratio("gpu_utilization", "used_gpu_hours", "measured_gpu_hours", noMeasuredGPUs),
		hours("observed_gpu_hours", "if(@gpus = 0 OR isNotNull(coalesce(@gpu_utilization, @gpu_ceiling)), @gpus, NULL)",
			"GPU-hours for which a mean or a peak utilisation is known.", noMeasuredGPUs...),
		ratio("wasted_gpu_share", "wasted_gpu_hours", "observed_gpu_hours", noMeasuredGPUs),
	},
	use("cpu", "@cpus", "CPU-hours", "cpu_efficiency", noMeasuredCPUs),
	use("mem_gib", "@mem_mib / 1024", "GiB-hours of memory", "memory_efficiency", noMeasuredMemory),
)

// gpuUse returns the hours of GPUs, in some unit, by what became of them. A run without GPUs has nothing to measure.
func gpuUse(unit, held, what string, leftOut []string) []Measure {
	times := func(share string) string { return fmt.Sprintf("if(%[1]s = 0, 0, %[1]s * %s)", held, share) }
	return []Measure{
		hours("used_"+unit+"_hours", times("@used_share"), what+" × the mean GPU utilisation.", leftOut...),
		hours("wasted_"+unit+"_hours", times("@gpu_idle_share"), what+" for which the GPUs stood idle.",
			leftOut...),
		hours("unmeasured_"+unit+"_hours", "ifNull("+held+", 0) * @unmeasured_share",
			what+" that no measurement shows as used or as idle."),
		hours("measured_"+unit+"_hours", times("if(isNull(@gpu_utilization), NULL, 1)"),
			what+" for which the mean utilisation is known.", leftOut...),
	}
}

// use returns the hours of a resource by what became of them, and its efficiency under the name that a run's has.
func use(unit, held, what, efficiency string, leftOut []string) []Measure {
	share, used, measured := "@"+efficiency, "used_"+unit+"_hours", "measured_"+unit+"_hours"
	return []Measure{
		hours(used, held+" * "+share, what+" × each run's `"+efficiency+"`.", leftOut...),
		hours("wasted_"+unit+"_hours", held+" * (1 - "+share+")", what+" that were measured, and not used.",
			leftOut...),
		hours("unmeasured_"+unit+"_hours", "ifNull("+held+", 0) * isNull("+share+")",
			what+" whose use was not measured."),
		hours(measured, "if(isNull("+share+"), NULL, "+held+")", what+" whose use was measured.", leftOut...),
		ratio(efficiency, used, measured, leftOut),
	}
}

func ratio(name, part, whole string, leftOut []string) Measure {
	return derived(name, Share, "@"+part+" / nullIf(@"+whole+", 0)",
		"`"+part+"` divided by `"+whole+"`.", leftOut...)
}

// atMostOne keeps NULL, which `least` would pass over.
func atMostOne(share string) string { return fmt.Sprintf("if(%[1]s > 1, 1, %[1]s)", share) }

// jobstats rounds off what storing a share in 32 bits has added to it.
func jobstats(name string) string {
	return fmt.Sprintf("if(r.jobstats_%[1]s >= 0, round(toFloat64(r.jobstats_%[1]s), 6), NULL)", name)
}

func sourceOf(recorded, jobstatsName, monitored string) string {
	return fmt.Sprintf("multiIf(isNotNull(%s), 'scheduler', r.jobstats_%s >= 0, 'jobstats', "+
		"isNotNull(%s), 'prometheus', NULL)", recorded, jobstatsName, monitored)
}

func monitored(name string, unit Unit, help string) Column {
	return Declare(name, unit, help, "if(@monitored, g."+name+", NULL)").from(JoinMeasurements)
}

func meanAndPeak(name string, unit Unit, what string) Set {
	return Set{
		monitored(name, unit, "The mean "+what+", from Prometheus."),
		monitored("peak_"+name, unit, "The peak "+what+", from Prometheus."),
	}
}
