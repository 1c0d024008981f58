package scrape

import (
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
)

// arrays holds what a pass has seen of each array, by the array's id.
//
// The tasks that wait behind an array's throttle are one record, which has the array's own id. It is not eligible, so
// it is in no window. Only the tasks that have started reveal that there is an array to ask about.
type arrays map[uint64]seenArray

type seenArray struct {
	user, account string
	// hasNews is whether a task is new or has changed, and hasOwnRecord whether the record with the array's id came.
	hasNews, hasOwnRecord bool
}

func (a arrays) note(job *schemas.Job, isNews bool) {
	if job.ArrayId == 0 || job.Traits().Has(schemas.TraitTasksAreJobs) {
		return
	}
	seen, known := a[job.ArrayId]
	if !known {
		// A reader may reuse the memory of a job's strings.
		seen.user, seen.account = strings.Clone(job.User), strings.Clone(job.Account)
	}
	seen.hasNews = seen.hasNews || isNews
	seen.hasOwnRecord = seen.hasOwnRecord || job.JobId == job.ArrayId
	a[job.ArrayId] = seen
}

// withUnseenTasks returns the ids to ask about. An array with no news was asked about in an earlier pass.
func (a arrays) withUnseenTasks() (ids []uint64) {
	for id, seen := range a {
		if seen.hasNews && !seen.hasOwnRecord {
			ids = append(ids, id)
		}
	}
	return ids
}

// hasWaiting reports whether a job is the waiting part of one of the arrays, and not an older one with the same id.
func (a arrays) hasWaiting(job *schemas.Job) bool {
	seen, known := a[job.ArrayId]
	return known && job.State == schemas.StatePending && job.End == 0 &&
		job.User == seen.user && job.Account == seen.account
}
