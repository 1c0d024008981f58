// Package gridengine reads the accounting of Sun, Son of and Univa Grid Engine
// and of Open Cluster Scheduler.
package gridengine

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

// entry is one accounting record, from any format.
type entry struct {
	queue, host, group, owner, name, account, project string
	// environment is the parallel environment, and peTask names the task of a
	// parallel job that the record is about.
	environment, peTask          string
	category, command, workDir   string
	id, task, slots              int64
	failed, exitStatus           int64
	times                        input.Times
	wallclock                    int64 // seconds; negative if not known
	cpu                          float64
	deleted, requestsNotRecorded bool
}

// Codes of the field failed.
const (
	failedMigrating   = 24
	failedRescheduled = 25
	failedLimit       = 37
	failedAfterJob    = 100 // killed by a signal
)

// instant reads a Unix time in seconds, milliseconds (Univa) or microseconds
// (Open Cluster Scheduler).
func instant(n int64) input.Instant {
	for n >= 1e11 {
		n /= 1000
	}
	return input.Instant{Early: n, Late: n}
}

func orEmpty(text string) string {
	if text == "NONE" || text == "undefined" {
		return ""
	}
	return text
}

// converter turns entries into jobs.
type converter struct {
	job      input.Draft
	requests input.Cache[requests]
	key      []byte
}

// convert fills c.job.
func (c *converter) convert(e *entry) error {
	job := &c.job
	job.Begin(format)
	job.JobId, job.Name, job.User, job.Group, job.Partition = uint64(e.id), e.name, e.owner, e.group, e.queue
	cpuInRange := e.cpu >= 0 && e.cpu < 1e15
	if e.task > math.MaxUint32 || e.slots > math.MaxInt32 || e.exitStatus > math.MaxInt32 || !cpuInRange {
		return errors.New("a task, a count of slots, an exit status or a CPU time is out of range")
	}
	job.Command, job.WorkDir = orEmpty(e.command), orEmpty(e.workDir)
	if job.Account = orEmpty(e.project); job.Account == "" && e.account != "sge" {
		job.Account = orEmpty(e.account)
	}
	if e.task > 0 {
		job.SetTask(job.JobId, uint32(e.task))
	}
	c.key = strconv.AppendInt(c.key[:0], max(e.slots, 1), 10)
	if orEmpty(e.environment) == "" || e.slots <= 1 {
		c.key = append(c.key, oneNode...)
	}
	c.key = append(append(c.key, ' '), e.category...)
	asked, err := c.requests.Get(input.Alias(c.key), parseRequests)
	job.Requested, job.TimeLimit = asked.tres, asked.timeLimit

	e.times.Resolve(&job.Job, e.wallclock)
	job.Submit = cmp.Or(job.Submit, job.Start)
	if job.Start == 0 {
		job.End = cmp.Or(job.End, job.Submit)
	} else {
		job.End = cmp.Or(job.End, job.Start+max(e.wallclock, 0))
		job.Elapsed, job.Allocated, job.Nodes = job.End-job.Start, asked.tres, orEmpty(e.host)
		job.GpusUnlisted = asked.uncountedGPU || e.requestsNotRecorded
		if signal := e.exitStatus - 128; signal > 0 && signal <= 64 {
			job.SetExit(0, uint32(signal))
		} else {
			job.SetExit(int32(e.exitStatus), 0)
		}
	}
	if job.Elapsed < 0 {
		return errors.New("the end is before the start")
	}
	if job.Start != 0 || e.cpu > 0 {
		job.SetCPUSeconds(e.cpu)
	}
	job.State, job.Attempt = e.state(&job.Job), e.attempt(job.Start)
	return err
}

func (e *entry) state(job *schemas.Job) string {
	killed := e.failed == failedAfterJob
	switch {
	case e.failed == failedMigrating || e.failed == failedRescheduled:
		return "REQUEUED"
	case e.failed == failedLimit || killed && job.TimeLimit > 0 && job.Elapsed >= job.TimeLimit:
		return "TIMEOUT"
	case e.deleted || killed && (job.Signal == 9 || job.Signal == 15):
		return "CANCELLED"
	case e.failed == 0 && e.exitStatus == 0:
		return "COMPLETED"
	}
	return "FAILED"
}

