// Package slurm reads what Slurm's commands print and what its configuration
// says.
package slurm

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

// noValue is Slurm's NO_VAL for 32 bits; INFINITE is the number after it.
const noValue = 1<<32 - 2

// states are the states that Slurm prints, the commonest first. A run in one of
// the first endedStates has ended.
var states = []string{
	"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "PREEMPTED", "REQUEUED", "RESIZING",
	"BOOT_FAIL", "DEADLINE", "REVOKED", "LAUNCH_FAILED", "RECONFIG_FAIL", "SPECIAL_EXIT",
	schemas.StateRunning, schemas.StatePending, "SUSPENDED", "COMPLETING", "CONFIGURING", "REQUEUE_HOLD", "REQUEUE_FED",
	"RESV_DEL_HOLD", "SIGNALING", "STAGE_OUT", "STOPPED", "POWER_UP_NODE", "EXPEDITING",
}

const endedStates = 15

// IsEnded reports whether a run in that state has ended.
func IsEnded(state string) bool { return slices.Contains(states[:endedStates], state) }

// newState is the form of a state that a later Slurm may add, or of one that fixed-width output has cut too short.
var newState = regexp.MustCompile(`^[A-Z][A-Z_]{0,31}\+?$`)

// ReadState sets a job's state. One that this build does not know is kept as written, since usage rests on the times.
func ReadState(job *input.Draft, text string) (err error) {
	if job.State, err = parseState(text); err == nil {
		return nil
	}
	if word, _, _ := strings.Cut(strings.ToUpper(strings.TrimSpace(text)), " "); newState.MatchString(word) {
		job.State = strings.Clone(word)
		job.AddTrait(schemas.TraitUnreadCell)
		return nil
	}
	return err
}

// parseState returns the state in "CANCELLED by 42", or in a word that
// fixed-width output has cut where only one state begins so.
func parseState(text string) (string, error) {
	for _, state := range states {
		if state == text {
			return state, nil
		}
	}
	word, _, _ := strings.Cut(strings.TrimSpace(text), " ")
	word, cut := strings.CutSuffix(strings.ToUpper(word), "+")
	found, matches := "", 0
	for _, state := range states {
		if state == word || cut && strings.HasPrefix(state, word) {
			found, matches = state, matches+1
		}
	}
	if matches != 1 {
		return "", fmt.Errorf("%.40q is not a job state", text)
	}
	return found, nil
}

var errNotDuration = errors.New("not a duration")

// parseDuration reads sacct's [days-]hours:minutes:seconds.
func parseDuration(text string) (int64, error) {
	if text == "00:00:00" {
		return 0, nil
	}
	days := int64(0)
	if before, after, found := strings.Cut(text, "-"); found {
		var ok bool
		if days, ok = input.Digits(before); !ok || days > math.MaxInt32 {
			return 0, errNotDuration
		}
		text = after
	}
	n := len(text)
	if n < 7 || n > 16 || text[n-3] != ':' || text[n-6] != ':' {
		return 0, errNotDuration
	}
	hours, hoursOK := input.Digits(text[:n-6])
	minutes, minutesOK := input.Digits(text[n-5 : n-3])
	seconds, secondsOK := input.Digits(text[n-2:])
	if !hoursOK || !minutesOK || !secondsOK || minutes > 59 || seconds > 59 {
		return 0, errNotDuration
	}
	return ((days*24+hours)*60+minutes)*60 + seconds, nil
}

// parseCPUTime reads TotalCPU, which is minutes:seconds.fraction below an hour.
func parseCPUTime(text string) (float64, error) {
	if len(text) <= 9 && strings.Count(text, ":") == 1 {
		before, after, _ := strings.Cut(text, ":")
		minutes, ok := input.Digits(before)
		seconds, err := strconv.ParseFloat(after, 64)
		if !ok || err != nil || !(seconds >= 0 && seconds < 60) {
			return 0, errNotDuration
		}
		return float64(minutes)*60 + seconds, nil
	}
	whole, _, _ := strings.Cut(text, ".")
	seconds, err := parseDuration(whole)
	return float64(seconds), err
}

// unlimited reports whether a time limit's text stands for no limit of its own.
func unlimited(text string) bool {
	if text != "" && text[0] <= '9' {
		return false
	}
	switch strings.ToUpper(text) {
	case "", "UNLIMITED", "INFINITE", "PARTITION_LIMIT", "PARTITION+", "INVALID", "NONE":
		return true
	}
	return false
}

// limitSeconds converts a time limit in minutes.
func limitSeconds(minutes int64) int64 {
	if minutes < 0 || minutes > math.MaxInt32/60 {
		return 0
	}
	return minutes * 60
}

var errNotJobID = errors.New("not a job id")

