package clickhouse

import (
	"math"

	"github.com/sluice-hpc/sluice/schemas"
)

// stamped is an event with the message that it came in.
type stamped[E any] struct {
	schemas.Stamp
	event *E
}

func stampColumns[E any](rest ...column[stamped[E]]) []column[stamped[E]] {
	return append(rest,
		of("cluster", func(r *stamped[E]) string { return r.Cluster }),
		of("revision", func(r *stamped[E]) uint32 { return uint32(r.Revision) }))
}

func runColumns() []column[stamped[schemas.Run]] {
	type row = stamped[schemas.Run]
	return stampColumns(
		of("submit_time", func(r *row) int64 { return r.event.Key.Submit }),
		of("key_id", func(r *row) uint64 { return r.event.Key.ID }),
		of("key_task", func(r *row) int64 { return r.event.Key.Task }),
		of("attempt", func(r *row) uint32 { return r.event.Key.Attempt }),
		versionColumn(),

		of("job_id", func(r *row) uint64 { return r.event.Job.JobId }),
		of("array_id", func(r *row) uint64 { return r.event.Job.ArrayId }),
		of("task", func(r *row) int64 {
			if r.event.Job.Task == nil {
				return schemas.NoTask
			}
			return int64(*r.event.Job.Task)
		}),
		of("range_tasks", func(r *row) uint32 {
			if r.event.Job.FirstTask == nil {
				return 0
			}
			return max(r.event.Job.TaskCount, 1)
		}),
		of("het_id", func(r *row) uint64 { return r.event.Job.HetId }),
		of("resubmit_of", func(r *row) uint64 { return r.event.Job.ResubmitOf }),
		of("format", func(r *row) uint8 { return uint8(r.event.Job.Format) }),
		of("name", func(r *row) string { return r.event.Job.Name }),
		of("user", func(r *row) string { return r.event.Job.User }),
		of("group", func(r *row) string { return r.event.Job.Group }),
		of("account", func(r *row) string { return r.event.Job.Account }),
		of("partition", func(r *row) string { return r.event.Job.Partition }),
		of("qos", func(r *row) string { return r.event.Job.Qos }),
		of("state", func(r *row) string { return r.event.Job.State }),
		of("reason", func(r *row) string { return r.event.Job.Reason }),
		of("exit_code", func(r *row) *int32 { return r.event.Job.ExitCode }),
		of("signal", func(r *row) uint32 { return r.event.Job.Signal }),
		of("backfilled", func(r *row) bool { return r.event.Job.Backfilled }),
		of("priority", func(r *row) uint32 { return r.event.Job.Priority }),
		of("comment", func(r *row) string { return r.event.Job.Comment }),
		of("work_dir", func(r *row) string { return r.event.Job.WorkDir }),
		of("command", func(r *row) string { return r.event.Job.Command }),

		of("eligible_time", func(r *row) int64 { return r.event.Job.Eligible }),
		of("start_time", func(r *row) int64 { return r.event.Start }),
		of("ended", func(r *row) bool { return r.event.Job.End != 0 }),
		of("proven_until", func(r *row) int64 { return r.event.Until }),
		of("reach", func(r *row) int64 { return r.event.Reach }),
		of("suspended", func(r *row) uint32 { return uint32(r.event.Job.Suspended) }),
		of("time_limit", func(r *row) uint32 { return uint32(r.event.Job.TimeLimit) }),
		of("start_shift", func(r *row) int64 { return r.event.Job.Start - r.event.Start }),
		of("elapsed_shift", func(r *row) int64 { return r.event.Job.Elapsed - r.event.Elapsed() }),
		of("cpu_seconds", func(r *row) *float64 { return r.event.Job.CpuSeconds }),

		of("nodes", func(r *row) string { return r.event.Job.Nodes }),
		of("allocated", func(r *row) string { return r.event.Job.Allocated }),
		of("requested", func(r *row) string { return r.event.Job.Requested }),
		of("resource_ids", func(r *row) string { return r.event.Job.ResourceIds }),
		of("stated_model", func(r *row) string { return r.event.Job.GpuModel }),
		of("gpus_unlisted", func(r *row) bool { return r.event.Job.GpusUnlisted }),

		of("node_count", func(r *row) *uint32 { return r.event.NodeCount }),
		of("cpus", func(r *row) *uint32 { return r.event.CPUs }),
		of("mem_mib", func(r *row) *uint64 { return r.event.MemMiB }),
		of("billing", func(r *row) *uint64 { return r.event.Billing }),
		of("requested_gpus", func(r *row) *uint32 { return r.event.RequestedGPUs }),
		of("gpus", func(r *row) *uint32 { return r.event.GPUs }),
		of("gpu_type", func(r *row) string { return r.event.GPUType }),
		of("gpu_model", func(r *row) string { return r.event.GPUModel }),
		of("rgu", func(r *row) *float64 { return r.event.RGU }),
		of("billed_gpus", func(r *row) *float64 { return r.event.BilledGPUs }),
		of("billed_rgu", func(r *row) *float64 { return r.event.BilledRGU }),
		of("billing_gap", func(r *row) int64 {
			if r.event.ExpectedBilling == nil {
				return 0
			}
			return int64(*r.event.ExpectedBilling - *r.event.Billing)
		}),
		of("billing_fraction", func(r *row) float32 { return r.event.BillingFraction }),
		of("billed_by", func(r *row) string { return r.event.BilledBy }),
		of("scaling", func(r *row) float64 { return r.event.Scaling }),
		of("note_bits", func(r *row) uint32 { return uint32(r.event.Notes) }),
	)
}

