package clickhouse

import (
	"math"
	"strconv"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/sluice-hpc/sluice/schemas"
)

// endEvent ends a row with the columns that every event's table has.
func (in *insert) endEvent(from *schemas.Provenance) {
	in.label.put("cluster", from.Cluster)
	in.u32.put("revision", uint32(from.Revision))
	in.endRow()
}

func (in *insert) putRun(from *schemas.Provenance, run *schemas.Run) {
	job := run.Job
	task, rangeTasks, billingGap := int64(schemas.NoTask), uint32(0), int64(0)
	if job.Task != nil {
		task = int64(*job.Task)
	}
	if job.FirstTask != nil {
		rangeTasks = max(job.TaskCount, 1)
	}
	if run.ExpectedBilling != nil {
		billingGap = int64(*run.ExpectedBilling - *run.Billing)
	}
	in.putKey(run.Key)
	in.u128.put("version", proto.UInt128{High: run.Version.High, Low: run.Version.Low})

	in.u64.put("job_id", job.JobId)
	in.u64.put("array_id", job.ArrayId)
	in.i64.put("task", task)
	in.u32.put("range_tasks", rangeTasks)
	in.u64.put("het_id", job.HetId)
	in.u64.put("resubmit_of", job.ResubmitOf)
	in.u8.put("format", uint8(job.Format))
	in.text.put("name", job.Name)
	in.label.put("user", job.User)
	in.label.put("group", job.Group)
	in.label.put("account", job.Account)
	in.label.put("partition", job.Partition)
	in.label.put("qos", job.Qos)
	in.label.put("wckey", job.Wckey)
	in.label.put("reservation", job.Reservation)
	in.label.put("state", job.State)
	in.label.put("reason", job.Reason)
	in.nullI32.put("exit_code", job.ExitCode)
	in.u32.put("signal", job.Signal)
	in.flag.put("backfilled", job.Backfilled)
	in.u32.put("priority", job.Priority)
	in.text.put("comment", job.Comment)
	in.text.put("work_dir", job.WorkDir)
	in.text.put("command", job.Command)

	in.u32.put("eligible_time", uint32(job.Eligible))
	in.u32.put("start_time", uint32(run.Start))
	in.flag.put("ended", job.End != 0)
	in.u32.put("proven_until", uint32(run.Until))
	in.u32.put("reach", uint32(run.Reach))
	in.u32.put("suspended", uint32(job.Suspended))
	in.u32.put("time_limit", uint32(job.TimeLimit))
	in.i64.put("start_shift", job.Start-run.Start)
	in.i64.put("elapsed_shift", job.Elapsed-run.Elapsed())
	in.nullF64.put("cpu_seconds", job.CpuSeconds)
	in.putConsumption(job.Consumption)

	in.text.put("nodes", job.Nodes)
	in.label.put("allocated", job.Allocated)
	in.label.put("requested", job.Requested)
	in.text.put("resource_ids", job.ResourceIds)
	in.label.put("stated_model", job.GpuModel)
	in.flag.put("gpus_unlisted", job.GpusUnlisted)

	in.nullU32.put("node_count", run.NodeCount)
	in.nullU32.put("cpus", run.CPUs)
	in.nullU64.put("mem_mib", run.MemMiB)
	in.nullU64.put("billing", run.Billing)
	in.nullU32.put("requested_gpus", run.RequestedGPUs)
	in.nullF64.put("gpus", run.GPUs)
	in.label.put("gpu_type", run.GPUType)
	in.label.put("gpu_model", run.GPUModel)
	in.nullF64.put("rgu", run.RGU)
	in.nullF64.put("billed_gpus", run.BilledGPUs)
	in.nullF64.put("billed_rgu", run.BilledRGU)
	in.nullF64.put("hourly_cost", run.HourlyCost)
	in.i64.put("billing_gap", billingGap)
	in.f32.put("billing_fraction", run.BillingFraction)
	in.label.put("billed_by", run.BilledBy)
	in.f64.put("scaling", run.Scaling)
	in.u32.put("note_bits", uint32(run.Notes))
	in.label.put("queued_model", run.QueuedModel)
	in.nullF64.put("queued_rgu", run.QueuedRGU)
	in.label.put("gpu_parts", run.GPUParts)
	in.f64.put("gpu_watts", run.GPUWatts)
	in.f64.put("cpu_watts", run.CPUWatts)
	in.flag.put("own_meter", run.OwnMeter)
	in.f64.put("co2e_per_kwh", run.CO2ePerKWh)

	in.u32.put("sequence", uint32(from.Sequence))
	in.u32.put("change", uint32(from.Change))
	in.u32.put("report_hash", uint32(run.Hash))
	in.label.put("merged_changes", numberList(run.MergedChanges))
	in.u32.put("edition", schemas.Edition)
	in.u32.put("traits", uint32(job.Traits()))
	in.flag.put("vanished", job.Vanished)
	in.u32.put("repeated_seconds", job.RepeatedSeconds)
	in.u8.put("start_edge", uint8(job.StartEdge))
	in.u8.put("end_edge", uint8(job.EndEdge))
	in.endEvent(from)
}

