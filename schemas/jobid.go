package schemas

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// JobID is a job as a user names it. ID is a run's own id or the ID of its RunKey.
// With a Task of NoTask, it names every task of an array.
type JobID struct {
	ID   uint64
	Task int64
}

var jobIDParts = regexp.MustCompile(`^(\d+)(?:([_.+])(\d+))?$`)

// ParseJobID reads a job (123), a task of an array (123_4, or Grid Engine's 123.4), or a component
// of a heterogeneous job (123+1). A component becomes its own id, the leader's plus its offset.
func ParseJobID(text string) (JobID, error) {
	if parts := jobIDParts.FindStringSubmatch(strings.TrimSpace(text)); parts != nil {
		id, idErr := strconv.ParseUint(parts[1], 10, 64)
		suffix, suffixErr := strconv.ParseUint("0"+parts[3], 10, 32)
		switch isTask := parts[2] == "_" || parts[2] == "."; {
		case idErr != nil || suffixErr != nil:
		case isTask:
			return JobID{id, int64(suffix)}, nil
		case id+suffix >= id:
			return JobID{id + suffix, NoTask}, nil
		}
	}
	return JobID{}, fmt.Errorf("%.64q is not a job id such as 123, 123_4 or 123+1", text)
}

// String returns a form that ParseJobID reads.
func (j JobID) String() string {
	if j.Task == NoTask {
		return strconv.FormatUint(j.ID, 10)
	}
	return fmt.Sprintf("%d_%d", j.ID, j.Task)
}
