package columns

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
)

// Run holds every column of a run.
var Run = slices.Concat(Job, Clipped, People, Measurements, Waiting, Priorities, Key, Ledger, steps, useSteps,
	energySteps)

// Dimensions are the columns by which runs can be grouped and filtered.
var Dimensions = Run.Pick(
	"cluster", "account", "user", "group", "partition", "qos", "state", "gpu_model", "billed_by", "person",
	"supervisor", "parent_account", "wckey", "reservation")

// Job holds what the scheduler reported of a run, and what the rates make of it.
var Job = Set{
	Declare("cluster", Text, "The cluster's name in the ledger."),
	Declare("job_id", ID, "The scheduler's own id, or the array's where the record lacks it.",
		"if(r.job_id = 0, r.key_id, r.job_id)"),
	Declare("array_job_id", ID, "The array that the run belongs to.", "nullIf(r.array_id, 0)"),
	Declare("task_id", ID, "Its task in the array.", "if(r.task < 0 OR r.range_tasks > 0, NULL, toUInt32(r.task))"),
	Declare("range_tasks", Count, "The size of a range of tasks that never started.",
		"if("+Noted(schemas.NoteTasksUnknown)+", NULL, nullIf(r.range_tasks, 0))"),
	Declare("het_job_id", ID, "The heterogeneous job that it is a component of.", "nullIf(r.het_id, 0)"),
	Declare("resubmit_of", ID, "The job that it repeats, where a resubmission has an id of its own.",
		"nullIf(r.resubmit_of, 0)"),
	Declare("attempt", Count, "Tells apart the runs of a job that share a submit time."),
	Declare("name", Text, "The job's name.", unambiguous("r.name")),
	Declare("user", Text, "The login."),
	Declare("group", Text, "The Unix group."),
	Declare("account", Text, "The account that was charged."),
	Declare("partition", Text, "The partition or queue."),
	Declare("qos", Text, "The quality of service."),
	Declare("state", Text, "The last state that was reported, such as `COMPLETED`."),
	Declare("exit_code", Number, "The exit status."),
	Declare("signal", Number, "The signal that ended it, or 0."),
	Declare("submit_time", Time, "When it was submitted."),
	Declare("eligible_time", Time, "When it became free to start.", "nullIf(r.eligible_time, 0)"),
	Declare("start_time", Time, "When it started.", "nullIf(r.start_time, 0)"),
	Declare("end_time", Time, "When it ended.", "if(r.ended, r.proven_until, NULL)"),
	Declare("wait", Seconds, "Seconds from eligible to start.",
		"if(r.start_time = 0 OR "+Noted(schemas.NoteSubmitUnknown)+", NULL, toUInt32(r.start_time - @queued_time))"),
	Declare("elapsed", Seconds, "Seconds run, less the time suspended. An open run counts up to the last scrape.",
		"toUInt32(if(r.start_time = 0, 0, greatest(0, toInt64(@until) - toInt64(r.start_time) - r.suspended)))"),
	Declare("suspended", Seconds, "Seconds suspended."),
	Declare("time_limit", Seconds, "Its time limit, in seconds.", "nullIf(r.time_limit, 0)"),
	Declare("reason", Text, "Why it last had to wait: sacct's Reason."),
	Declare("backfilled", Flag, "Whether backfill started it; NULL where the record does not tell.",
		"if(r.backfilled OR "+schemas.TraitReportsBackfill.SQL("r")+", r.backfilled, NULL)"),
	Declare("priority", Number, "Its priority in the queue; NULL where the record has none, or the job is held.",
		"nullIf(r.priority, 0)"),
	Declare("nodes", Text, "The names of its nodes.", "nullIf(r.nodes, '')"),
	Declare("node_count", Count, "The nodes that it held."),
	Declare("cpus", Count, "The CPUs that it held.").ofModel("r.cpus * @model_share"),
	Declare("mem_mib", Count, "The memory that it held, in MiB."),
	Declare("billing", Number, "The `billing` in its allocated TRES."),
	Declare("requested_cpus", Count, "The CPUs that it asked for.",
		"CAST(toUInt64OrNull(extract(r.requested, '(?:^|,)cpu=([0-9]+)')) AS Nullable(UInt64))"),
	Declare("requested_gpus", Count, "The GPUs that it asked for."),
	Declare("gpus", Number, "The GPUs that it held. A shared GPU counts in part.").
		ofModel("if(model_gpus = 0, r.gpus, model_gpus)"),
	Declare("gpu_type", Text, "The site's label for its GPUs.", "nullIf(CAST(r.gpu_type AS String), '')"),
	Declare("gpu_model", Text, "The model of its GPUs; empty without GPUs. Several are joined by ` + `.",
		"@held_model").
		ofModel("if(model_gpus = 0, @held_model, nullIf(CAST(model_name AS String), ''))").inQueue("@queued_model"),
	Declare("rgu", Number, "What its GPUs are worth, in RGUs.").ofModel("if(model_gpus = 0, r.rgu, model_rgu)"),
	Declare("billed_gpus", Number, "Its `billing`, as the number of its GPUs that would be billed as much."),
	Declare("billed_rgu", Number, "`billed_gpus` in RGUs."),
	Declare("cpu_hours", Hours, "`cpus` × `elapsed`.", "toUInt64(r.cpus) * @elapsed / 3600"),
	Declare("gpu_hours", Hours, "`gpus` × `elapsed`.", "r.gpus * @elapsed / 3600"),
	Declare("rgu_hours", Hours, "`rgu` × `elapsed`.", "r.rgu * @elapsed / 3600"),
	Declare("billed_rgu_hours", Hours, "`billed_rgu` × `elapsed`.", "r.billed_rgu * @elapsed / 3600"),
	Declare("hourly_cost", Money, "What an hour of it costs, by the [prices](invoices.md) at its start."),
	Declare("cost", Money, "`hourly_cost` × `elapsed`.", "r.hourly_cost * @elapsed / 3600"),
	Declare("overbilled_gpus", Number, "The GPUs that it was charged beyond those that it held.",
		excess("r.billed_gpus - r.gpus")),
	Declare("overbilled_rgu", Number, "`overbilled_gpus` in RGUs.", excess("r.billed_rgu - r.rgu")),
	Declare("cpu_seconds", Seconds, "CPU time consumed: sacct's TotalCPU."),
	Declare("scaling", Number, "The site file's factor for CPU-hours on its nodes; 1 without one."),
	Declare("expected_billing", Number, "The billing that the rates in force give.",
		"if(r.billed_by = '', NULL, toUInt64(toInt64(r.billing) + r.billing_gap))"),
	Declare("billed_by", Text, "What set the billing: `gpu`, `cpu`, `memory`, `sum` or `other`.",
		"nullIf(CAST(r.billed_by AS String), '')"),
	Declare("allocated_tres", Text, "Every resource that it held: sacct's AllocTRES.", "r.allocated"),
	Declare("requested_tres", Text, "Every resource that it asked for: sacct's ReqTRES.", "r.requested"),
	Declare("comment", Text, "The job's comment.", unambiguous("r.comment")),
	Declare("work_dir", Text, "Its working directory.", unambiguous("r.work_dir")),
	Declare("command", Text, "Its command line.", unambiguous("r.command")),
	Declare("notes", List, "Why a figure is unknown or needs care: see [accounting](accounting.md).",
		"arrayMap(bit -> ['"+strings.Join(NoteCodes(), "', '")+"'][bit + 1], bitPositionsToArray(@current_notes))"),
	Declare("wckey", Text, "Slurm's wckey; NULL where the record does not tell.",
		stated("r.wckey", schemas.TraitReportsWCKey)),
	Declare("reservation", Text, "The reservation that it ran in; NULL where the record does not tell.",
		"if(startsWith(r.reservation, '"+schemas.UnnamedReservationPrefix+"'), "+reservationByID+",",
		stated("r.reservation", schemas.TraitReportsReservation)+")"),
}

