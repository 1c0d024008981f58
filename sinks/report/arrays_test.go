package report_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
)

func TestArraysEqualPlainGo(t *testing.T) {
	t.Parallel()
	w := &world{site: newSite(t), random: rand.New(rand.NewPCG(6, 1))}
	start, id := unix("2025-01-01"), uint64(0)
	arrays, tasks := sheet{}, sheet{}
	for family := range 60 {
		cluster, first, isArray := pick(w, "slurm", "oar"), id+1, family%3 != 0
		for task := range 1 + int(one(isArray))*w.random.IntN(5) {
			tries, before, lostOne := pick(w, 1, 1, 2, 3, 40), uint64(0), false
			for try := range tries {
				id++
				r := ranFor(id, start+int64(id)*day/10, 1+w.random.Int64N(hour))
				r.cluster, r.Job.State = cluster, pick(w, "PREEMPTED", "FAILED", "RESIZING")
				taskName := null
				if isArray {
					r.Job.ArrayId, r.Job.Task, taskName = first, new(uint32(task)), fmt.Sprint(task)
				}
				if cluster == "oar" {
					r.Job.Format, r.Job.ResubmitOf, before = schemas.Format_FORMAT_OAR, before, id
				}
				last := try == tries-1
				if last {
					r.Job.State = pick(w, "COMPLETED", "COMPLETED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "RUNNING")
					r.Job.End *= int64(one(r.Job.State != "RUNNING"))
				}
				if w.runs = append(w.runs, r); !isArray && (cluster != "oar" || tries == 1) {
					continue
				}
				lost, seconds := !last && r.Job.State != "RESIZING", float64(r.Elapsed())
				array := fmt.Sprint(first)
				for _, f := range []figures{arrays.row(cluster, array), tasks.row(cluster, array, taskName)} {
					f["runs"]++
					f["tasks"] += one(last)
					f["rgu_hours"] += 2 * seconds / hour
					f["lost_seconds"] += seconds * one(lost)
					f["lost_cpu_hours"] += 4 * seconds / hour * one(lost)
					f["redone_seconds"] += seconds * one(lostOne)
				}
				if lostOne = lostOne || lost; last {
					arrays.row(cluster, array)[map[string]string{
						"COMPLETED": "completed", "CANCELLED": "cancelled", "TIMEOUT": "timed_out",
						"OUT_OF_MEMORY": "failed", "RUNNING": "running",
					}[r.Job.State]]++
				}
			}
		}
	}
	waiting := ranFor(id+1, start, 0)
	waiting.Start, waiting.Job.End, waiting.Job.State = 0, 0, schemas.StatePending
	waiting.Job.ArrayId, waiting.Job.Task = id+1, new(uint32(99))
	waiting.Job.FirstTask, waiting.Job.TaskCount = new(uint32(0)), 100
	arrays["a|"+idOf(waiting)] = figures{"tasks": 100, "pending": 100}
	tasks["a|"+idOf(waiting)+"|99"] = figures{"tasks": 100}
	w.write(append(w.runs, waiting)...)
	requireSheet(t, arrays, w.ask(report.Arrays), "cluster", "array_job_id")
	requireSheet(t, tasks, w.ask(report.Arrays, "tasks=true"), "cluster", "array_job_id", "task_id")
}

// Grid Engine's reruns keep the job's submit time. The run that ends the task is attempt 0, and each earlier one has
// its start for an attempt.
func TestOfRunsWithOneSubmitTimeAttemptZeroIsTheLast(t *testing.T) {
	t.Parallel()
	s, start := newSite(t), unix("2025-01-01")
	var runs []*run
	for i, state := range []string{"REQUEUED", "REQUEUED", "COMPLETED"} {
		r := ranFor(7, start+int64(i)*hour, 100<<i)
		r.Job.Format, r.Job.Submit, r.Job.State = schemas.Format_FORMAT_GRIDENGINE, start, state
		if r.Job.ArrayId, r.Job.Task = 7, new(uint32(1)); state == "REQUEUED" {
			r.Job.Attempt = uint32(r.Start)
		}
		runs = append(runs, r)
	}
	s.write(runs...)
	assert.Equal(t, []string{"1|1|300|600"},
		keysOf(s.ask(report.Arrays), "tasks", "completed", "lost_seconds", "redone_seconds"))
	assert.Equal(t, []string{"COMPLETED"}, keysOf(s.ask(report.Arrays, "tasks=true"), "state"))
}