// readJobID reads the forms 12, 12_3, 12_[0-9:2%4] and 12+1.
func readJobID(job *input.Draft, text string) error {
	if id, ok := input.Digits(text); ok {
		job.JobId = uint64(id)
		return nil
	}
	mark := strings.IndexAny(text, "_+")
	id, ok := input.Digits(text[:max(mark, 0)])
	if !ok || id == 0 {
		return errNotJobID
	}
	rest := text[mark+1:]
	n, isNumber := input.Digits(rest)
	switch {
	case isNumber && n < noValue && text[mark] == '+':
		job.HetId, job.HetOffset = uint64(id), uint32(n)
	case isNumber && n < noValue:
		job.SetTask(uint64(id), uint32(n))
	case text[mark] == '_' && strings.HasPrefix(rest, "["):
		return readTasks(job, uint64(id), rest)
	default:
		return errNotJobID
	}
	return nil
}

var errNotTasks = errors.New("not a list of array tasks")

// readTasks reads the tasks of an array that have not started: a list such as
// "[1,4-10:2%3]", or a hexadecimal mask.
func readTasks(job *input.Draft, array uint64, text string) error {
	var tasks taskRange
	list, bracketed := strings.CutPrefix(text, "[")
	list, closed := strings.CutSuffix(list, "]")
	list, _, throttled := strings.Cut(list, "%")
	list, dotted := strings.CutSuffix(list, "...")
	cut := dotted || bracketed && !closed && !throttled
	if cut {
		// The last number may have lost digits.
		list = list[:max(strings.LastIndexAny(list, ",-:"), 0)]
	}
	if mask, isMask := strings.CutPrefix(list, "0x"); isMask {
		if !tasks.addMask(mask) {
			return errNotTasks
		}
	} else if !tasks.addList(list) {
		return errNotTasks
	}
	if tasks.count == 0 || tasks.last >= noValue || tasks.count >= noValue {
		return errNotTasks
	}
	if cut {
		tasks.count = 0
	}
	job.SetTask(array, uint32(tasks.last))
	job.SetRange(uint32(tasks.first), uint32(tasks.count))
	return nil
}

type taskRange struct{ first, last, count int64 }

func (r *taskRange) add(first, last, count int64) {
	if r.count == 0 {
		r.first = first
	}
	r.first, r.last, r.count = min(r.first, first), max(r.last, last), r.count+count
}

func (r *taskRange) addMask(mask string) bool {
	for i := range len(mask) {
		digit, err := strconv.ParseUint(mask[i:i+1], 16, 4)
		if err != nil {
			return false
		}
		if base := 4 * int64(len(mask)-1-i); digit != 0 {
			lowest, highest := int64(bits.TrailingZeros64(digit)), int64(bits.Len64(digit))-1
			r.add(base+lowest, base+highest, int64(bits.OnesCount64(digit)))
		}
	}
	return true
}

func (r *taskRange) addList(list string) bool {
	for item := range strings.SplitSeq(list, ",") {
		span, stepText, stepped := strings.Cut(item, ":")
		firstText, lastText, isSpan := strings.Cut(span, "-")
		if !isSpan {
			lastText = firstText
		}
		if !stepped {
			stepText = "1"
		}
		first, firstOK := input.Digits(firstText)
		last, lastOK := input.Digits(lastText)
		step, _ := input.Digits(stepText)
		if !firstOK || !lastOK || step == 0 || last < first || last >= noValue {
			return false
		}
		steps := (last - first) / step
		r.add(first, first+steps*step, steps+1)
	}
	return true
}

// noNodes is the node list of a job that has not started.
const noNodes = "None assigned"

// Normalize gives a Slurm record the form that is the same from every format. listed
// says whether the record's allocation would show GPUs if it had any, and asked
// whether the record shows a request for some outside its TRES.
func Normalize(job *schemas.Job, listed, asked bool) {
	// slurmrestd gives a job that was cancelled as it was being placed an allocation, and its end for a start.
	unplaced := job.Nodes == noNodes && job.Elapsed == 0 && job.End != 0
	if job.Nodes == noNodes || job.Nodes == "(null)" {
		job.Nodes = ""
	}
	if job.Reason == "None" {
		job.Reason = ""
	}
	if job.Start == 0 && job.End > job.Elapsed+job.Suspended && job.Elapsed > 0 && job.Allocated != "" {
		job.Start = job.End - job.Elapsed - job.Suspended
	}
	// A job cancelled while it waited may have its end, or in old JSON its
	// eligible time, for a start.
	waited := job.Allocated == "" && (job.State == schemas.StatePending || job.Nodes == "" && job.Elapsed == 0)
	if job.Start == 0 || waited || unplaced {
		job.Start, job.Elapsed, job.Suspended, job.Backfilled = 0, 0, 0, false
	}
	if job.End == 0 {
		job.ExitCode, job.Signal = nil, 0
	}
	job.GpusUnlisted = job.Start != 0 && !hasGPU(job.Allocated) &&
		(!listed || asked || hasGPU(job.Requested) || asksForGPU(job))
}