// Clipped holds the part of a run that lies in the period.
var Clipped = Set{
	Declare("ran", Flag, "Whether it ran in the period.", "r.start_time != 0 AND r.start_time < @to"),
	Declare("clipped_start_time", Time, "`start_time`, cut to the period.",
		"if(@ran, toDateTime(@ran_from, 'UTC'), NULL)"),
	Declare("clipped_end_time", Time, "`end_time`, cut to the period.",
		"if(@ran OR r.ended AND @until <= @to, toDateTime(@ran_to, 'UTC'), NULL)"),
	// Adding 0 turns -0 into 0.
	Declare("clipped_elapsed", Seconds, "`elapsed`, cut to the period.", "(@ran_to - @ran_from) * @ran * @density + 0"),
}

// People holds whose run it is, by the people list as it stood at the run's start.
var People = Set{
	Declare("person", Text, "The person behind the login.", "m.person").from(JoinPeople),
	Declare("supervisors", List, "The supervisors of `person`.", "m.supervisors").from(JoinPeople),
	Declare("splits", List, "Each supervisor's part of the run.", "m.splits").from(JoinPeople),
	Declare("split", Share, "With `--supervisor`, the part of the run that is theirs; otherwise 1.", "1"),
}

// Waiting holds what a run's time before its start is judged by.
var Waiting = Set{
	Declare("held", Seconds, "Seconds from submission to eligible: dependencies, holds and begin times.",
		"if("+Noted(schemas.NoteSubmitUnknown)+", NULL, toUInt32(@queued_time - r.submit_time))"),
	Declare("size", Text, "The GPUs or else the CPUs that it held: `1 GPU`, `2 GPU`, `3-4 GPU` and so on.",
		"arrayConcat(['unknown'], "+sizeNames("CPU")+", "+sizeNames("GPU")+")[@size_class + 1]"),
	Declare("size_class", Number, "Sorts the sizes.",
		"if(r.gpus IS NULL OR @size_step = 0, 0, @size_step + (ifNull(r.gpus, 0) > 0) * 33)"),
}

