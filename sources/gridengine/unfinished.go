package gridengine

import (
	"cmp"
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
)

// unfinished holds the parallel jobs whose records may go on in a later chunk of the log: those of which only tasks
// have ended, and those that ended lately. It is saved with the cursor.
type unfinished []savedRun

type savedRun struct {
	Key schemas.RunKey
	// Job is the encoded job without its tasks' CPU time, once its record has come.
	Job []byte
	// Latest is when the job ended, or else when its latest task started.
	Latest  int64
	TaskCPU float64
	Tasks   []savedTask
}

type savedTask struct {
	Name  string
	Start int64
}

const (
	// lateTasks is how many seconds after its job's record a task's is expected.
	lateTasks = 3600
	// longestJob is how many seconds after a task's record its job's is.
	longestJob = 366 * 24 * 3600
	// maxUnfinishedBytes keeps a cursor within one checkpoint. It holds some 10,000 jobs.
	maxUnfinishedBytes = 640 << 10
	// Upper bounds on what is encoded beside a job and a task's name.
	runBytes, taskBytes = 64, 12
)

// restore puts the saved jobs among the runs, and returns them as they were.
func (u unfinished) restore(r *runs) (map[*parallelRun]savedRun, error) {
	before := make(map[*parallelRun]savedRun, len(u))
	for _, saved := range u {
		run := &parallelRun{key: saved.Key, taskCPU: saved.TaskCPU, tasks: map[taskKey]bool{}}
		for _, task := range saved.Tasks {
			run.tasks[taskKey{task.Name, task.Start}] = true
		}
		if before[run] = saved; saved.Job == nil {
			r.open[run.key] = run
			continue
		}
		run.job, r.ended[run.key] = new(schemas.Job), run
		if err := run.job.UnmarshalVTUnsafe(saved.Job); err != nil {
			return nil, err
		}
	}
	return before, nil
}

// finishChunk emits the ended runs that are new or have new tasks, and returns what
// to keep for the next chunk. A job of which only tasks have ended is no run yet.
func finishChunk(r *runs, before map[*parallelRun]savedRun) (unfinished, error) {
	var next unfinished
	var lastEnd int64
	for _, run := range r.ended {
		lastEnd = max(lastEnd, run.job.End)
	}
	for _, run := range r.open {
		if open := saveRun(run, nil, before[run].Latest); open.Latest >= lastEnd-longestJob {
			next = append(next, open)
		}
	}
	for _, run := range r.ended {
		if run.job.End >= lastEnd-lateTasks {
			job, err := run.job.MarshalVT()
			if err != nil {
				return nil, err
			}
			next = append(next, saveRun(run, job, run.job.End))
		}
	}
	for run, was := range before {
		if was.Job != nil && run.taskCPU != was.TaskCPU {
			r.queue = append(r.queue, run)
		}
	}
	return next.trimmed(), r.release(0)
}

func saveRun(run *parallelRun, job []byte, latest int64) savedRun {
	c := savedRun{Key: run.key, Job: job, Latest: latest, TaskCPU: run.taskCPU}
	for task := range run.tasks {
		c.Tasks, c.Latest = append(c.Tasks, savedTask{task.name, task.start}), max(c.Latest, task.start)
	}
	return c
}

// trimmed keeps what fits maxUnfinishedBytes: open jobs first, the latest first. The names
// of tasks come last, as they matter only where two files repeat a record.
func (u unfinished) trimmed() unfinished {
	slices.SortFunc(u, func(a, b savedRun) int {
		return cmp.Or(cmp.Compare(min(len(a.Job), 1), min(len(b.Job), 1)), cmp.Compare(b.Latest, a.Latest))
	})
	room := maxUnfinishedBytes
	fits := func(size int) bool {
		if size > room {
			return false
		}
		room -= size
		return true
	}
	u = slices.DeleteFunc(u, func(run savedRun) bool { return !fits(runBytes + len(run.Job)) })
	for i, run := range u {
		size := 0
		for _, task := range run.Tasks {
			size += taskBytes + len(task.Name)
		}
		if !fits(size) {
			u[i].Tasks = nil
		}
	}
	return u
}
