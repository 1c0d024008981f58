package pbs

import "github.com/sluice-hpc/sluice/schemas"

// A record such as D or z has only an id. If its job began in a part of the log that is not being read, the record is
// passed on as a change of state, which the ledger matches with the job whenever that part is imported.

// unmatched is what such records say of a run whose end may still come. The fields are exported for gob.
type unmatched struct {
	// At is the Unix time of the last of them.
	At                    int64
	WasSuspended, Deleted bool
}

// changeOfState gives the state that each kind of bare record leads to.
var changeOfState = map[byte]string{
	deleted: schemas.StateCancelled, aborted: schemas.StateCancelled, requeued: schemas.StateRequeued,
	suspended: schemas.StateSuspended, resumed: schemas.StateRunning,
}

func (t *tracker) recordOfUnknownJob(kind byte, id jobID, at int64) error {
	state := changeOfState[kind]
	// Only an array's parent has a Q. If that was read, so was the S of any subjob that has started.
	if parent := t.Jobs[jobID{id.Number, wholeArray}]; id.Task >= 0 && parent != nil && t.Jobs[id] == nil {
		if state != schemas.StateCancelled {
			return nil
		}
		return t.cancel(id, parent, at)
	}
	if t.Unmatched == nil || len(t.Unmatched) == maxOpenJobs {
		t.Unmatched = map[jobID]unmatched{}
	}
	seen := t.Unmatched[id]
	seen.At, seen.Deleted = at, seen.Deleted || state == schemas.StateCancelled
	seen.WasSuspended = seen.WasSuspended || kind == suspended || kind == resumed
	t.Unmatched[id] = seen
	return t.emitChange(id, state, at)
}

// takeUnmatched applies such records to a run that ends. Until the ledger has the rest of the log, a run that is known
// to have been suspended counts for the time that its node measured.
func (t *tracker) takeUnmatched(id jobID, job *openJob, a *attributes) {
	seen, found := t.Unmatched[id]
	if delete(t.Unmatched, id); !found || !job.Run.StartUnseen || seen.At < a.start {
		return
	}
	job.Deleted = seen.Deleted
	if walltime, ok := parseDuration(a.walltime); ok && seen.WasSuspended && !job.Run.Phased {
		job.Run.Suspended = max(a.end-a.start-walltime, 0)
	}
}
