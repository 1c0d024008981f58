package convert

import "github.com/sluice-hpc/sluice/schemas"

// The layout of a version, from the most significant bits down:
//
//	 1  the report has an allocation
//	 2  ended, running or pending
//	42  when an open run was observed, in milliseconds; all ones for an ended run
//	19  the first task of a range, or else singleRun plus the facts that the report states
//	32  the sequence of its message
//	26  the revision of the rates
//	 6  how many reports the row was put together from; 0 for the row of one
//
// Two reports in one message may tie. ClickHouse then keeps the row that was inserted last, which is the later one.
const (
	observedBits    = 42
	fullnessBits    = 19
	reportCountBits = 6
	// singleRun is above any range's first task, and above the fullness of any report of format 1.
	singleRun = 0x7F000
	// allFacts is what `import --replace` counts as.
	allFacts = uint64(len(Facts)) + 1
	// observedMask has the bits of the time of observation.
	observedMask = (1<<observedBits - 1) << fullnessBits
)

// version ranks a report among those of its run, by the events alone.
func version(report *schemas.Report, revision uint64) schemas.Version {
	pricing := revision << reportCountBits & (1<<32 - 1)
	if report.FormatVersion == 1 {
		return schemas.Version{High: format1Rank(report.Job), Low: report.Hash<<32 | pricing}
	}
	return schemas.Version{High: progress(report.Job) | rankedFacts(report), Low: report.Sequence<<32 | pricing}
}

// progress is the first step of the order: how far the run had come when it was reported.
func progress(job *schemas.Job) uint64 {
	rank := stageAndObservation(job)
	if job.End != 0 {
		rank |= observedMask
	}
	if job.FirstTask != nil {
		return rank | rangeRank(job)
	}
	return rank | singleRun
}

// stageAndObservation returns the top 45 bits of a version. A report was observed at the time of its scrape or, for
// a file, at the last instant that the record proves.
func stageAndObservation(job *schemas.Job) uint64 {
	var allocated, phase uint64
	observed := job.Submit
	if started(job) {
		allocated, phase = 1, 1
		observed = job.Start + job.Elapsed + job.Suspended
	}
	if job.End != 0 {
		phase, observed = 2, job.End
	}
	if job.Traits().Has(schemas.TraitLatestIsAttemptZero) {
		// A job may wait again after it has run, so of two open reports the later wins, allocation or none.
		allocated, phase = 1, max(phase, 1)+countTrue(job.End != 0 && started(job))
		observed = max(observed, job.Eligible)
	}
	if observed *= 1000; job.ScrapedMs != 0 {
		observed = job.ScrapedMs
	}
	return allocated<<63 | phase<<61 | uint64(observed)<<fullnessBits
}

// rangeRank orders the reports of a range of tasks. A range shrinks from below, so the higher one is the later.
func rangeRank(job *schemas.Job) uint64 { return uint64(min(*job.FirstTask, 1<<18-1)) }

// Facts are what figures rest on, in the words that messages use.
var Facts = [...]string{"user", "account", "partition", "GPUs", "exact GPU model", "submit time", "start", "end"}

// StatedFacts says, for each of Facts, whether the job's record states it. A record that may be an imitation states
// neither start nor end, so that it loses to a true end whose start is in another report.
func StatedFacts(job *schemas.Job) [len(Facts)]bool {
	traits := job.Traits()
	return [...]bool{
		job.User != "", job.Account != "", job.Partition != "", !job.GpusUnlisted, job.GpuModel != "",
		!traits.Has(schemas.TraitNoSubmitTime), !traits.Has(schemas.TraitStartUnseen | schemas.TraitEndInDoubt),
		!traits.Has(schemas.TraitEndInDoubt),
	}
}

// facts is the second step of the order. In a range's version, its first task takes their place.
func facts(job *schemas.Job) uint64 {
	if job.FirstTask != nil {
		return 0
	}
	stated := StatedFacts(job)
	return countTrue(stated[:]...)
}

func rankedFacts(report *schemas.Report) uint64 {
	if report.Replaces && report.Job.FirstTask == nil {
		return allFacts
	}
	return facts(report.Job)
}

func countTrue(conditions ...bool) (count uint64) {
	for _, holds := range conditions {
		if holds {
			count++
		}
	}
	return count
}

// format1Rank orders the reports of format 1 among themselves, as that format did: by the time of observation even
// if the run has ended, then by how full the record is. The hash of the content breaks ties.
func format1Rank(job *schemas.Job) uint64 {
	rank := stageAndObservation(job)
	if job.FirstTask != nil {
		return rank | rangeRank(job)
	}
	quality, traits := uint64(1), job.Traits()
	for _, has := range [...]bool{
		job.GpuModel != "", !job.GpusUnlisted, traits.Has(schemas.TraitPreferred), !traits.Has(schemas.TraitSecondHand),
		job.JobId != 0,
	} {
		quality = quality<<1 | countTrue(has)
	}
	return rank | quality<<13 | countTrue(
		job.User != "", job.Account != "", job.Partition != "", job.Group != "", job.Qos != "", job.Nodes != "",
		job.Name != "", job.Requested != "", job.Eligible != 0, job.TimeLimit != 0, job.ExitCode != nil,
		job.CpuSeconds != nil, job.Command != "", job.WorkDir != "", job.ResourceIds != "",
	)
}
