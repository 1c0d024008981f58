package lsf

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/hostlist"
	"github.com/sluice-hpc/sluice/sources/input"
)

// statusDone is the bit of jStatus for a job that ended well.
const statusDone = 64

// stateByExitInfo gives the state for each reason that LSF has for ending a job.
var stateByExitInfo = map[int64]string{
	1: "PREEMPTED", 5: "TIMEOUT", 6: "DEADLINE", 12: "TIMEOUT", 16: "OUT_OF_MEMORY",
	8: schemas.StateCancelled, 9: schemas.StateCancelled, 14: schemas.StateCancelled, 15: schemas.StateCancelled,
	23: schemas.StateCancelled, 10: schemas.StateRequeued, 11: schemas.StateRequeued,
}

// converter turns records into jobs.
type converter struct {
	job      input.Draft
	requests input.Cache[gpuRequest]
	lists    map[size]string
}

// size is all that a list of resources depends on.
type size struct {
	slots, hosts int64
	gpus         gpuRequest
}

// convert fills c.job, which has been begun.
func (c *converter) convert(r *record) error {
	if r.id < 0 || r.index < 0 || r.index > math.MaxUint32 || max(r.slots, r.processors) > math.MaxInt32 {
		return errors.New("an id, an index or a count of slots is out of range")
	}
	job := &c.job
	job.JobId, job.Submit, job.End, job.TimeLimit = uint64(r.id), r.submit, r.end, max(r.runLimit, 0)
	job.User, job.Partition, job.Name, job.WorkDir, job.Command = r.user, r.queue, r.name, r.workDir, r.command
	if r.index > 0 {
		job.SetTask(job.JobId, uint32(r.index))
	}
	if r.project != "default" {
		job.Account = r.project
	}
	for _, notBefore := range [...]int64{r.begin, r.requeued} {
		if notBefore > r.submit && notBefore <= cmp.Or(r.start, r.end) {
			job.Eligible = max(job.Eligible, notBefore)
		}
	}
	if r.misread {
		job.AddTrait(schemas.TraitUnreadCell)
	}
	// The effective request includes what the queue and bsub -gpu have added.
	gpus, _ := c.requests.Get(r.effective, parseGPURequest)
	if gpus == (gpuRequest{}) {
		gpus, _ = c.requests.Get(r.request, parseGPURequest)
	}
	job.Requested, job.State = c.list(size{max(r.processors, 1), 0, gpus}), r.state()
	if r.start < 0 {
		return errors.New("the start is negative")
	}
	if r.end < max(r.start, 1) {
		return errors.New("the end is missing or before the start")
	}
	if r.start == 0 {
		return nil
	}
	return c.convertRun(r, gpus)
}

// convertRun adds what a job that started held and used.
func (c *converter) convertRun(r *record, gpus gpuRequest) error {
	if r.slots == 0 {
		return errors.New("the run has a start, and no execution host")
	}
	job := &c.job
	job.Start, job.Elapsed, job.Attempt = r.start, r.end-r.start, attemptAt(r.start, r.submit)
	if r.runTime > 0 && r.runTime < job.Elapsed {
		job.Elapsed, job.Suspended = r.runTime, job.Elapsed-r.runTime
	}
	for i, host := range r.hosts {
		r.hosts[i], _, _ = strings.Cut(host, "@")
	}
	slices.Sort(r.hosts)
	hosts := slices.Compact(r.hosts)
	job.Nodes, job.Allocated = hostlist.Compress(hosts), c.list(size{r.slots, int64(len(hosts)), gpus})
	job.GpusUnlisted = gpus.count == 0 && (gpus.unsettled || r.hasGPUUsage || r.misread && r.effective == "")
	// exitStatus is what wait(2) gives.
	job.SetExit(int32(r.exitStatus>>8&0xff), uint32(r.exitStatus&0x7f))
	if r.userTime >= 0 && r.systemTime >= 0 {
		job.SetCPUSeconds(r.userTime + r.systemTime)
	}
	return nil
}

// attemptAt tells a job's runs apart by their start, since a requeue or a resize keeps the id and the submit time.
func attemptAt(start, submit int64) uint32 {
	return uint32(min(max(start-submit, 0), math.MaxInt32)) + 1
}

// splitAtResize leaves a run with the time after its last resize, and returns the time before as a run of its own.
// The record has only the final hosts, so the size of that one is unknown.
func splitAtResize(job *schemas.Job, resized int64) (before *schemas.Job) {
	job.CpuSeconds = nil // it is of both parts
	before = job.Clone()
	before.State, before.End, before.ExitCode, before.Signal = schemas.StateResizing, resized, nil, 0
	before.GpusUnlisted = job.GpusUnlisted || strings.Contains(job.Allocated, schemas.TRESComplex)
	before.Allocated, before.Nodes = "", ""
	before.Suspended = job.Suspended * (resized - job.Start) / (job.End - job.Start)
	before.Elapsed = resized - job.Start - before.Suspended
	job.Start, job.Eligible, job.Attempt = resized, resized, attemptAt(resized, job.Submit)
	job.Elapsed, job.Suspended = job.Elapsed-before.Elapsed, job.Suspended-before.Suspended
	return before
}

func (r *record) state() string {
	switch state := stateByExitInfo[r.exitInfo]; {
	case r.status&statusDone != 0:
		return "COMPLETED"
	case state != "":
		return state
	case r.start == 0:
		return schemas.StateCancelled
	}
	return schemas.StateFailed
}

// maxLists bounds the lists of resources that are remembered.
const maxLists = 1 << 15

// list returns a list of resources. Its hosts are 0 for a request.
func (c *converter) list(s size) string {
	if known, found := c.lists[s]; found {
		return known
	}
	list := []schemas.TRES{{Name: schemas.TRESCPU, Count: uint64(s.slots)}}
	if s.hosts > 0 {
		list = append(list, schemas.TRES{Name: schemas.TRESNode, Count: uint64(s.hosts)})
	}
	if c.lists == nil || len(c.lists) == maxLists {
		c.lists = map[size]string{}
	}
	c.lists[s] = schemas.FormatTRES(append(list, s.gpus.tres(s.slots, s.hosts)...))
	return c.lists[s]
}
