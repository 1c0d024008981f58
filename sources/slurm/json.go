package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

// ReadJSON reads the jobs of sacct --json and of slurmrestd's /slurmdb paths, in
// every version: whole answers, or their jobs as an array or as JSON lines.
func ReadJSON(r io.Reader, opts input.Options, out schemas.Receiver) error {
	reader := &jsonReader{JSON: input.JSON{Scanner: input.NewScanner(r)}, out: input.NewEmitter(opts, out)}
	err := reader.Documents(reader.out, func() error {
		if reader.Peek() == '{' && slices.Contains(answerKeys, reader.FirstKey()) {
			return reader.Each(reader.readPart)
		}
		return reader.Records(reader.readJob)
	})
	var ifEmpty error
	if !reader.answered {
		ifEmpty = errors.New(`JSON with no "jobs"`)
	}
	return reader.out.Finish(reader.Scanner, err, ifEmpty)
}

// answerKeys are the keys with which an answer of Slurm's may start.
var answerKeys = []string{"meta", "jobs", "errors", "warnings"}

type jsonReader struct {
	input.JSON
	out *input.Emitter
	// answered says that Slurm has given a list of jobs, if an empty one.
	answered bool

	job     input.Draft
	cluster string
	// What is put together once the whole record has been read.
	tasks, usedGres string
	task            int64
	hasTask         bool
	adminComment    string
	joules          int64
	steps           stepTotals
	jobstats        jobstatsReader

	tresText []byte
	tres     input.Cache[string]
}

func (r *jsonReader) readPart(key string) error {
	switch key {
	case "jobs":
		r.answered = true
		return r.Each(func(string) error { return r.readJob() })
	case "errors":
		return r.Each(func(string) error { return r.readError() })
	}
	_, err := r.Decode(r.Skip)
	return err
}

// nothingFound is the error with which old releases answer for an empty window.
const nothingFound = 9003

// readError returns Slurm's error, which comes with exit status 0.
func (r *jsonReader) readError() error {
	var number int64
	var words []string
	_, err := r.Decode(func() {
		words = nil
		r.Object(func(key string) {
			switch key {
			case "error_number", "errno":
				number, _ = r.Int()
			case "description", "error", "source":
				words = append(words, r.String())
			default:
				r.Skip()
			}
		})
	})
	if err != nil || number == nothingFound {
		r.answered = true
		return err
	}
	return fmt.Errorf("slurm answered with error %d: %s", number, input.Excerpt(strings.Join(words, "; ")))
}

func (r *jsonReader) readJob() error {
	record, err := r.Decode(r.decodeJob)
	if err != nil {
		return err
	}
	record.Cluster = r.cluster
	return r.out.Emit(&r.job.Job, record, r.Fault)
}

func (r *jsonReader) decodeJob() {
	job := &r.job
	job.Begin(jsonFormat)
	r.cluster, r.tasks, r.usedGres, r.hasTask = "", "", "", false
	r.adminComment, r.joules, r.steps = "", 0, stepTotals{}
	job.Elapsed = -1
	r.Object(r.decodeField)
	if job.Elapsed < 0 {
		if job.Elapsed = 0; job.Start != 0 && job.End != 0 {
			job.Elapsed = job.End - job.Start - job.Suspended
		}
	}
	switch {
	case job.ArrayId == 0:
	case r.hasTask:
		job.SetTask(job.ArrayId, uint32(r.task))
	case r.tasks != "":
		r.Fail(readTasks(job, job.ArrayId, r.tasks))
	default:
		job.ArrayId = 0
	}
	if job.HetId == 0 {
		job.HetOffset = 0
	}
	// Old releases give 0 whatever the job's status was.
	if job.State == "FAILED" && job.GetExitCode() == 0 && job.Signal == 0 {
		job.ExitCode = nil
	}
	Normalize(&job.Job, job.Allocated != "", namesGPU(r.usedGres))
	if hasRun(job) {
		setEnergy(job, float64(r.joules))
		r.jobstats.readInto(job, r.adminComment)
		r.steps.applyTo(job)
	}
}

func (r *jsonReader) decodeField(key string) {
	job := &r.job
	switch key {
	case "job_id":
		job.JobId = uint64(r.count())
	case "cluster":
		r.cluster = r.String()
	case "account":
		job.Account = cmp.Or(r.String(), job.Account)
	case "user":
		job.User = cmp.Or(r.String(), job.User)
	case "association":
		r.Member("user", func() { job.User = cmp.Or(job.User, r.String()) })
	case "group":
		job.Group = r.String()
	case "partition":
		job.Partition = r.String()
	case "qos":
		job.Qos = r.String()
	case "wckey":
		r.decodeWCKey()
	case "reservation":
		r.decodeReservation()
	case "name":
		job.Name = r.String()
	case "nodes":
		job.Nodes = r.String()
	case "working_directory":
		job.WorkDir = r.String()
	case "submit_line":
		job.Command = r.String()
	case "used_gres":
		r.usedGres = r.String()
	case "comment":
		r.Object(r.decodeComment)
	case "steps":
		r.List(r.decodeStep)
	case "priority":
		job.Priority = uint32(r.count())
	case "flags":
		r.List(func() { job.Backfilled = r.String() == "STARTED_ON_BACKFILL" || job.Backfilled })
	case "array", "het":
		r.Object(func(member string) { r.decodeMembership(key == "het", member) })
	case "time":
		r.Object(r.decodeTime)
	case "state":
		r.Object(r.decodeState)
	case "exit_code":
		r.Object(r.decodeExit)
	case "tres":
		r.Object(r.decodeResources)
	case "accrue_time":
		r.Fail(errors.New("a job as squeue and slurmrestd's /slurm paths give it; use sacct --json or /slurmdb"))
	default:
		r.Skip()
	}
}

