package audit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
)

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
	hasMismatch := func(t Tally) bool { return t.Notes()&schemas.NoteBillingMismatch != 0 }
	if err != nil || !slices.ContainsFunc(tallies, hasMismatch) {
		return nil, err
	}
	mismatches, err := readMismatches(ctx, a.Reader, a.Extent)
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
		last := stretch[len(stretch)-1].Last
		since, until := table.Instant(first.First), table.Instant(last)
		findings = append(findings, Finding{
			Cluster: first.Cluster, Fault: runs >= leastMismatches, GPUHours: hours,
			Runs: runsBetween(first.First.Unix(), last.Unix(),
				"note", schemas.NoteBillingMismatch.Codes()[0].Code, "partition", query.Literal(first.Partition)),
			Cause: fmt.Sprintf("in partition %s, the rates in force do not give the billing of %s "+
				"that started from %s to %s", first.Partition, table.Counted(runs, "run"), since, until),
			Remedy: fmt.Sprintf("the weights probably changed by then: %s;\n"+
				"or see `sluice rates infer --cluster %s` and `sluice explain --cluster %[2]s %d`",
				addSlurmConf(first.Cluster, first.First.Unix()), first.Cluster, first.FirstJob),
		})
	}
	return findings, err
}

// Mismatches sums the runs of one partition and day whose billing is unexplained.
type Mismatches struct {
	Cluster   string    `ch:"cluster"`
	Partition string    `ch:"partition"`
	Day       uint32    `ch:"day"`
	Runs      uint64    `ch:"runs"`
	GPUHours  float64   `ch:"hours"`
	First     time.Time `ch:"first"`
	Last      time.Time `ch:"last"`
	FirstJob  uint64    `ch:"first_job"`
}

// readMismatches returns the days with unexplained billing, by cluster, partition and day.
func readMismatches(ctx context.Context, r *report.Reader, e Extent) ([]Mismatches, error) {
	return query.Select[Mismatches](ctx, r.Conn(), e.query(`
		SELECT cluster, partition, toUInt32(intDiv(toUInt32(start_time), 86400)) AS day,
			count() AS runs, ifNull(sum(gpu_hours), 0) AS hours,
			min(start_time) AS first, max(start_time) AS last, argMin(job_id, start_time) AS first_job
		FROM billing_mismatches WHERE cause = 'unexplained' AND `+within+`
		GROUP BY ALL ORDER BY cluster, partition, day`))
}
