package report_test

import (
	"cmp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
)

var sizes = map[float64]string{1: "1", 2: "2", 3: "3-4", 6: "5-8", 8: "5-8", 12: "9-16", 18: "17-32", 48: "33-64"}

func TestWaitsEqualPlainGo(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		q, want, waits := w.question(pick(w, "", "week")), sheet{}, map[string][]float64{}
		for _, period := range q.periods() {
			for _, r := range w.only(func(r *run) bool { return r.Start >= period.from && r.Start < period.to }) {
				size := sizes[cmp.Or(orZero(r.GPUs), orZero(r.CPUs))]
				if size += map[bool]string{true: " GPU", false: " CPU"}[orZero(r.GPUs) > 0]; r.GPUs == nil {
					size = "unknown"
				}
				key := period.label + "|" + r.Job.Partition + "|" + size
				f := want.row(key)
				waits[key] = append(waits[key], float64(r.Start-r.Job.Eligible))
				f["jobs"]++
				f["mean_held"] += float64(r.Job.Eligible - r.Job.Submit)
				f["backfilled_share"] += one(r.Job.Backfilled)
				f["time_used_share"] += float64(r.Elapsed()) * one(r.Job.TimeLimit > 0)
				f["asked"] += float64(r.Job.TimeLimit)
				cpuHours := orZero(r.CPUs) * float64(r.Elapsed()) / hour
				f["timeout_cpu_hours"] += cpuHours * one(r.Job.State == "TIMEOUT")
				f["node_fail_cpu_hours"] += cpuHours * one(r.Job.State == "NODE_FAIL")
			}
		}
		for key, f := range want {
			sorted := slices.Sorted(slices.Values(waits[key]))
			for column, level := range (figures{"wait_p50": 0.5, "wait_p90": 0.9, "wait_p99": 0.99, "wait_max": 1}) {
				place := level * float64(len(sorted)-1)
				below := int(place)
				f[column] = sorted[below] + (place-float64(below))*(sorted[min(below+1, len(sorted)-1)]-sorted[below])
			}
			f["mean_held"] /= f["jobs"]
			f["backfilled_share"] /= f["jobs"]
			f["time_used_share"] /= f["asked"]
			delete(f, "asked")
		}
		requireSheet(t, want, w.ask(report.Waits, q.pairs("by=partition,size", "lost=cpu_hours")...), "period",
			"partition", "size")
	})
}

func TestWhyJobsWaited(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	start := unix("2025-01-01")
	seen, reused := ranFor(1, start, hour), ranFor(1, start+30*day, hour)
	seen.Job.Submit, seen.Job.Reason = start-hour, "Priority"
	s.write(seen, reused)
	s.writeRest("a", &schemas.Batch{Priorities: []*schemas.Priority{
		{JobId: 1, At: start - 600, Age: 1, FairShare: 50, Total: 51},
		{JobId: 1, At: start - 60, Age: 2, FairShare: 50, Total: 52},
	}})
	assert.Equal(t, []string{"|0|NULL|NULL", "Priority|3600|2|52"},
		keysOf(s.ask(report.Waits, "by=reason", "priority=true"), "reason", "mean_held", "priority_age",
			"priority_total"))
}
