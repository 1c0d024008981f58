package convert

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-hpc/sluice/schemas"
)

// A dump has what a run used only if it was made with the run's steps or its AdminComment. One without them contradicts
// nothing, so the parts that a run's reports state are put together.

// statedUse returns a bit for each part of what an ended run used that its record states.
func statedUse(job *schemas.Job) (parts uint32) {
	c := job.Consumption
	if job.End == 0 || c == nil && job.CpuSeconds == nil {
		return 0
	}
	for _, stated := range [...]bool{
		job.CpuSeconds != nil, c.GetMemoryBytes() > 0, c.GetGpuMemoryBytes() > 0, c != nil && c.GpuPeaks != nil,
		c.GetEnergyJoules() > 0, c.GetJobstats() != nil,
	} {
		parts = parts<<1 | uint32(countTrue(stated))
	}
	return parts
}

// ChangesUse reports whether a later report of an ended run says more of what it used, or something else.
func ChangesUse(before, after *schemas.Job) bool {
	return statedUse(after) != 0 &&
		(before.GetCpuSeconds() != after.GetCpuSeconds() || !proto.Equal(before.Consumption, after.Consumption))
}

// withUse fills in each part that a record lacks from the latest report that has it, and that agrees on the run's end.
func withUse(job *schemas.Job, reports []schemas.Report) *schemas.Job {
	for _, report := range slices.Backward(reports) {
		other := report.Job
		if other.End != job.End || statedUse(other)&^statedUse(job) == 0 {
			continue
		}
		job = job.Clone()
		job.CpuSeconds = cmp.Or(job.CpuSeconds, other.CpuSeconds)
		if own, more := job.Consumption, other.Consumption; own == nil {
			job.Consumption = more
		} else if more != nil {
			own.MemoryBytes = cmp.Or(own.MemoryBytes, more.MemoryBytes)
			own.GpuMemoryBytes = cmp.Or(own.GpuMemoryBytes, more.GpuMemoryBytes)
			own.EnergyJoules = cmp.Or(own.EnergyJoules, more.EnergyJoules)
			own.GpuPeaks, own.Jobstats = cmp.Or(own.GpuPeaks, more.GpuPeaks), cmp.Or(own.Jobstats, more.Jobstats)
		}
	}
	return job
}