// Priorities holds the weighted terms of a job's priority, as the scraper last saw them while it waited.
var Priorities = Set{
	priorityTerm("age"), priorityTerm("fair_share"), priorityTerm("partition"), priorityTerm("qos"),
	priorityTerm("total"),
}

// Key holds what tells runs apart and ties them to other views, and what totals leave out of each.
var Key = Set{
	Declare("unknown_gpus", Number, "Its GPUs of unknown RGU value.", "ifNull(@gpus, 0) * isNull(@rgu)"),
	Declare("unknown_billed_gpus", Number, "The GPUs that have no `billed_rgu`.",
		"ifNull(r.gpus, 0) * isNull(r.billed_rgu)"),
	Declare("unbilled_gpus", Number, "The GPUs that have no `billed_gpus`.",
		"ifNull(r.gpus, 0) * isNull(r.billed_gpus)"),
	Declare("member_time", Time, "The instant that decides whose run it is.", "greatest(r.start_time, r.submit_time)"),
	Declare("key_id", ID, "With `cluster`, `submit_time`, `key_task` and `attempt`, the run's key."),
	Declare("key_task", ID, "The task in the key, or -1."),
	// A join on this costs half of what one on five columns does.
	Declare("run_hash", ID, "The key as one number.",
		"cityHash64(cityHash64(r.cluster), r.submit_time, r.key_id, r.key_task, r.attempt)"),
	Declare("raw_job_id", ID, "The scheduler's own id, or 0.", "r.job_id"),
}

