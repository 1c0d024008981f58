// Package oar reads the JSON of oarstat and oarnodes, of OAR 2 and 3.
package oar

import (
	"cmp"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/hostlist"
	"github.com/sluice-hpc/sluice/sources/input"
)

// ReadJobs reads oarstat -f -J. An object with no jobs is an empty answer; no
// text at all is an error, since oarstat is as silent when its query fails.
func ReadJobs(r io.Reader, opts input.Options, out schemas.Receiver) error {
	reader := &jobsReader{
		JSON: input.JSON{Scanner: input.NewScanner(r)}, out: input.NewEmitter(opts, out), arrays: map[uint64]bool{},
	}
	ifEmpty := errors.New("no output from oarstat, which is silent both when no job matches and when its query fails")
	err := reader.Documents(reader.out, func() error {
		ifEmpty = nil
		if key := reader.FirstKey(); reader.Peek() == '{' && key != "" && key[0] > '9' {
			return reader.readJob("")
		}
		return reader.Each(reader.readJob)
	})
	err = cmp.Or(err, reader.out.Release(func(job *schemas.Job) {
		if !reader.arrays[job.ArrayId] {
			job.ArrayId, job.Task = 0, nil
		}
	}))
	return reader.out.Finish(reader.Scanner, err, ifEmpty)
}

type jobsReader struct {
	input.JSON
	out *input.Emitter
	job input.Draft
	deferred
	// arrays are the ids of those that were seen to have a task beyond the first.
	arrays    map[uint64]bool
	hosts     []string
	resources []int64
	ranges    []byte
}

// deferred holds the fields of a record that can be interpreted only once all of it has been read.
type deferred struct {
	state, request       string
	array, index, status int64
	hasStatus, hasStop   bool
	// cause is the state that an event explains the end with.
	cause     string
	deleted   bool
	lastEvent int64
}

func (r *jobsReader) readJob(key string) error {
	record, err := r.Decode(func() {
		r.job.Begin(format)
		r.deferred, r.hosts, r.resources = deferred{}, r.hosts[:0], r.resources[:0]
		id, _ := input.Digits(key)
		r.job.JobId = uint64(id)
		r.Object(r.decodeField)
	})
	if err != nil {
		return err
	}
	job := &r.job
	fault := cmp.Or(r.Fault, r.finish(), job.Validate())
	if job.GetTask() > 1 {
		r.arrays[job.ArrayId] = true
	}
	// Without its request, an array's first task looks like any single job. Only a later task tells them apart.
	if fault == nil && r.array > 0 && r.index == 1 && r.request == "" {
		job.SetTask(uint64(r.array), 1)
		return r.out.Hold(&job.Job, record)
	}
	return r.out.Emit(&job.Job, record, fault)
}

func (r *jobsReader) count() int64 {
	n, _ := r.Int()
	return max(n, 0)
}

func (r *jobsReader) decodeField(key string) {
	switch job := &r.job; key {
	case "Job_Id", "job_id", "id":
		job.JobId = uint64(r.count())
	case "array_id":
		r.array = r.count()
	case "array_index":
		r.index = r.count()
	case "resubmit_job_id":
		job.ResubmitOf = uint64(r.count())
	case "name", "job_name":
		job.Name = r.String()
	case "owner", "job_user", "user":
		job.User = cmp.Or(r.String(), job.User)
	case "project":
		job.Account = r.String()
	case "queue", "queue_name":
		job.Partition = r.String()
	case "command":
		job.Command = r.String()
	case "launchingDirectory", "launching_directory":
		job.WorkDir = r.String()
	case "initial_request":
		r.request = r.String()
	case "state":
		r.state = r.String()
	case "exit_code":
		r.status, r.hasStatus = r.Int()
	case "submissionTime", "submission_time":
		job.Submit = r.count()
	case "startTime", "start_time":
		job.Start = r.count()
	case "stopTime", "stop_time":
		job.End, r.hasStop = r.count(), true
	case "walltime":
		job.TimeLimit, _ = input.Whole(r.String())
	case "assigned_network_address":
		r.List(func() { r.hosts = append(r.hosts, r.String()) })
	case "assigned_resources":
		r.List(func() { r.resources = append(r.resources, r.count()) })
	case "events":
		r.List(r.decodeEvent)
	default:
		r.Skip()
	}
}