// attempt is 0 for a run that is its job's last. Any other may be followed by a
// rerun with the same submit time, and is told apart by its start or, if it has
// none, by where and why it failed.
func (e *entry) attempt(start int64) uint32 {
	switch {
	case e.failed == 0 || e.failed == failedLimit || e.failed == failedAfterJob:
		return 0
	case start != 0:
		return uint32(start)
	}
	return 1 + crc32.ChecksumIEEE(fmt.Appendf(nil, "%s %d", e.host, e.failed))>>3 // below any start time
}

// requests are what a job's category asks for.
type requests struct {
	tres      string
	timeLimit int64
	// uncountedGPU says that a request seems to be for GPUs, but gives no count.
	uncountedGPU bool
}

// oneNode follows the slots of a job that is known to have one node.
const oneNode = "@1"

// maxRequests is above the number of complexes that a site defines.
const maxRequests = 1024

// parseRequests reads the slots, perhaps oneNode, a space and the category.
func parseRequests(text string) (requests, error) {
	size, category, _ := strings.Cut(text, " ")
	size, single := strings.CutSuffix(size, oneNode)
	slots, _ := input.Digits(size)
	list := []schemas.TRES{{Name: schemas.TRESCPU, Count: uint64(slots)}}
	if single {
		list = append(list, schemas.TRES{Name: schemas.TRESNode, Count: 1})
	}
	var asked requests
	for request := range hardRequests(category) {
		name, value := request.name, request.value
		count, numeric := parseQuantity(value)
		switch tres := schemas.TRESComplex + name + request.scope; {
		case name == "h_rt":
			asked.timeLimit = parseLimit(value)
		case len(list) == maxRequests:
			return asked, fmt.Errorf("more than %d requests", maxRequests)
		case !numeric:
			isCount := value == "" || strings.EqualFold(value, "true") || value[0] <= '9'
			asked.uncountedGPU = asked.uncountedGPU || isCount && schemas.IsUsualGPUComplex(name)
		case !slices.ContainsFunc(list, func(t schemas.TRES) bool { return t.Name == tres }):
			list = append(list, schemas.TRES{Name: tres, Count: count})
		}
	}
	asked.tres = schemas.FormatTRES(list)
	return asked, nil
}

// request is one item of a -l option. Its scope is empty for the whole job, or else a suffix from package schemas.
type request struct{ name, value, scope string }

var scopes = map[string]string{"master": schemas.ScopeMaster, "slave": schemas.ScopeSlave}

// hardRequests yields the items of a category's -l options, apart from soft ones, which the job may not have got.
func hardRequests(category string) iter.Seq[request] {
	return func(yield func(request) bool) {
		previous, scope, soft := "", "", false
		for word := range strings.FieldsSeq(category) {
			soft = word == "-soft" || soft && word != "-hard" && word != "-scope"
			if previous == "-scope" {
				scope = scopes[word]
			}
			if isMasters := previous == "-masterl"; (isMasters || previous == "-l") && !soft {
				for item := range strings.SplitSeq(word, ",") {
					next := request{scope: scope}
					if isMasters { // Univa's spelling
						next.scope = schemas.ScopeMaster
					}
					if next.name, next.value, _ = strings.Cut(item, "="); next.name != "" && !yield(next) {
						return
					}
				}
			}
			previous = word
		}
	}
}

// parseQuantity reads a whole number, or a size in which k is 1000 and K 1024.
// Univa may add the ids of the resources, as in 2(V100).
func parseQuantity(text string) (uint64, bool) {
	if cut := strings.IndexAny(text, "(["); cut >= 0 {
		text = text[:cut]
	}
	if text == "" || text[0] > '9' {
		return 0, false
	}
	scale := 1.0
	if unit := strings.IndexByte("kKmMgGtT", text[len(text)-1]); unit >= 0 {
		text, scale = text[:len(text)-1], math.Pow(float64(1000+24*(unit%2)), float64(unit/2+1))
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || !(number >= 0 && number*scale < 1<<62) || scale == 1 && number != math.Trunc(number) {
		return 0, false
	}
	return uint64(number * scale), true
}

// parseLimit reads seconds or hours:minutes:seconds, and gives 0 for no limit.
func parseLimit(text string) int64 {
	seconds := int64(0)
	for part := range strings.SplitSeq(text, ":") {
		n, ok := input.Whole(cmp.Or(part, "0"))
		if seconds = seconds*60 + n; !ok || seconds > math.MaxInt32 {
			return 0
		}
	}
	return seconds
}
