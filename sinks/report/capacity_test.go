package report_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// asked returns what a run queued for: its request or, if it has none and started, what it held.
func (r *run) asked() (cpus *uint32, gpus *float64) {
	if r.Start != 0 {
		cpus, gpus = r.CPUs, r.GPUs
	}
	if r.Job.Requested != "" {
		cpus = new(uint32(3))
	}
	if r.RequestedGPUs != nil {
		gpus = new(float64(*r.RequestedGPUs))
	}
	return cpus, gpus
}

func TestQueueEqualsPlainGo(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		for _, every := range []string{"hour", pick(w, "", "day", "month")} {
			q, by, want := w.question(every), w.dimensions(), sheet{}
			for _, period := range q.periods() {
				for _, r := range w.runs {
					seconds, ran := r.ranIn(period)
					if queued := r.queuedIn(period); ran || queued > 0 {
						w.eachKey(r, by, func(key []string, part float64) {
							f, mean := want.row(append([]string{period.label}, key...)...), part/period.seconds()
							f["running_jobs"] += seconds * mean
							f["mean_gpus"] += orZero(r.GPUs) * seconds * mean
							f["mean_uncounted_jobs"] += one(r.GPUs == nil) * seconds * mean
							f["queued_jobs"] += queued * mean
							cpus, gpus := r.asked()
							f["queued_cpus"] += orZero(cpus) * queued * mean
							f["queued_gpus"] += orZero(gpus) * queued * mean
							f["queued_uncounted_cpu_jobs"] += one(cpus == nil) * queued * mean
							f["queued_uncounted_jobs"] += one(gpus == nil) * queued * mean
						})
					}
				}
			}
			want.unknownIfLacking("mean_gpus", "mean_uncounted_jobs")
			want.unknownIfLacking("queued_cpus", "queued_uncounted_cpu_jobs")
			want.unknownIfLacking("queued_gpus", "queued_uncounted_jobs")
			requireSheet(t, want, w.ask(report.Queue, q.pairs("by="+strings.Join(by, ","))...),
				append([]string{"period"}, by...)...)
		}
	})
}

func nodes(since int64, list string) *schemas.Snapshot {
	return &schemas.Snapshot{Since: since, Nodes: &schemas.Nodes{Groups: []*schemas.NodeGroup{
		{Nodes: list, Cpus: 10, Gpus: []*schemas.GpuCount{{Type: "A100-SXM4-40GB", Count: 2}}},
	}}}
}

func TestUtilization(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	start := unix("2025-01-01")
	s.configure("a", "timezone: UTC", nodes(start+day/2, "n1"), nodes(start+day+day/2, "n[1-3]"))
	s.configure("b", "accounts: [lab]", nodes(start, "n1"))
	own, partial := ranFor(1, start, 2*day), ranFor(2, start, 2*day)
	own.GPUModel, own.RGU, partial.cluster = "A100-SXM4-40GB", new(4.), "b"
	s.write(own, partial)
	s.cover("a", start, start+3*day)
	s.cover("b", start, start+3*day)
	period := []string{"from=2025-01-01", "to=2025-01-04", "every=day"}
	columns := []string{"mean_gpus", "capacity_gpus", "gpu_utilization", "rgu_utilization", "reason"}
	want := []string{"1|NULL|NULL|NULL|capacity_unknown", "1|4|0.25|0.25|NULL", "0|6|0|0|NULL"}
	got := s.ask(report.Utilization, append(period, "cluster=a")...)
	assert.Equal(t, want, keysOf(got, columns...))
	assert.Equal(t, "20|0.2", got[1].key("capacity_cpus", "cpu_utilization"))
	assert.Equal(t, want, keysOf(s.ask(report.Utilization, append(period, "cluster=a", "by=gpu_model")...), columns...))
	assert.Equal(t, "1|2|NULL|NULL|some_accounts_only",
		s.ask(report.Utilization, append(period, "cluster=b")...)[0].key(columns...))

	question, err := s.prepare(report.Usage)
	require.NoError(t, err)
	assert.Equal(t, []string{"The ledger has only some accounts of b, so its totals are not the cluster's."},
		question.Notes)
}