// Ledger holds how far a stored report counts, given the cluster's last scrape.
var Ledger = Set{
	Declare("until", Time, "How far the run is known to have run or waited.",
		"greatest(r.proven_until, least(r.reach, @last_scrape))"),
	Declare("current_notes", Number, "The bits of `notes`.",
		"toUInt32(bitOr(r.note_bits, multiIf(r.reach <= r.proven_until, 0,",
		fmt.Sprintf("@last_scrape > r.reach, %d,", schemas.NoteOpenPastLimit),
		fmt.Sprintf("r.reach = %d AND r.start_time != 0 AND @last_scrape - r.start_time > %d, %d, 0)))",
			schemas.LatestTime, schemas.RunawaySeconds, schemas.NoteRunaway)),
	Declare("ended", Flag, "Whether the scheduler reported its end."),
}

// steps are the intermediate values of the other columns and of the measures.
var steps = Set{
	Declare("supervisor", Text, "One of the person's supervisors, with that one's part of the run.",
		"nullIf(supervised_by, '')").from(JoinPeople),
	Declare("attributes", List, "The further columns of the people list, by name.", "m.attributes").from(JoinPeople),
	Declare("parent_account", Text, "The account right above its own, in Slurm's tree as it stood at the run's start.",
		"nullIf(p.parent, '')").from(JoinParents),
	Declare("held_model", Text, "The model of the GPUs that it held.",
		"if(r.gpu_model = '' AND ifNull(r.gpus, 1) > 0, NULL, CAST(r.gpu_model AS String))"),
	Declare("model_share", Share, "The part of the run that goes with one of its GPU models.", "1").
		ofModel("if(model_gpus = 0, 1, model_gpus / arraySum(@part_gpus))"),
	Declare("part_models", List, "Its GPU models, if it held several.", gpuParts("models", "String")),
	Declare("part_gpus", List, "The GPUs of each of those.", gpuParts("gpus", "Float64")),
	Declare("part_rgu", List, "What the GPUs of each are worth.", gpuParts("rgu", "Nullable(Float64)")),

	Declare("ran_from", Number, "Its start within the period, in Unix seconds.",
		"greatest(toInt64(r.start_time), toInt64(@from))").inQueue("greatest(toInt64(@queued_time), toInt64(@from))"),
	Declare("ran_to", Number, "Its end within the period, in Unix seconds.", "least(toInt64(@until), toInt64(@to))").
		inQueue("least(toInt64(if(r.start_time = 0, @until, r.start_time)), toInt64(@to))"),
	// Suspended time is spread evenly, as no record says when it fell. A range waits once for each of its tasks.
	Declare("density", Number, "What each second from `ran_from` to `ran_to` counts for.",
		"if(r.suspended = 0, 1., @elapsed / greatest(toInt64(@until) - toInt64(r.start_time), 1))").
		inQueue("toFloat64(@tasks)"),
	Declare("tasks", Count, "The tasks that the row stands for.", "greatest(r.range_tasks, 1)"),

	Declare("queued_time", Time, "From when it was free to start. A job that was never eligible has not queued.",
		"if(r.start_time != 0, least(greatest(r.eligible_time, r.submit_time), r.start_time),",
		"if(r.eligible_time = 0 AND NOT "+schemas.TraitNoEligibleTime.SQL("r")+", @until,",
		"least(greatest(r.eligible_time, r.submit_time), @until)))"),
	Declare("asked_cpus", Count, "The CPUs that it asked for or, where the record has no request, then held.",
		"coalesce(@requested_cpus, if(r.start_time = 0, nullIf(r.cpus, 0), r.cpus))"),
	Declare("asked_gpus", Number, "The GPUs that it asked for or, where the record has no request, then held.",
		"coalesce(r.requested_gpus, if(r.start_time = 0, nullIf(r.gpus, 0), r.gpus))"),
	Declare("queued_model", Text, "The model that it asked for or, if it asked for any GPU, the one that it got.",
		"multiIf(r.queued_model != '', CAST(r.queued_model AS String), @asked_gpus = 0, '',",
		"r.gpu_parts != '', NULL, nullIf(CAST(r.gpu_model AS String), ''))"),
	Declare("asked_rgu", Number, "What the GPUs of `queued_model` are worth.",
		"multiIf(@asked_gpus = 0, 0, r.queued_model != '', r.queued_rgu,",
		"r.gpu_parts != '', NULL, r.rgu / nullIf(r.gpus, 0) * @asked_gpus)"),

	Declare("size_amount", Count, "The GPUs or else the CPUs.",
		"toUInt32(if(ifNull(r.gpus, 0) > 0, ceil(ifNull(r.gpus, 0)), ifNull(r.cpus, 0)))"),
	Declare("size_step", Number, "1 for one, 2 for two, 3 for three or four, and so on.",
		"toUInt8(if(@size_amount = 0, 0, bitCount(roundToExp2(@size_amount * 2 - 1) - 1) + 1))"),
	Declare("known_backfilled", Flag, "`backfilled`, where the scheduler tells it.",
		"if("+schemas.TraitReportsBackfill.SQL("r")+", r.backfilled, NULL)"),
}

