package gridengine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

// The tasks of a tightly integrated parallel job have records of their own,
// with the job's slots and their own CPU time. They are not runs, so their CPU
// time is added to the job's record, which comes after them or shortly before.

const (
	// heldRuns is how many parallel jobs are held back for late tasks.
	heldRuns = 256
	// maxOpenRuns is above the number of parallel jobs that run at one time.
	maxOpenRuns = 1 << 16
)

// runs makes one report of each run out of entries.
type runs struct {
	converter
	out *input.Emitter
	// open has the tasks of jobs whose own record has not come; ended has the
	// latest jobs whose record has, and queue their order.
	open, ended map[schemas.RunKey]*parallelRun
	queue       []*parallelRun
}

type parallelRun struct {
	key schemas.RunKey
	// job is nil until the job's own record has come.
	job  *schemas.Job
	line int
	// tasks tells a task that joined dumps repeat from a new one.
	tasks   map[taskKey]bool
	taskCPU float64
}

// before reports whether the tasks are too old for a job submitted at that time,
// which has then taken over their job's id.
func (p *parallelRun) before(submit int64) bool {
	for task := range p.tasks {
		if task.start == 0 || task.start >= submit {
			return false
		}
	}
	return len(p.tasks) > 0
}

type taskKey struct {
	name  string
	start int64
}

func newRuns(opts input.Options, out schemas.Receiver) *runs {
	return &runs{
		out:  input.NewEmitter(opts, out),
		open: map[schemas.RunKey]*parallelRun{}, ended: map[schemas.RunKey]*parallelRun{},
	}
}

// add takes the next entry, or rejects its record if reading it gave a fault.
func (r *runs) add(e *entry, record input.Record, fault error) error {
	if fault != nil {
		return r.out.Reject(record, fault)
	}
	job := &r.job.Job
	if fault = r.convert(e); fault == nil && job.Submit == 0 && e.failed != 0 && e.cpu == 0 {
		// Of a run that it took back, Grid Engine records neither times nor usage.
		return nil
	}
	isTask := orEmpty(e.peTask) != ""
	if fault = cmp.Or(fault, job.Validate()); fault != nil || !isTask && orEmpty(e.environment) == "" {
		return r.out.Emit(job, record, fault)
	}
	key := job.Key()
	// A task's record has the time at which the task was submitted.
	key.Submit, key.Attempt = 0, 0
	if isTask {
		return r.addTask(key, taskKey{strings.Clone(e.peTask), job.Start}, record)
	}
	if held := r.ended[key]; held != nil && held.job.Key() == job.Key() && held.job.Start == job.Start {
		return nil // the same record again
	}
	run := &parallelRun{key: key}
	if open := r.open[key]; open != nil && job.Start != 0 {
		delete(r.open, key)
		if !open.before(job.Submit) {
			run = open
		} else if err := r.rejectTasks(open); err != nil {
			return err
		}
	}
	run.job, run.line = job.Clone(), record.Line
	r.ended[key], r.queue = run, append(r.queue, run)
	return r.release(heldRuns)
}

func (r *runs) addTask(key schemas.RunKey, task taskKey, record input.Record) error {
	job, run := &r.job.Job, r.ended[key]
	if run == nil || job.Start > run.job.End || job.Start != 0 && job.Start < run.job.Submit {
		run = r.open[key]
	}
	if run == nil {
		run = &parallelRun{key: key, line: record.Line}
		r.open[key] = run
	}
	if run.tasks == nil {
		run.tasks = map[taskKey]bool{}
	}
	if !run.tasks[task] {
		run.tasks[task] = true
		run.taskCPU += job.GetCpuSeconds()
	}
	if len(r.open) > maxOpenRuns {
		return r.releaseOpen()
	}
	return nil
}

func (r *runs) emit(run *parallelRun) error {
	if run.taskCPU > 0 {
		run.job.CpuSeconds = new(run.job.GetCpuSeconds() + run.taskCPU)
	}
	return r.out.Emit(run.job, input.Record{Line: run.line}, nil)
}

// release emits all but the latest few of the ended runs.
func (r *runs) release(latest int) error {
	for len(r.queue) > latest {
		run := r.queue[0]
		if r.queue = r.queue[1:]; r.ended[run.key] == run {
			delete(r.ended, run.key)
		}
		if err := r.emit(run); err != nil {
			return err
		}
	}
	return nil
}

func (r *runs) releaseOpen() error {
	defer clear(r.open)
	for _, run := range slices.SortedFunc(maps.Values(r.open), func(a, b *parallelRun) int { return a.line - b.line }) {
		if err := r.rejectTasks(run); err != nil {
			return err
		}
	}
	return nil
}

// rejectTasks reports tasks whose job has no record. They cannot stand in for
// it, as they lack its submit time.
func (r *runs) rejectTasks(run *parallelRun) error {
	return r.out.Reject(input.Record{Line: run.line}, fmt.Errorf(
		"tasks of parallel job %d used %.0f s of CPU time, but the job's own record is not in this file: "+
			"it is still running, or rotated files must be joined with cat", run.key.ID, run.taskCPU))
}

// finish ends the input. err is what stopped its reader, if anything.
func (r *runs) finish(in *input.Scanner, err, ifEmpty error) error {
	if err == nil {
		err = r.release(0)
	}
	if err == nil {
		err = r.releaseOpen()
	}
	return r.out.Finish(in, err, ifEmpty)
}

var errNoRecords = errors.New("no job records")