// number reads an amount, bare or as {"set", "infinite", "number"}, and reports
// whether it is there and finite.
func (r *jsonReader) number() (n int64, set bool) {
	if r.IsObject() {
		unset := false
		r.Object(func(key string) {
			switch key {
			case "number":
				n, set = r.Int()
			case "set":
				unset = r.String() == "false" || unset
			case "infinite":
				unset = r.String() == "true" || unset
			default:
				r.Skip()
			}
		})
		set = set && !unset
	} else {
		n, set = r.Int()
	}
	if !set || n < 0 || n == noValue || n == noValue+1 {
		return 0, false
	}
	return n, true
}

// count is number with 0 for none.
func (r *jsonReader) count() int64 {
	n, _ := r.number()
	return n
}

func (r *jsonReader) decodeMembership(het bool, key string) {
	switch job := &r.job; {
	case key == "job_id" && het:
		job.HetId = uint64(r.count())
	case key == "job_id":
		job.ArrayId = uint64(r.count())
	case key == "job_offset":
		job.HetOffset = uint32(r.count())
	case key == "task_id":
		r.task, r.hasTask = r.number()
	case key == "task":
		r.tasks = r.String()
	default:
		r.Skip()
	}
}

func (r *jsonReader) decodeTime(key string) {
	switch job := &r.job; key {
	case "submission":
		job.Submit = r.count()
	case "eligible":
		job.Eligible = r.count()
	case "start":
		job.Start = r.count()
	case "end":
		job.End = r.count()
	case "elapsed":
		job.Elapsed = r.count()
	case "suspended":
		job.Suspended = r.count()
	case "limit":
		job.TimeLimit = limitSeconds(r.count())
	case "total":
		if seconds := r.cpuSeconds(); seconds > 0 {
			job.SetCPUSeconds(seconds)
		}
	default:
		r.Skip()
	}
}

func (r *jsonReader) decodeState(key string) {
	switch job := &r.job; key {
	case "reason":
		job.Reason = r.String()
	case "current":
		// The state comes first, then its flags. Text shows these in its place.
		r.List(func() {
			if word := r.String(); job.State == "" || word == "REQUEUED" || word == "RESIZING" || word == "REVOKED" {
				r.Fail(ReadState(job, word))
			}
		})
	default:
		r.Skip()
	}
}

func (r *jsonReader) decodeExit(key string) {
	switch job := &r.job; key {
	case "return_code":
		if code, set := r.number(); set && code < 1<<16 && job.Signal == 0 {
			job.SetExit(int32(code), 0)
		}
	case "signal":
		r.Object(func(key string) {
			if key != "id" && key != "signal_id" {
				r.Skip()
			} else if signal := r.count(); signal > 0 && signal < 256 {
				job.SetExit(0, uint32(signal))
			}
		})
	default:
		r.Skip()
	}
}

func (r *jsonReader) decodeResources(key string) {
	switch key {
	case "allocated":
		r.job.Allocated = r.resources()
	case "requested":
		r.job.Requested = r.resources()
	default:
		r.Skip()
	}
}

// resources reads a list of TRES by way of the text that sacct would print.
func (r *jsonReader) resources() string {
	text := r.tresText[:0]
	r.eachTRES(func(kind, name string, count int64) {
		if kind == tresEnergy {
			r.joules = max(r.joules, count)
			return
		}
		if text = append(append(text, ','), kind...); name != "" {
			text = append(append(text, '/'), name...)
		}
		text = strconv.AppendInt(append(text, '='), count, 10)
	})
	r.tresText = text
	list, err := r.tres.Get(strings.TrimPrefix(input.Alias(text), ","), parseTRES)
	r.Fail(err)
	return list
}

// eachTRES visits the entries of a list of TRES that have a count.
func (r *jsonReader) eachTRES(visit func(kind, name string, count int64)) {
	r.List(func() {
		var kind, name string
		var count int64
		var set bool
		r.Object(func(key string) {
			switch key {
			case "type":
				kind = r.String()
			case "name":
				name = r.String()
			case "count":
				count, set = r.number()
			default:
				r.Skip()
			}
		})
		if set {
			visit(kind, name, count)
		}
	})
}
