package clickhouse

import (
	"cmp"
	"math"

	"github.com/sluice-hpc/sluice/schemas"
)

// unknownReading stands for no value in the columns of a schemas.Consumption that may hold a true 0.
const unknownReading = -1

var (
	noConsumption = new(schemas.Consumption)
	noJobstats    = new(schemas.Jobstats)
)

func (in *insert) putConsumption(c *schemas.Consumption) {
	c = cmp.Or(c, noConsumption)
	jobstats := cmp.Or(c.Jobstats, noJobstats)
	in.u64.put("used_memory_bytes", c.MemoryBytes)
	in.u64.put("used_gpu_memory_bytes", c.GpuMemoryBytes)
	in.u64.put("energy_joules", c.EnergyJoules)
	in.f32.put("gpu_peaks", reading(c.GpuPeaks, math.MaxFloat32))
	in.f32.put("jobstats_cpu", reading(jobstats.Cpu, 1))
	in.f32.put("jobstats_gpu", reading(jobstats.Gpu, 1))
	in.f32.put("jobstats_memory", reading(jobstats.Memory, 1))
	in.f32.put("jobstats_gpu_memory", reading(jobstats.GpuMemory, 1))
}

// reading keeps out NaN too, of which one would spoil a whole sum.
func reading(value *float32, most float32) float32 {
	if value != nil && *value >= 0 && *value <= most {
		return *value
	}
	return unknownReading
}

// storedConsumption is the columns that putConsumption fills, as two arrays.
type storedConsumption struct {
	counts   []uint64
	readings []float32
}

const (
	consumptionCounts   = "[used_memory_bytes, used_gpu_memory_bytes, energy_joules]"
	consumptionReadings = "[gpu_peaks, jobstats_cpu, jobstats_gpu, jobstats_memory, jobstats_gpu_memory]"
)

// message returns nil if nothing is known.
func (s *storedConsumption) message() *schemas.Consumption {
	known := func(i int) *float32 {
		if s.readings[i] == unknownReading {
			return nil
		}
		return new(s.readings[i])
	}
	c := &schemas.Consumption{
		MemoryBytes: s.counts[0], GpuMemoryBytes: s.counts[1], EnergyJoules: s.counts[2], GpuPeaks: known(0),
		Jobstats: &schemas.Jobstats{Cpu: known(1), Gpu: known(2), Memory: known(3), GpuMemory: known(4)},
	}
	if c.Jobstats.SizeVT() == 0 {
		c.Jobstats = nil
	}
	if c.SizeVT() == 0 {
		return nil
	}
	return c
}