// Noted returns the condition that a run has a reason code.
func Noted(note schemas.Notes) string {
	return fmt.Sprintf("bitTest(r.note_bits, %d)", bits.TrailingZeros32(uint32(note)))
}

// gpuParts reads one array of a schemas.GPUParts. The server parses each distinct text once.
func gpuParts(field, sqlType string) string {
	return fmt.Sprintf("JSONExtract(r.gpu_parts, '%s', 'Array(%s)')", field, sqlType)
}

// unambiguous hides a text that may belong to a neighbouring field of the record.
func unambiguous(text string) string {
	return "if(" + Noted(schemas.NoteTextAmbiguous) + ", NULL, " + text + ")"
}

// stated is NULL for an empty label, unless the record has the trait which says that it would have named one.
func stated(label string, trait schemas.Traits) string {
	return fmt.Sprintf("if(%s = '' AND NOT %s, NULL, CAST(%[1]s AS String))", label, trait.SQL("r"))
}

// reservationByID is the name of the reservation that has a run's schemas.UnnamedReservation and its start, or NULL.
var reservationByID = fmt.Sprintf("nullIf(transform(%s, %[2]s.1, %[2]s.2, ''), '')",
	"concat(r.cluster, r.reservation, '@', toString(toUInt32(r.start_time)))",
	"assumeNotNull((SELECT (groupArray(concat(cluster, '"+schemas.UnnamedReservationPrefix+"', toString(id), '@', "+
		"toString(toUInt32(since)))), groupArray(name)) FROM outage_records WHERE id != 0))")

// excess keeps a difference above 0. A truncated billing can fall just short of the GPUs, which is no discount.
// Adding 0 turns -0 into 0.
func excess(difference string) string { return fmt.Sprintf("(%s) * (%[1]s > 1e-9) + 0", difference) }

// NoteCodes returns the codes that the column `notes` may hold, in the order of their bits.
func NoteCodes() []string {
	codes := make([]string, len(schemas.NoteCodes))
	for i, note := range schemas.NoteCodes {
		codes[i] = note.Code
	}
	return codes
}

func sizeNames(resource string) string {
	return "arrayMap(i -> concat(if(i < 2, '', concat(toString(intExp2(i - 1) + 1), '-')), toString(intExp2(i)), ' " +
		resource + "'), range(33))"
}

// priorityTerm ignores what was seen before the run's submission, which is of an older job with the same id.
func priorityTerm(term string) Column {
	return Declare("priority_"+term, Number, "sprio's weighted `"+term+"` priority.",
		"if(t.at >= r.submit_time, t."+term+", NULL)").from(JoinPriorities)
}