func rejectColumns() []column[stamped[schemas.Reject]] {
	type row = stamped[schemas.Reject]
	return stampColumns(
		of("source", func(r *row) string { return r.event.Source }),
		of("line", func(r *row) uint64 { return r.event.Line }),
		of("reason", func(r *row) string { return r.event.Reason }),
		of("record", func(r *row) string { return string(r.event.Record) }),
		of("received", func(r *row) int64 { return r.Received }),
	)
}

func scrapeColumns() []column[stamped[schemas.Scrape]] {
	type row = stamped[schemas.Scrape]
	return stampColumns(
		of("succeeded", func(r *row) bool { return r.event.Error == "" }),
		of("at_ms", func(r *row) uint64 { return uint64(r.event.AtMs) }),
		of("error", func(r *row) string { return r.event.Error }),
		of("accounts", func(r *row) []string { return r.event.Accounts }),
		of("interval_seconds", func(r *row) uint32 { return r.event.IntervalSeconds }),
		of("backfill_left", func(r *row) int64 { return r.event.BackfillLeft }),
	)
}

func priorityColumns() []column[stamped[schemas.Priority]] {
	type row = stamped[schemas.Priority]
	return stampColumns(
		of("at", func(r *row) int64 { return r.event.At }),
		of("job_id", func(r *row) uint64 { return r.event.JobId }),
		of("age", func(r *row) float64 { return r.event.Age }),
		of("fair_share", func(r *row) float64 { return r.event.FairShare }),
		of("partition", func(r *row) float64 { return r.event.Partition }),
		of("qos", func(r *row) float64 { return r.event.Qos }),
		of("total", func(r *row) float64 { return r.event.Total }),
	)
}

func measurementColumns() []column[stamped[schemas.Measurement]] {
	type row = stamped[schemas.Measurement]
	columns := stampColumns(
		of("submit_time", func(r *row) int64 { return r.event.Submit }),
		of("key_id", func(r *row) uint64 { return r.event.KeyId }),
		of("key_task", func(r *row) int64 { return r.event.KeyTask }),
		of("attempt", func(r *row) uint32 { return r.event.Attempt }),
		of("fetched_ms", func(r *row) uint64 { return uint64(r.event.FetchedMs) }),
	)
	for name, get := range map[string]func(*schemas.Measurement) *schemas.Statistic{
		"gpu_utilization": (*schemas.Measurement).GetGpuUtilization,
		"sm_occupancy":    (*schemas.Measurement).GetSmOccupancy,
		"gpu_memory":      (*schemas.Measurement).GetGpuMemory,
		"gpu_power":       (*schemas.Measurement).GetGpuPower,
		"cpu_utilization": (*schemas.Measurement).GetCpuUtilization,
		"memory_bytes":    (*schemas.Measurement).GetMemoryBytes,
	} {
		figure := func(name string, pick func(*schemas.Statistic) float64) column[row] {
			return of(name, func(r *row) *float64 {
				// One NaN would turn a whole sum into NaN.
				if statistic := get(r.event); statistic != nil && math.Abs(pick(statistic)) <= math.MaxFloat64 {
					return new(pick(statistic))
				}
				return nil
			})
		}
		columns = append(columns, figure(name, (*schemas.Statistic).GetMean), figure("peak_"+name, (*schemas.Statistic).GetPeak))
	}
	return columns
}