// causes gives the state of a job that ended in Error after an event.
var causes = map[string]string{
	"BESTEFFORT_KILL": "PREEMPTED", "WALLTIME": "TIMEOUT",
	"PING_CHECKER_NODE_SUSPECTED": "NODE_FAIL", "EXTERMINATE_JOB": "NODE_FAIL",
}

func (r *jobsReader) decodeEvent() {
	var kind string
	var date int64
	r.Object(func(key string) {
		switch key {
		case "type":
			kind = r.String()
		case "date":
			date = r.count()
		default:
			r.Skip()
		}
	})
	r.cause, r.lastEvent = cmp.Or(r.cause, causes[kind]), max(r.lastEvent, date)
	r.deleted = r.deleted || kind == "FRAG_JOB_REQUEST"
}

// finish works out the state, the times and the array from the deferred fields.
func (r *jobsReader) finish() error {
	job := &r.job
	ended := false
	switch r.state {
	case "Waiting", "Hold", "toAckReservation", "toLaunch", "toError":
		job.State, job.Start = schemas.StatePending, 0
		if r.state == "Hold" {
			job.Reason = "JobHeldUser"
		}
	case "Launching", "Running", "Finishing":
		job.State = schemas.StateRunning
	case "Suspended", "Resuming":
		job.State = "SUSPENDED"
	case "Terminated", "Error":
		job.State, ended = r.endState(), true
	default: // A later release's state is kept as written, and the times say how far the job has come.
		if r.state == "" {
			return errors.New("no state")
		}
		job.State, ended = strings.ToUpper(strings.ToValidUTF8(r.state[:min(len(r.state), 32)], "")), job.End != 0
		job.AddTrait(schemas.TraitUnreadCell)
	}
	switch {
	case !ended:
		if job.End = 0; job.Start != 0 {
			job.Elapsed = max(r.lastEvent-job.Start, 0)
		}
	case !r.hasStop:
		return errors.New("an ended job with no stop time: dump it with oarstat -f -J")
	case job.Start == 0 || r.state == "Error" && job.Start >= job.End && len(r.resources) == 0:
		// The job was deleted while it waited.
		// A reservation stops at the time that it was for, which may be still to come.
		end := min(cmp.Or(job.End, r.lastEvent), cmp.Or(r.lastEvent, job.End))
		job.Start, job.End = 0, cmp.Or(end, job.Submit)
	default:
		job.End = max(cmp.Or(job.End, r.lastEvent), job.Start)
		job.Elapsed = job.End - job.Start
	}
	if ended && r.hasStatus && r.status >= 0 && r.status < 1<<16 { // as wait(2) gives it
		job.SetExit(int32(r.status>>8), uint32(r.status&0x7f))
	}
	// Every job is an array of one to OAR, and a resubmitted one keeps the first's id.
	if r.array > 0 && r.index <= math.MaxUint32 && (r.index > 1 || strings.Contains(r.request, " --array")) {
		job.SetTask(uint64(r.array), uint32(r.index))
	}
	if job.Start != 0 {
		job.Nodes, job.ResourceIds = hostlist.Compress(r.hosts), r.resourceRanges()
		job.GpusUnlisted = job.ResourceIds == ""
	}
	return nil
}

func (r *jobsReader) endState() string {
	switch {
	case r.cause != "" && (r.state == "Error" || !r.hasStatus):
		return r.cause
	case r.state == "Terminated" && r.status == 0:
		return "COMPLETED"
	case r.state == "Error" && r.deleted:
		return "CANCELLED"
	}
	return "FAILED"
}

func (r *jobsReader) resourceRanges() string {
	slices.Sort(r.resources)
	text := r.ranges[:0]
	for ids := slices.Compact(r.resources); len(ids) > 0; {
		n := 1
		for n < len(ids) && ids[n] == ids[0]+int64(n) {
			n++
		}
		if text = strconv.AppendInt(append(text, ','), ids[0], 10); n > 1 {
			text = strconv.AppendInt(append(text, '-'), ids[n-1], 10)
		}
		ids = ids[n:]
	}
	r.ranges = text
	return strings.TrimPrefix(input.Alias(text), ",")
}
