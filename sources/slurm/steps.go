package slurm

import (
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

// Slurm records what a run used step by step. This file adds the steps up as seff does, whatever format they came in.

const (
	tresEnergy         = "energy"
	tresGPUUtilization = "gres/gpuutil"
)

// stepTotals is what the steps of one run have used so far.
type stepTotals struct {
	cpuSeconds float64
	// memory and gpuMemory are the bytes of the largest step. Steps that ran side by side are not added.
	memory, gpuMemory float64
	// gpuPercent is added over all steps, since it must not fall short of what those side by side reached together.
	gpuPercent  float64
	hasGPUPeaks bool
	// These say that some step's figure was there but could not be told.
	memoryUnread, gpuPeaksUnread bool
	// partial says that some step has not ended, or could not be read, so that every total may be too low.
	partial bool
	// silentUntil is the last end among the steps that report nothing.
	silentUntil int64
}

// externStep holds a job's place on its nodes, and often uses nothing at all.
const externStep = "extern"

// addSilent takes the end of a step that reports no use at all.
func (t *stepTotals) addSilent(name string, end int64) {
	if name != externStep {
		t.silentUntil = max(t.silentUntil, end)
	}
}

// isPartial also recognises a step that is still being killed, or that was lost with its node: slurmdbd gives it the
// end and the state of its run.
func (t *stepTotals) isPartial(runEnd int64) bool { return t.partial || t.silentUntil >= runEnd }

// addState takes the state of a step.
func (t *stepTotals) addState(text string) {
	state, _ := parseState(text)
	t.partial = t.partial || slices.Contains(states[endedStates:], state)
}

// addUsage takes one entry of a step's TRESUsageInTot: the sum of its tasks' peaks, in bytes or percent.
func (t *stepTotals) addUsage(name string, amount float64) {
	if !isReading(amount) {
		return
	}
	switch name {
	case schemas.TRESMem:
		t.memory = max(t.memory, amount)
	case tresGPUMemory:
		t.gpuMemory = max(t.gpuMemory, amount)
	case tresGPUUtilization:
		t.gpuPercent, t.hasGPUPeaks = t.gpuPercent+amount, true
	}
}

// isReading is false for Slurm's ways to say that there is none.
func isReading(amount float64) bool {
	return amount >= 0 && amount < 1<<62 && amount != noValue && amount != noValue+1
}

// applyTo gives the totals to an ended run.
func (t *stepTotals) applyTo(job *input.Draft) {
	if t.isPartial(job.End) {
		job.CpuSeconds = nil // sacct has added only the steps that ended
		return
	}
	if job.CpuSeconds == nil && t.cpuSeconds > 0 { // old JSON leaves the run's own total at 0
		job.SetCPUSeconds(t.cpuSeconds)
	}
	if t.memory >= 1 && !t.memoryUnread {
		job.Consumed().MemoryBytes = uint64(t.memory)
	}
	if !hasGPU(job.Allocated) || t.gpuPeaksUnread {
		return
	}
	if t.gpuMemory >= 1 {
		job.Consumed().GpuMemoryBytes = uint64(t.gpuMemory)
	}
	if t.hasGPUPeaks {
		job.Consumed().GpuPeaks = new(float32(t.gpuPercent / 100))
	}
}

// hasRun reports whether a job has run and ended. Until then, what it used is no total.
func hasRun(job *input.Draft) bool { return job.Start != 0 && job.End != 0 }

// setEnergy takes a reading in joules. Slurm gives 0 where it has no meter.
func setEnergy(job *input.Draft, joules float64) {
	if joules >= 1 && isReading(joules) {
		job.Consumed().EnergyJoules = uint64(joules)
	}
}

func (r *jobstatsReader) readInto(job *input.Draft, adminComment string) {
	if shares := r.read(adminComment); shares != nil {
		job.Consumed().Jobstats = shares
	}
}

// eachAmount visits the entries of a list of TRES that are numbers. A unit counts in plain powers of 1024.
func eachAmount(list string, visit func(name string, amount float64)) {
	for item := range strings.SplitSeq(list, ",") {
		name, text, _ := strings.Cut(item, "=")
		if strings.Contains(text, ":") {
			continue // processor time
		}
		if amount, err := parseAmount(text, false); err == nil {
			visit(name, amount)
		}
	}
}
