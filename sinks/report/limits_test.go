package report_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// atOnce looks at what some runs hold together between each two of their times.
func atOnce(runs []*run, within span, limit float64, begin func(*run) int64, amount func(*run) float64) figures {
	times := []int64{within.from, within.to}
	for _, r := range runs {
		times = append(times, min(max(begin(r), within.from), within.to), min(max(r.Until, within.from), within.to))
	}
	slices.Sort(times)
	times = slices.Compact(times)
	f, before := figures{"cap": limit}, 0.
	for i, t := range times[:len(times)-1] {
		var level float64
		for _, r := range runs {
			level += amount(r) * one(begin(r) != 0 && begin(r) <= t && t < r.Until)
		}
		f["peak"] = max(f["peak"], level)
		f["seconds_at_cap"] += one(level >= limit) * float64(times[i+1]-t)
		f["seconds_over_cap"] += one(level > limit) * float64(times[i+1]-t)
		f["breaches"] += one(level > limit && before <= limit)
		before = level
	}
	return f
}

func eachAlone(runs []*run, within span, since int64, limit float64, amount func(*run) float64) figures {
	f := figures{"cap": limit}
	for _, r := range runs {
		if seconds := within.overlap(r.Start, r.Until); r.Start >= since && seconds > 0 {
			f["peak"] = max(f["peak"], amount(r))
			f["seconds_at_cap"] += one(amount(r) >= limit) * seconds
			f["seconds_over_cap"] += one(amount(r) > limit) * seconds
			f["breaches"] += one(amount(r) > limit)
		}
	}
	return f
}

func TestLimitsEqualPlainGo(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		q := w.question("")
		since := q.from + pick[int64](w, -3*day, 3*day)
		w.configure("a", fmt.Sprintf(`limits: [{name: site, partitions: [gpu, big], since: %q, max_time: 48h, max_submitted: 3, max_running: 2,
			node: {cpus: 12, gpus: 4}, nodes_per_user: 2, nodes_per_job: 0.5}]`, stamp(since, nil)))
		within := span{from: max(q.from, since), to: q.to}
		started, submitted := func(r *run) int64 { return r.Start }, func(r *run) int64 { return r.Job.Submit }
		cpus, gpus := func(r *run) float64 { return orZero(r.CPUs) }, func(r *run) float64 { return orZero(r.GPUs) }
		job := func(*run) float64 { return 1 }
		want := sheet{}
		for _, user := range []string{"ada", "bob", "cy", w.awkwardLogin} {
			runs := w.only(func(r *run) bool { return r.cluster == "a" && r.Job.User == user && r.Job.Partition == "gpu" })
			want[user+"|user|submitted_jobs"] = atOnce(runs, within, 3, submitted, job)
			want[user+"|user|running_jobs"] = atOnce(runs, within, 2, started, job)
			want[user+"|user|cpus"] = atOnce(runs, within, 24, started, cpus)
			want[user+"|user|gpus"] = atOnce(runs, within, 8, started, gpus)
			want[user+"|job|cpus"] = eachAlone(runs, within, since, 6, cpus)
			want[user+"|job|gpus"] = eachAlone(runs, within, since, 2, gpus)
			want[user+"|job|seconds"] = eachAlone(runs, within, since, 2*day, func(r *run) float64 { return float64(r.Elapsed()) })
		}
		requireSheet(t, want, w.ask(report.Limits, q.pairs()...), "user", "per", "capped")
	})
}

func TestLimitsFromSnapshots(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	start := unix("2025-01-01")
	s.publish("a", &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{{
		Since:   1,
		Weights: &schemas.Weights{Partitions: []*schemas.Partition{{Name: "dev", MaxTime: 1200, Qos: "shared"}, {Name: "gpu", Qos: "shared"}}},
		Qos: &schemas.QosList{Qos: []*schemas.Qos{
			{Name: "shared", Limits: &schemas.Limits{MaxTresPerUser: "gres/gpu=2,gres/gpu:v100=1"}},
			{Name: "high", Limits: &schemas.Limits{MaxTresPerJob: "mem=512"}},
		}},
		Associations: &schemas.Associations{Associations: []*schemas.Association{{Account: "lab", User: "ada", Limits: &schemas.Limits{MaxRunning: 1}}}},
	}}})
	overran, long, high := ranFor(1, start, 1230), ranFor(2, start+600, hour), ranFor(3, start+600+hour, 60)
	overran.Job.Partition, overran.Job.TimeLimit, long.GPUType, high.Job.Qos = "dev", 1200, "v100", "high"
	s.write(overran, long, high)
	columns := []string{"policy", "per", "capped", "cap", "peak", "seconds_at_cap", "breaches", "first_breach"}
	breaches := []string{"association lab|user|running_jobs|1|2|4260|1|2025-01-01T00:10:00Z", "qos high|job|mem_mib|512|1024|60|1|2025-01-01T01:10:00Z"}
	assert.ElementsMatch(t, append([]string{
		"partition dev|job|seconds|1200|1200|1230|0|NULL", "qos shared|user|gpus|2|2|630|0|NULL", "qos shared|user|gpus:v100|1|1|3600|0|NULL",
	}, breaches...), keysOf(s.ask(report.Limits), columns...))
	assert.Equal(t, breaches, keysOf(s.ask(report.Limits, "breaches=true"), columns...))
}
