package schemas

import "fmt"

// Traits is a set of the ways in which schedulers' records differ. A reader states them with each job, and the
// ledger stores them with each run, so that no later stage needs to know the schedulers.
type Traits uint32

// The bits are stored: add new ones at the end.
const (
	// TraitTasksAreJobs means that every task of an array, and every resubmission, is a job with an id of its own.
	// That id is the run's key, and resubmit_of chains the attempts.
	TraitTasksAreJobs Traits = 1 << iota
	// TraitTasksShareID means that the tasks of an array all have the array's id, so monitoring cannot tell them apart.
	TraitTasksShareID
	// TraitResourceIDs means that what a run held is given by resource_ids, and not by its list of TRES.
	TraitResourceIDs
	// TraitMasterNodeOnly means that the record names only the first node of a parallel job.
	TraitMasterNodeOnly
	// TraitNoEligibleTime means that a job without an eligible time has queued since its submission.
	// Otherwise such a job was never free to start.
	TraitNoEligibleTime
	// TraitReportsBackfill means that the record says whether the run was backfilled.
	TraitReportsBackfill
	// TraitSecondHand means that another tool rewrote the record, and may have renamed its GPUs.
	TraitSecondHand
	// TraitPreferred marks the most exact of the formats of a scheduler that has several.
	TraitPreferred
	// TraitUnreadCell means that a field on which no usage rests was cut short, too long or not understood.
	TraitUnreadCell
	// TraitNoSubmitTime means that the record has none. The run's start, or else its end, stands in for it.
	TraitNoSubmitTime
	// TraitRawIDOnly means that the record does not say whether the job is a task of an array.
	TraitRawIDOnly
	// TraitReportsWCKey and TraitReportsReservation mean that a record which names none had none.
	TraitReportsWCKey
	TraitReportsReservation
	// TraitIDsFromZero means that 0 is an id like any other.
	TraitIDsFromZero
	// TraitLatestIsAttemptZero means that all the runs of a job keep its submit time. Attempt 0 is whichever is the
	// latest, so it may wait again after it has run. A run that another follows moves to Job.EarlierAttempt.
	TraitLatestIsAttemptZero
	// TraitStartUnseen means that the record which opened the run was not read, and may come with another import.
	TraitStartUnseen
	// TraitWholeNodes means that the run held all of its nodes, while its list of resources has only its request.
	TraitWholeNodes
	// TraitSiteResourceOnNodes means that the run held, on its nodes, some resource that the site has defined and that
	// is counted in whole units. A licence is not on a node, and scratch space has a size.
	TraitSiteResourceOnNodes
	// TraitEndInDoubt means that the record which ended the run, or changed the job's state, stood where a user's text
	// could have imitated it.
	TraitEndInDoubt
	// TraitSizeInDoubt means that every record which tells what the run holds stood in such a place.
	TraitSizeInDoubt
	// TraitSuspensionInDoubt means that a record which suspended or resumed the run stood in such a place.
	TraitSuspensionInDoubt
	// TraitUnproven means that the run's usage is left out, because it rests on records that may be imitations.
	TraitUnproven
	// TraitSizedByStart narrows TraitSizeInDoubt: the size is that of a doubtful start, and no record has changed it.
	TraitSizedByStart
)

// TraitsOfPartialKey mark a run whose key may differ from the one that a fuller record of it has.
const TraitsOfPartialKey = TraitNoSubmitTime | TraitRawIDOnly

// Has reports whether the set has the trait.
func (t Traits) Has(trait Traits) bool { return t&trait != 0 }

// SQL returns the condition that a run has the trait. The run is a row of `runs` under the given alias.
func (t Traits) SQL(alias string) string {
	return fmt.Sprintf("(bitAnd(%s.traits, %d) != 0)", alias, t)
}

// impliedTraits are the traits of an event that states none, as those of format 1 do not. The table is closed:
// the readers of later formats state theirs.
var impliedTraits = [...]Traits{
	Format_FORMAT_SARC:       TraitSecondHand,
	Format_FORMAT_SLURM_JSON: TraitReportsBackfill,
	Format_FORMAT_SLURM_TEXT: TraitReportsBackfill | TraitPreferred,
	Format_FORMAT_GRIDENGINE: TraitTasksShareID | TraitMasterNodeOnly | TraitNoEligibleTime,
	Format_FORMAT_OAR:        TraitTasksAreJobs | TraitResourceIDs | TraitNoEligibleTime,
}

// Traits returns the traits of the record that the job was read from.
func (j *Job) Traits() Traits {
	if j.StatedTraits == 0 && uint(j.Format) < uint(len(impliedTraits)) {
		return impliedTraits[j.Format]
	}
	return Traits(j.StatedTraits)
}

// SetTraits states a job's traits, after its format. Those that the format implies are left out, so that a record
// gives the same event as it did in format 1.
func (j *Job) SetTraits(traits Traits) {
	if j.Traits() != traits {
		j.StatedTraits = uint32(traits)
	}
}
