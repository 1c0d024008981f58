package convert

import (
	"cmp"

	"github.com/sluice-hpc/sluice/schemas"
)

// A record without a submit time, or with only a raw id, may give its run another key than a fuller record does.
// This file finds such pairs of rows, and says which of the two stays.

// PartialKeys indexes some rows whose keys are partial.
type PartialKeys map[lookupKey][]*schemas.RunIdentity

// lookupKey is a job and its task, a raw id with NoTask, or else only an instant.
type lookupKey struct {
	id       uint64
	task, at int64
}

// lookupKeys returns the keys of which two rows of one run share at least one.
func lookupKeys(row *schemas.RunIdentity) []lookupKey {
	keys := []lookupKey{{id: row.Key.ID, task: row.Key.Task}}
	switch {
	case lacksRawID(row) || row.Traits.Has(schemas.TraitRawIDOnly):
		keys = append(keys, lookupKey{at: cmp.Or(row.Start, row.Until)})
	case row.Key.Task != schemas.NoTask:
		keys = append(keys, lookupKey{id: row.JobID, task: schemas.NoTask})
	}
	return keys
}

func lacksRawID(row *schemas.RunIdentity) bool {
	return row.Key.Task != schemas.NoTask && row.JobID == 0
}

// Add indexes a row.
func (p PartialKeys) Add(row schemas.RunIdentity) {
	for _, key := range lookupKeys(&row) {
		p[key] = append(p[key], &row)
	}
}

// Duplicate is two rows of one run.
type Duplicate struct{ Kept, Dropped schemas.RunIdentity }

// DuplicatesOf returns the pairs that a row makes with indexed rows whose keys are less complete.
func (p PartialKeys) DuplicatesOf(fuller schemas.RunIdentity) (pairs []Duplicate) {
	for _, key := range lookupKeys(&fuller) {
		for _, partial := range p[key] {
			switch {
			case partial.Key == fuller.Key || !isLessComplete(partial.Traits, fuller.Traits):
			case key.id == 0 && !mayBeTask(partial, &fuller) && !mayBeTask(&fuller, partial):
			case !haveSameTimes(partial, &fuller):
			case !fuller.Ended && (partial.Ended || partial.Until > fuller.Until):
				pairs = append(pairs, Duplicate{Kept: *partial, Dropped: fuller})
			default:
				pairs = append(pairs, Duplicate{Kept: fuller, Dropped: *partial})
			}
		}
	}
	return pairs
}

// isLessComplete orders keys: whole, then with only a raw id, then without a submit time, then with neither.
func isLessComplete(a, b schemas.Traits) bool {
	gaps := func(t schemas.Traits) uint64 {
		return 2*countTrue(t.Has(schemas.TraitNoSubmitTime)) + countTrue(t.Has(schemas.TraitRawIDOnly))
	}
	return gaps(a) > gaps(b)
}

// mayBeTask reports whether a run with only a raw id can be a task whose raw id is not known. Tasks that
// have one owner and the same times cannot be told apart, and a dump that has one of them is taken to have them all.
func mayBeTask(raw, task *schemas.RunIdentity) bool {
	sameOwner := raw.User == task.User || raw.User == "" || task.User == ""
	outlasts := func(a, b *schemas.RunIdentity) bool { return b.Ended && a.Until > b.Until }
	return raw.Traits.Has(schemas.TraitRawIDOnly) && lacksRawID(task) && raw.Key.ID >= task.Key.ID &&
		sameOwner && !outlasts(raw, task) && !outlasts(task, raw)
}

// haveSameTimes tells one run of a job from its others. The submit time does so where both rows have it.
func haveSameTimes(partial, fuller *schemas.RunIdentity) bool {
	switch {
	case !partial.Traits.Has(schemas.TraitNoSubmitTime):
		return partial.Key.Submit == fuller.Key.Submit
	case fuller.Start == 0 && !fuller.Ended:
		return fuller.Key.Submit <= partial.Key.Submit
	case fuller.Start == 0 || partial.Start == 0:
		return fuller.Start == partial.Start && fuller.Until == partial.Until
	}
	return partial.Start == fuller.Start || partial.Start < fuller.Until && fuller.Start < partial.Until
}
