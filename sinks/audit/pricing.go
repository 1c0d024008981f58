package audit

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

func (a *Audit) checkOpenRuns(context.Context) ([]Finding, error) {
	return a.noted(schemas.NoteOpenPastLimit, 0)
}

func (a *Audit) checkGPUs(context.Context) ([]Finding, error) {
	// Only the scheduler can mend a count that it never took, so that is a notice.
	return a.noted(schemas.NoteGPUModelUnknown|schemas.NoteGPUTypeUnknown|schemas.NoteNoRGU|schemas.NoteResourcesUnknown|
		schemas.NoteNodeSizeUnknown, schemas.NoteGPUCountUnknown)
}

func (a *Audit) checkRates(context.Context) ([]Finding, error) {
	// A partition may well give its GPUs no weight.
	return a.noted(schemas.NoteNoRates|schemas.NoteBillingModeUnknown, schemas.NoteNoGPUWeight)
}

// noted turns the runs that carry some reason codes into findings.
func (a *Audit) noted(faults, notices schemas.Notes) ([]Finding, error) {
	tallies, err := a.tallies()
	var findings []Finding
	for _, n := range Noted(a.Book, tallies, faults|notices) {
		findings = append(findings, Finding{
			Cluster: n.Cluster, Fault: n.Note&faults != 0, GPUHours: n.GPUHours, Remedy: n.Remedy,
			Cause: fmt.Sprintf("%s that started %s, noted %s: %s",
				Count(n.Runs, "run"), Days(n.FirstStart, n.LastStart), n.Code().Code, n.Code().Meaning),
		})
	}
	return findings, err
}

// Mismatches have risen on a day with this many, and this share of the audited runs.
// Single ones come from requeues whose first run is not on record.
const (
	leastMismatches    = 2
	leastMismatchShare = 0.02
	// Days with mismatches that are this close belong to one change.
	mismatchBreakDays = 14
)

func (a *Audit) checkMismatches(ctx context.Context) ([]Finding, error) {
	tallies, err := a.tallies()
	if err != nil || !slices.ContainsFunc(tallies, func(t Tally) bool { return t.Notes()&schemas.NoteBillingMismatch != 0 }) {
		return nil, err
	}
	mismatches, err := ReadMismatches(ctx, a.Reader, a.Extent)
	if err != nil {
		return nil, err
	}
	days, err := a.days()
	audited := map[Day]uint64{}
	for _, day := range days {
		audited[Day{Cluster: day.Cluster, Partition: day.Partition, Day: day.Day}] = day.Audited
	}
	risen := func(m Mismatches) bool {
		of := audited[Day{Cluster: m.Cluster, Partition: m.Partition, Day: m.Day}]
		return float64(m.Runs) >= leastMismatchShare*float64(of)
	}
	var findings []Finding
	for _, stretch := range stretches(slices.DeleteFunc(mismatches, func(m Mismatches) bool { return !risen(m) }),
		func(a, b Mismatches) bool {
			return a.Cluster == b.Cluster && a.Partition == b.Partition && b.Day-a.Day <= mismatchBreakDays
		}) {
		first, runs, hours := stretch[0], uint64(0), 0.0
		for _, day := range stretch {
			runs, hours = runs+day.Runs, hours+day.GPUHours
		}
		findings = append(findings, Finding{
			Cluster: first.Cluster, Fault: runs >= leastMismatches, GPUHours: hours,
			Cause: fmt.Sprintf("in partition %s, the rates in force do not give the billing of %s that started from %s to %s",
				first.Partition, Count(runs, "run"), instant(first.First), instant(stretch[len(stretch)-1].Last)),
			Remedy: fmt.Sprintf("the weights probably changed by %s: add that slurm.conf with `sluice rates add`, or see\n"+
				"`sluice rates infer --cluster %s` and `sluice explain --cluster %[2]s %d`", instant(first.First), first.Cluster, first.FirstJob),
		})
	}
	return findings, err
}

func (a *Audit) checkCapacity(ctx context.Context) ([]Finding, error) {
	days, err := a.days()
	if err != nil {
		return nil, err
	}
	var seconds int64
	for _, series := range byCluster(days) {
		seconds += int64(len(series)) * daySeconds
	}
	// The slots are as short as so many of them allow: a second for a day's history,
	// an hour for a decade's.
	const slots = 100_000
	excesses, err := ReadExcesses(ctx, a.Reader, a.Extent, seconds/slots+1)
	var findings []Finding
	for _, e := range excesses {
		findings = append(findings, Finding{
			Cluster: e.Cluster, Fault: true, GPUHours: e.GPUHours,
			Cause: prose.Sprintf("more GPUs were in use than the cluster has, first at %s, and up to %d of %d", instant(e.First), e.InUse, e.Installed),
			Remedy: "if nodes were added, add the slurm.conf of that time with `sluice rates add`; otherwise look for runs that\n" +
				"were never closed, or that were imported twice under different time zones",
		})
	}
	return findings, err
}

func (a *Audit) checkStaleRates(ctx context.Context) ([]Finding, error) {
	days, err := a.days()
	if err != nil {
		return nil, err
	}
	var findings []Finding
	for _, series := range byCluster(days) {
		extent := a.Extent
		extent.Cluster = series[0].Cluster
		var starts, revisions []uint32
		for _, change := range a.Book.Repricings {
			if (change.Cluster == "" || change.Cluster == extent.Cluster) && mayBeStale(series, change) {
				starts, revisions = append(starts, uint32(change.From)), append(revisions, uint32(change.Revision))
			}
		}
		if len(starts) == 0 {
			continue
		}
		stale, err := ReadStaleRuns(ctx, a.Reader, extent, starts, revisions)
		if err != nil {
			return nil, err
		}
		if stale.Runs > 0 {
			findings = append(findings, Finding{
				Cluster: extent.Cluster, Fault: true, GPUHours: stale.GPUHours,
				Cause:  "the rates have changed since the pricing of " + Count(stale.Runs, "run"),
				Remedy: "a running `sluice work` re-prices them (see `sluice status`); or run `sluice replay --cluster " + extent.Cluster + "`",
			})
		}
	}
	return findings, nil
}

func mayBeStale(days []Day, change rates.Repricing) bool {
	return slices.ContainsFunc(days, func(day Day) bool {
		return uint64(day.OldestRevision) < change.Revision && int64(day.Day+1)*daySeconds > change.From
	})
}
