package input

import "github.com/sluice-hpc/sluice/schemas"

// Draft is a job that a reader fills again for each record, with room for its
// optional fields so that setting them allocates nothing.
type Draft struct {
	schemas.Job
	task, firstTask uint32
	exitCode        int32
	cpuSeconds      float64
	consumption     schemas.Consumption
}

// Format is a kind of job record, as events and the ledger know it.
type Format struct {
	// Number is stored with each run, so it is never changed or used again.
	Number schemas.Format
	Traits schemas.Traits
}

// Begin empties the draft for a record of that format.
func (d *Draft) Begin(format Format) {
	d.Job = schemas.Job{Format: format.Number}
	d.SetTraits(format.Traits)
}

// AddTrait marks what this record lacks, beside the traits of its format.
func (d *Draft) AddTrait(trait schemas.Traits) { d.SetTraits(d.Traits() | trait) }

// SetTask makes the run a task of an array.
func (d *Draft) SetTask(array uint64, task uint32) { d.ArrayId, d.task, d.Task = array, task, &d.task }

// SetRange marks the record as one of several tasks, the highest being Task.
func (d *Draft) SetRange(first, count uint32) {
	d.firstTask, d.FirstTask, d.TaskCount = first, &d.firstTask, count
}

// SetExit records how the run ended.
func (d *Draft) SetExit(code int32, signal uint32) {
	d.exitCode, d.ExitCode, d.Signal = code, &d.exitCode, signal
}

// SetCPUSeconds records measured processor time.
func (d *Draft) SetCPUSeconds(seconds float64) { d.cpuSeconds, d.CpuSeconds = seconds, &d.cpuSeconds }

// Consumed returns what the run used, for the reader to add to. Call it only for an ended run, with a figure to set.
func (d *Draft) Consumed() *schemas.Consumption {
	if d.Consumption == nil {
		d.consumption = schemas.Consumption{}
		d.Consumption = &d.consumption
	}
	return d.Consumption
}
