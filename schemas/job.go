package schemas

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

// Receiver takes what a source reads. It keeps neither its argument nor any
// string in it, so a source may reuse both. An error stops the source.
type Receiver interface {
	Job(*Job) error
	Reject(*Reject) error
}

// States that the accounting rules tell apart.
const (
	StatePending = "PENDING"
	StateRunning = "RUNNING"
)

// NoTask is the task of a run that is not a task of an array.
const NoTask = -1

// RunKey identifies a run within its cluster, whatever format reported it.
type RunKey struct {
	Submit  int64
	ID      uint64
	Task    int64
	Attempt uint32
}

// Key returns the run that the job reports on.
func (j *Job) Key() RunKey {
	key := RunKey{Submit: j.Submit, ID: j.JobId, Task: NoTask, Attempt: j.Attempt}
	switch {
	case j.Traits().Has(TraitTasksAreJobs):
		// Not every dump of such a scheduler shows arrays.
	case j.HetId != 0:
		// Slurm numbers components in a row, so this is the id that formats
		// without the offset (SARC's) give.
		key.ID = j.HetId + uint64(j.HetOffset)
	case j.Task != nil && (j.ArrayId != 0 || j.Traits().Has(TraitIDsFromZero)):
		key.ID, key.Task = j.ArrayId, int64(*j.Task)
	}
	return key
}

// Key returns the run that was measured.
func (m *Measurement) Key() RunKey {
	return RunKey{Submit: m.Submit, ID: m.KeyId, Task: m.KeyTask, Attempt: m.Attempt}
}

// Times in the ledger are below LatestTime. No scheduler's history starts before
// EarliestTime, so a time below it, beside later ones, is a field that was never set.
const (
	EarliestTime = 631152000  // 1990-01-01
	LatestTime   = 4102444800 // 2100-01-01
)

// MaxClockChange is the longest time, in seconds, by which any zone has set its clocks back.
const MaxClockChange = 3 * 3600

// Validate reports a job that the ledger cannot hold or that contradicts
// itself. Sources reject such a record, and so does the worker.
func (j *Job) Validate() error {
	if j.Key().ID == 0 && !j.Traits().Has(TraitIDsFromZero) {
		return errors.New("no job id")
	}
	if j.Submit == 0 {
		return errors.New("no submit time")
	}
	if err := checkTimes(j.Submit, j.Eligible, j.Start, j.End, j.ScrapedMs/1000); err != nil {
		return err
	}
	for _, seconds := range [...]int64{j.Elapsed, j.Suspended, j.TimeLimit} {
		if seconds < 0 || seconds > math.MaxInt32 {
			return fmt.Errorf("a duration of %d s is out of range", seconds)
		}
	}
	if j.Start != 0 && j.End == 0 && j.Start+j.Elapsed+j.Suspended >= LatestTime {
		return fmt.Errorf("an elapsed time of %d s reaches past 2100", j.Elapsed)
	}
	if j.RepeatedSeconds > MaxClockChange {
		return fmt.Errorf("no change of the clocks repeats %d s", j.RepeatedSeconds)
	}
	if j.State == "" {
		return errors.New("no state")
	}
	return nil
}

// Validate reports a part of a batch, other than a job, that the ledger cannot hold.
func (b *Batch) Validate() error {
	times := []int64{b.Scrape.GetAtMs() / 1000}
	for _, measurement := range b.Measurements {
		times = append(times, measurement.Submit, measurement.SeenUntil)
	}
	for _, priority := range b.Priorities {
		times = append(times, priority.At)
	}
	for _, outage := range b.Outages {
		if err := outage.Validate(); err != nil {
			return fmt.Errorf("outage of %.64q: %w", outage.Name, err)
		}
	}
	return checkTimes(times...)
}

func checkTimes(times ...int64) error {
	latest := slices.Max(times)
	for _, t := range times {
		if t < 0 || t >= LatestTime || t != 0 && t < EarliestTime && latest >= EarliestTime {
			return fmt.Errorf("time %s is not between 1990 and 2100", time.Unix(t, 0).UTC().Format(time.RFC3339))
		}
	}
	return nil
}

// Clone returns a copy that shares no memory with the job, which a source may then reuse.
func (j *Job) Clone() *Job {
	encoded, _ := j.MarshalVT() // a job has no field that can fail to encode
	clone := new(Job)
	_ = clone.UnmarshalVTUnsafe(encoded)
	return clone
}

// HasUnknownFields reports whether decoding met a field that this build does not know.
func (j *Job) HasUnknownFields() bool {
	c := j.Consumption
	return len(j.unknownFields) > 0 ||
		c != nil && (len(c.unknownFields) > 0 || c.Jobstats != nil && len(c.Jobstats.unknownFields) > 0)
}
