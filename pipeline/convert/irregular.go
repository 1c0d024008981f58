package convert

import (
	"github.com/zeebo/xxh3"

	"github.com/sluice-hpc/sluice/schemas"
)

// IndexEntry returns a report's entry in the index of the jobs stream.
func IndexEntry(report *schemas.Report) schemas.IndexEntry {
	job := report.Job
	entry := schemas.IndexEntry{Sequence: report.Sequence, Change: report.Change}
	mark := func(reason schemas.Irregular, holds bool) {
		if holds {
			entry.Irregular |= reason
		}
	}
	ran := started(job)
	mayBePiece := job.End != 0 && (ran && onTheHour(job.Start, job.StartEdge) || onTheHour(job.End, job.EndEdge))
	mark(schemas.IrregularOpen, job.End == 0)
	mark(schemas.IrregularOnTheHour, mayBePiece)
	mark(schemas.IrregularRepeatedHour, job.RepeatedSeconds != 0)
	mark(schemas.IrregularResized, job.State == schemas.StateResizing)
	mark(schemas.IrregularNoNodes, ran && job.Nodes == "" && job.ResourceIds == "")
	mark(schemas.IrregularLabels, job.Group == "" || job.Qos == "" || job.Wckey != "" || job.Reservation != "")
	mark(schemas.IrregularReplaces, report.Replaces)
	mark(schemas.IrregularFormat1, report.FormatVersion == 1)
	if mayBePiece || job.State == schemas.StateResizing {
		entry.Shape = uint32(xxh3.HashStringSeed(job.Allocated, uint64(job.Start)<<32|uint64(job.End)))
	}
	if (job.Group == "") != (job.Qos == "") { // two such records may each state what the other lacks
		entry.Shape += 1 + uint32(countTrue(job.Group == ""))
	}
	entry.Shape += statedUse(job) << 2
	entry.Shape += uint32(countTrue(job.Wckey != "")<<24 | countTrue(job.Reservation != "")<<25)
	return entry
}

// NeedsReconciling reports whether Reconcile may give another result than the report with the greatest version does.
// That takes two reports that are irregular in different ways. If one is of the open run and the other of the ended
// run, the second simply wins, unless the first may know something that the second has lost.
func NeedsReconciling(entries []schemas.IndexEntry) bool {
	const reachesOpenReports = schemas.IrregularRepeatedHour | schemas.IrregularResized | schemas.IrregularNoNodes |
		schemas.IrregularLabels
	for i, a := range entries {
		for _, b := range entries[:i] {
			differences := a.Irregular ^ b.Irregular
			sameStage := differences&schemas.IrregularOpen == 0
			if differences&reachesOpenReports != 0 || sameStage && (differences != 0 || a.Shape != b.Shape) {
				return true
			}
		}
	}
	return false
}
