package report_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
)

const year = 365 * day

// used returns an award's years and unknown GPU-hours up to a time.
func (w *world) used(a *schemas.Award, until int64) (years, unknownHours float64) {
	for _, r := range w.runs {
		if a.Cluster != "" && a.Cluster != r.cluster || !strings.HasPrefix(r.Job.Account, a.Name) &&
			!slices.Contains(a.Accounts, r.Job.Account) {
			continue
		}
		seconds, _ := r.ranIn(span{from: a.Start, to: min(a.End, until)})
		rates := r.rates()
		rate, lacking := rates["cpu_hours"], 0.
		switch {
		case a.Resource == "gpu" && a.Billed:
			rate, lacking = orZero(r.BilledGPUs), orZero(r.GPUs)*one(r.BilledGPUs == nil)
		case a.Resource == "gpu":
			rate = rates["gpu_hours"]
		case a.Resource == "rgu" && a.Billed:
			rate, lacking = rates["billed_rgu_hours"], rates["unknown_billed_gpu_hours"]
		case a.Resource == "rgu":
			rate, lacking = rates["rgu_hours"], rates["unknown_gpu_hours"]
		}
		years, unknownHours = years+rate*seconds/year, unknownHours+lacking*seconds/hour
	}
	return years, unknownHours
}

func TestAllocationsEqualPlainGo(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		q := w.question("day")
		var awards []*schemas.Award
		for i := range 18 {
			start := w.begin + w.random.Int64N(15*day)
			awards = append(awards, &schemas.Award{
				Name: pick(w, "lab", "other"), Accounts: pick(w, nil, []string{"other"}), Cluster: pick(w, "", "a"),
				Start: start,
				End:   start + 10*day + w.random.Int64N(60*day), Resource: []string{"rgu", "gpu", "cpu"}[i%3],
				Years: pick(w, 0.3, 2, 6), Billed: i%2 == 0, Average: i%5 == 0,
			})
		}
		w.publishSite(&schemas.SiteEvent{Awards: &schemas.Awards{Awards: awards}})

		want, burn, runsOut := sheet{}, sheet{}, map[string]string{}
		for _, a := range awards {
			key := stamp(a.Start, q.zone)
			years, unknownHours := w.used(a, q.to)
			pace := years / a.Years / (float64(min(a.End, q.to)-a.Start) / float64(a.End-a.Start))
			want[key] = figures{
				"used_years": years, "left_years": a.Years - years, "pace": pace, "unknown_gpu_hours": unknownHours,
			}
			if runsOut[key] = null; !a.Average && pace > 1 {
				lasts := int64(math.Floor(float64(a.End-a.Start) / pace))
				runsOut[key] = time.Unix(a.Start+lasts, 0).In(q.zone).Format(time.DateOnly)
			}
			days := question{span{from: a.Start, to: min(a.End, q.to)}, "day", q.zone}.periods()
			for _, period := range slices.Backward(days) {
				soFar, lacking := w.used(a, period.to)
				if burn.row(key, period.label)["unknown_gpu_hours"] = lacking; !a.Average && soFar >= a.Years {
					runsOut[key] = period.label[:len(time.DateOnly)]
				}
				burn.row(key, period.label)["used_years"] = soFar
			}
		}
		pairs := []string{"at=" + stamp(q.to, nil), "timezone=" + q.zone.String()}
		got := w.ask(report.Allocations, pairs...)
		requireSheet(t, want, got, "start")
		for _, r := range got {
			assert.Equal(t, runsOut[r["start"]], r["runs_out"], "%v", r)
		}
		days := w.ask(report.BurnDown, append(pairs, "every=day")...)
		for _, r := range days {
			f := burn[r.key("start", "period")]
			if f != nil && f["used_years"] == 0 && f["unknown_gpu_hours"]+r.number("uncounted_job_hours") > 0 {
				f["used_years"] = unknown
			}
		}
		requireSheet(t, burn, days, "start", "period")

		current := slices.DeleteFunc(got, func(r row) bool { return unix(r["end"]) <= q.to || r["award"] != "lab" })
		assert.Equal(t, keysOf(current, "start"),
			keysOf(w.ask(report.Allocations, append(pairs, "current=true", "account=lab_gpu")...), "start"))
	})
}

func TestAnAwardCoversItsAccountsInAnyLetterCase(t *testing.T) {
	t.Parallel()
	s, start := newSite(t), unix("2025-01-01")
	var runs []*run
	for i, account := range []string{"équipe", "ÉQUIPE_gpu", "\xffquipe"} {
		runs = append(runs, ranFor(uint64(i+1), start, 73*day))
		runs[i].Job.Account = account
	}
	s.write(runs...)
	s.publishSite(&schemas.SiteEvent{Awards: &schemas.Awards{Awards: []*schemas.Award{
		{Name: "éQuipe", Start: start, End: start + year, Resource: "gpu", Years: 1},
	}}})
	assert.Equal(t, []string{"0.4"}, keysOf(s.ask(report.Allocations, "account=Équipe"), "used_years"))
}