func TestGroupsEqualPlainGo(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		joined, rescaled := w.instant(), w.instant()
		const stakes = "groups: [{group: chem, cores: 100, limit: 150}, {group: other, cores: 50, since: %q}]"
		w.configure("a", fmt.Sprintf(stakes, stamp(joined, nil)))
		w.configure("b", fmt.Sprintf(`{scaling: [{factor: 2.1, since: %q}, {factor: 3, nodes: "n[1-2]"}],
			groups: [{group: chem, cores: 20}, {group: idle, nodes: "n[1-2]"}]}`,
			stamp(rescaled, nil)), nodes(1, "n[1-4]"))
		q, want := w.question(pick(w, "", "day", "week")), sheet{}
		for _, period := range q.periods() {
			for _, r := range w.runs {
				seconds, ran := r.ranIn(period)
				group := r.Job.Group
				if group == "" || r.Job.Account == "other" {
					group = r.Job.Account
				}
				if queued := r.queuedIn(period); ran || queued > 0 {
					f, part := want.row(period.label, group), one(ran)
					if r.Start != 0 && r.Until > r.Start {
						part = period.overlap(r.Start, r.Until) / float64(r.Until-r.Start)
					}
					f["scaled_cpu_hours"] += orZero(r.CPUs) * r.Scaling * seconds / hour
					f["scaled_cpu_time_hours"] += orZero(r.Job.CpuSeconds) * r.Scaling * part / hour
					f["untimed_cpu_hours"] += orZero(r.CPUs) * one(r.Job.CpuSeconds == nil) * seconds / hour
					f["mean_cpus"] += orZero(r.CPUs) * seconds / period.seconds()
					cpus, _ := r.asked()
					f["queued_cpus"] += orZero(cpus) * queued / period.seconds()
					f["queued_uncounted_cpu_jobs"] += one(cpus == nil) * queued / period.seconds()
				}
			}
			edges := []int64{0, min(joined, rescaled), max(joined, rescaled), schemas.LatestTime}
			for i, since := range edges[:3] {
				part, late := period.overlap(since, edges[i+1])/period.seconds(), one(since >= joined)
				scaled := figures{"chem": 100 + 20*(1+1.1*one(since >= rescaled)), "other": 50 * late, "idle": 20 * 3}
				for group, cores := range scaled {
					if share := cores / (scaled["chem"] + scaled["other"] + scaled["idle"]); part*cores > 0 {
						want.row(period.label, group)["share"] += part * share
						want.row(period.label, group)["share_line"] += part * share * (140 + 50*late)
					}
				}
			}
		}
		for key, f := range want {
			if f["core_limit"] = unknown; strings.HasSuffix(key, "|chem") {
				f["core_limit"] = 150
			}
		}
		want.unknownIfLacking("scaled_cpu_time_hours", "untimed_cpu_hours")
		want.unknownIfLacking("queued_cpus", "queued_uncounted_cpu_jobs")
		all := w.ask(report.Groups, q.pairs()...)
		requireSheet(t, want, all, "period", "group")

		chem := w.ask(report.Groups, q.pairs("group=chem", "limit=1")...)[0]
		for _, r := range all {
			if r.key("period", "group") == chem.key("period", "group") {
				requireFigure(t, r.number("usage_share"), chem, "usage_share")
			}
		}
		requireFigure(t, 1, w.ask(report.Groups, "from=2018-01-01", "to=2018-01-02", "cluster=a")[0], "share")
	})
}

func TestAStakeInUnknownNodesLeavesEveryShareUnknown(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write(ranFor(1, unix("2025-01-01"), hour))
	s.configure("a", "groups: [{group: chem, cores: 30}, {group: bio, nodes: n1}]")
	shares := func() []string {
		return keysOf(s.ask(report.Groups, "month=2025-01"), "group", "contributed_cores", "share")
	}
	assert.Equal(t, []string{"bio|NULL|NULL", "chem|30|NULL", "lab|0|0"}, shares())
	s.publish("a", &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{nodes(1, "n1")}})
	assert.Equal(t, []string{"bio|10|0.25", "chem|30|0.75", "lab|0|0"}, shares())
}