// numberList spells numbers with commas between.
func numberList(numbers []uint64) string {
	var text []byte
	for i, number := range numbers {
		if i > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendUint(text, number, 10)
	}
	return string(text)
}

func (in *insert) putKey(key schemas.RunKey) {
	in.u32.put("submit_time", uint32(key.Submit))
	in.u64.put("key_id", key.ID)
	in.i64.put("key_task", key.Task)
	in.u32.put("attempt", key.Attempt)
}

func (in *insert) putIndexEntry(from *schemas.Provenance, key schemas.RunKey, entry schemas.IndexEntry) {
	in.putKey(key)
	in.u32.put("sequence", uint32(entry.Sequence))
	in.u32.put("shape", entry.Shape)
	in.u32.put("change", uint32(entry.Change))
	in.u8.put("irregular", uint8(entry.Irregular))
	in.endEvent(from)
}

func (in *insert) putReject(from *schemas.Provenance, reject *schemas.Reject) {
	in.text.put("source", reject.Source)
	in.u64.put("line", reject.Line)
	in.text.put("reason", reject.Reason)
	in.text.put("record", string(reject.Record))
	in.i64.put("received", from.Received)
	in.u32.put("change", uint32(from.Change))
	in.u32.put("sequence", uint32(from.Sequence))
	in.u64.put("key_id", reject.KeyId)
	in.i64.put("key_task", reject.KeyTask)
	in.u64.put("neighbor_id", reject.NeighborId)
	in.endEvent(from)
}

func (in *insert) putScrape(from *schemas.Provenance, scrape *schemas.Scrape) {
	in.flag.put("succeeded", scrape.Error == "")
	in.u64.put("at_ms", uint64(scrape.AtMs))
	in.text.put("error", scrape.Error)
	in.texts.put("accounts", scrape.Accounts)
	in.u32.put("interval_seconds", scrape.IntervalSeconds)
	in.i64.put("backfill_left", scrape.BackfillLeft)
	in.i64.put("covered_from", scrape.CoveredFrom)
	in.u32.put("uncovered_seconds", scrape.UncoveredSeconds)
	in.u64.put("sequence", from.Sequence)
	in.endEvent(from)
}

func (in *insert) putFileSpan(from *schemas.Provenance, since, until int64) {
	in.u64.put("sequence", from.Sequence)
	in.u32.put("change", uint32(from.Change))
	in.i64.put("since", since)
	in.i64.put("until", until)
	in.endEvent(from)
}

func (in *insert) putPriority(from *schemas.Provenance, priority *schemas.Priority) {
	in.i64.put("at", priority.At)
	in.u64.put("job_id", priority.JobId)
	in.f64.put("age", priority.Age)
	in.f64.put("fair_share", priority.FairShare)
	in.f64.put("partition", priority.Partition)
	in.f64.put("qos", priority.Qos)
	in.f64.put("total", priority.Total)
	in.endEvent(from)
}

func (in *insert) putMeasurement(from *schemas.Provenance, m *schemas.Measurement) {
	in.putKey(m.Key())
	in.u64.put("fetched_ms", uint64(m.FetchedMs))
	in.u32.put("seen_until", uint32(m.SeenUntil))
	in.putStatistic("gpu_utilization", m.GpuUtilization)
	in.putStatistic("sm_occupancy", m.SmOccupancy)
	in.putStatistic("gpu_memory", m.GpuMemory)
	in.putStatistic("gpu_power", m.GpuPower)
	in.putStatistic("cpu_utilization", m.CpuUtilization)
	in.putStatistic("memory_bytes", m.MemoryBytes)
	in.endEvent(from)
}

func (in *insert) putStatistic(name string, statistic *schemas.Statistic) {
	var mean, peak *float64
	// One NaN would turn a whole sum into NaN.
	if statistic != nil && math.Abs(statistic.Mean) <= math.MaxFloat64 && math.Abs(statistic.Peak) <= math.MaxFloat64 {
		mean, peak = &statistic.Mean, &statistic.Peak
	}
	in.nullF64.put(name, mean)
	in.nullF64.put("peak_"+name, peak)
}
