package audit

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sinks/table"
)

const (
	// A day is compared with the median of up to so many ordinary days before it.
	baselineDays = 14
	// A day is thin below this share of the median. Weekends stay well above it.
	thinShare = 0.15
	// A quiet cluster has empty days by chance, so this many runs must be missing.
	leastMissingRuns = 50
	leastDailyRuns   = 4
)

// byCluster adds up the partitions of each day, and returns each cluster's days.
func byCluster(days []Day) [][]Day {
	var sums []Day
	for _, parts := range stretches(days, func(a, b Day) bool { return a.Cluster == b.Cluster && a.Day == b.Day }) {
		sum := parts[0]
		for _, part := range parts[1:] {
			sum.Runs, sum.GPUHours = sum.Runs+part.Runs, sum.GPUHours+part.GPUHours
			sum.OldestRevision = min(sum.OldestRevision, part.OldestRevision)
		}
		sums = append(sums, sum)
	}
	return stretches(sums, func(a, b Day) bool { return a.Cluster == b.Cluster })
}

// typical returns the median runs and GPU-hours of some days.
func typical(days []Day) (runs, gpuHours float64) {
	var counts, hours []float64
	for _, day := range days {
		counts, hours = append(counts, float64(day.Runs)), append(hours, day.GPUHours)
	}
	slices.Sort(counts)
	slices.Sort(hours)
	return counts[(len(days)-1)/2], hours[(len(days)-1)/2]
}

const gapRemedy = "import that period, or run " +
	"`sluice check --against-scheduler --repair --cluster %s --from %s --to %s`;\n" +
	"if the cluster was down, list the period under downtimes in the site file"

// checkGaps finds thin days between ordinary ones. Thin days at either end of the
// history are only where the data stops.
func (a *Audit) checkGaps(context.Context) ([]Finding, error) {
	days, err := a.days()
	var findings []Finding
	for _, series := range byCluster(days) {
		var ordinary []Day
		var thinRuns uint64
		var thinHours float64
		for _, day := range series {
			if len(ordinary) >= 3 {
				usualRuns, usualHours := typical(ordinary[max(len(ordinary)-baselineDays, 0):])
				if float64(day.Runs) < thinShare*usualRuns {
					thinRuns, thinHours = thinRuns+day.Runs, thinHours+day.GPUHours
					continue
				}
				from, to := int64(ordinary[len(ordinary)-1].Day+1)*daySeconds, int64(day.Day)*daySeconds
				length := a.daysUp(day.Cluster, from, to)
				// One thin day that is not empty is a holiday as often as a fault.
				isHoliday := length <= 1 && thinRuns > 0
				if usualRuns >= leastDailyRuns && usualRuns*length-float64(thinRuns) >= leastMissingRuns && !isHoliday {
					findings = append(findings, Finding{
						Cluster: day.Cluster, Fault: true, GPUHours: max(usualHours*length-thinHours, 0),
						Cause: table.Prose.Sprintf("%s started %s, where about %.0f are usual",
							table.Counted(thinRuns, "run"), Days(from, to-1), usualRuns*length),
						Remedy: fmt.Sprintf(gapRemedy, day.Cluster, table.UnixInstant(from), table.UnixInstant(to)),
					})
				}
			}
			ordinary, thinRuns, thinHours = append(ordinary, day), 0, 0
		}
	}
	return findings, err
}

// daysUp counts the days in [from, to) that no declared downtime touches.
func (a *Audit) daysUp(cluster string, from, to int64) (days float64) {
	history := a.Book.Cluster(cluster)
	for day := from; day < to; day += daySeconds {
		if !slices.ContainsFunc(history.Settings.Downtimes, func(downtime site.Span) bool {
			since, until := history.Bounds(downtime)
			return since < day+daySeconds && day < until
		}) {
			days++
		}
	}
	return days
}
