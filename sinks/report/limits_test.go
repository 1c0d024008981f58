package report_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/hostlist"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// atOnce looks at what some runs hold together between each two of their times. The cap holds from since on.
func atOnce(runs []*run, within span, since int64, limit float64, begin func(*run) int64, sum func([]*run) float64,
) figures {
	times := []int64{within.from, within.to}
	for _, r := range runs {
		times = append(times, min(max(begin(r), within.from), within.to), min(max(r.Until, within.from), within.to))
	}
	slices.Sort(times)
	times = slices.Compact(times)
	f, counted := figures{"cap": limit}, false
	for i, t := range times[:len(times)-1] {
		var held, older []*run
		for _, r := range runs {
			if begin(r) != 0 && begin(r) <= t && t < r.Until {
				if held = append(held, r); begin(r) < since || max(begin(r), within.from) < t {
					older = append(older, r)
				}
			}
		}
		level := sum(held)
		f["peak"] = max(f["peak"], level)
		f["seconds_at_cap"] += one(level >= limit) * float64(times[i+1]-t)
		f["seconds_over_cap"] += one(level > limit) * float64(times[i+1]-t)
		offends := level > limit && level > sum(older)
		f["breaches"] += one(offends && !counted)
		counted = level > limit && (counted || offends)
	}
	return f
}

func summing(amount func(*run) float64) func([]*run) float64 {
	return func(runs []*run) (total float64) {
		for _, r := range runs {
			total += amount(r)
		}
		return total
	}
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

func startOf(r *run) int64 { return r.Start }

func TestLimitsEqualPlainGo(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		q := w.question("")
		since := q.from + pick[int64](w, -3*day, 3*day)
		w.configure("a", fmt.Sprintf(`limits: [{name: site, partitions: [gpu, big], since: %q, max_time: 48h,
			max_submitted: 3, max_running: 2, node: {cpus: 12, gpus: 4}, nodes_per_user: 2, nodes_per_job: 0.5}]`,
			stamp(since, nil)))
		within := span{from: max(q.from, since), to: q.to}
		submitted, jobs := func(r *run) int64 { return r.Job.Submit }, summing(func(*run) float64 { return 1 })
		cpus := func(r *run) float64 { return orZero(r.CPUs) }
		gpus := func(r *run) float64 { return math.Floor(orZero(r.GPUs)) }
		seconds := func(r *run) float64 { return float64(r.Elapsed()) }
		want := sheet{}
		for _, user := range []string{"ada", "bob", "cy", w.awkwardLogin} {
			runs := w.only(func(r *run) bool {
				return r.cluster == "a" && r.Job.User == user && r.Job.Partition == "gpu"
			})
			want[user+"|user|submitted_jobs"] = atOnce(runs, within, since, 3, submitted, jobs)
			want[user+"|user|running_jobs"] = atOnce(runs, within, since, 2, startOf, jobs)
			want[user+"|user|cpus"] = atOnce(runs, within, since, 24, startOf, summing(cpus))
			want[user+"|user|gpus"] = atOnce(runs, within, since, 8, startOf, summing(gpus))
			want[user+"|job|cpus"] = eachAlone(runs, within, since, 6, cpus)
			want[user+"|job|gpus"] = eachAlone(runs, within, since, 2, gpus)
			want[user+"|job|seconds"] = eachAlone(runs, within, since, 2*day, seconds)
		}
		requireSheet(t, want, w.ask(report.Limits, q.pairs()...), "user", "per", "capped")
	})
}

func TestLimitsCountEachNodeOnce(t *testing.T) {
	t.Parallel()
	s, random, start := newSite(t), rand.New(rand.NewPCG(1, 2)), unix("2025-01-01")
	lists := []string{"n08", "n[08-11]", "n[09,11-12],g1", "n[8-10]", "r[1-2]n[1-2]-ib", "r2n1-ib,g1", "g[1]"}
	names := func(runs []*run) float64 {
		distinct := map[string]bool{}
		for _, r := range runs {
			require.NoError(t, hostlist.Each(r.Job.Nodes, func(name []byte) { distinct[string(name)] = true }))
		}
		return float64(len(distinct))
	}
	byUser, all := map[string][]*run{}, []*run{}
	for id := range uint64(400) {
		r := ranFor(id+1, start+random.Int64N(60)*hour, random.Int64N(6)*hour)
		r.Job.User, r.Job.Nodes = fmt.Sprint("u", id%8), lists[random.IntN(len(lists))]
		r.NodeCount = new(uint32(names([]*run{r})))
		byUser[r.Job.User], all = append(byUser[r.Job.User], r), append(all, r)
	}
	nowhere := ranFor(999, start+20*hour, hour)
	nowhere.Job.User = "u0"
	s.write(append(all, nowhere)...)
	since, within := start+5*hour, span{from: start + 7*hour, to: start + 50*hour}
	s.publish("a", &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{{Since: since, Qos: qosList(&schemas.Qos{
		Name:   "normal",
		Limits: &schemas.Limits{MaxTresPerUser: "node=6", Group: &schemas.SharedLimits{Tres: "node=11"}},
	})}}})

	want := sheet{"": atOnce(all, within, since, 11, startOf, names)}
	for user, runs := range byUser {
		want[user] = atOnce(runs, within, since, 6, startOf, names)
	}
	want[""]["uncounted_jobs"], want["u0"]["uncounted_jobs"] = 1, 1
	requireSheet(t, want, s.ask(report.Limits, "from="+stamp(within.from, nil), "to="+stamp(within.to, nil)), "user")
}

func qosList(all ...*schemas.Qos) *schemas.QosList { return &schemas.QosList{Qos: all} }

// Each case is a cluster of its own, with two runs of ada's at once: of one GPU and four CPUs, in the account lab, the
// partition gpu and the QOS normal unless it says otherwise.
func TestWhichLimitsBind(t *testing.T) {
	t.Parallel()
	const (
		tree = `associations {associations {account: "root"} associations {account: "top" parent: "root" limits {%s}}
			associations {account: "lab" parent: "top"} associations {account: "lab" user: "ada" limits {%s}}}`
		partition = `weights {partitions {name: "gpu" qos: "part" nodes: "n1"}} `
		nodes     = `nodes {groups {nodes: "n[1-2]" cpus: 30}} `
		partQOS   = `qos {name: "part" limits {max_running: 1}} `
	)
	overran := func(_, r *run) { r.Job.TimeLimit = 1200 }
	cases := map[string]struct {
		snapshot string
		change   func(first, second *run)
		want     []string // policy, setting, cap, peak and breaches
	}{
		"the partition's QOS comes first": {
			snapshot: partition + `qos {` + partQOS + `qos {name: "normal" limits {max_running: 5 max_submitted: 2}}}`,
			want:     []string{"qos part|MaxJobsPU|1|2|1", "qos normal|MaxSubmitPU|2|2|0"},
		},
		"OverPartQOS": {
			snapshot: partition + `qos {` + partQOS +
				`qos {name: "normal" over_partition_qos: true limits {max_running: 5}}}`,
			want: []string{"qos normal|MaxJobsPU|5|2|0"},
		},
		"OverPartQOS lifts only what it sets": {
			snapshot: partition + `qos {` + partQOS + `qos {name: "normal" over_partition_qos: true}}`,
			want:     []string{"qos part|MaxJobsPU|1|2|1"},
		},
		"a QOS counts its partition's jobs and its own together": {
			snapshot: partition + `qos {` + partQOS + `}`,
			change:   func(_, r *run) { r.Job.Partition, r.Job.Qos = "other", "part" },
			want:     []string{"qos part|MaxJobsPU|1|2|1"},
		},
		"a QOS comes before the association": {
			snapshot: fmt.Sprintf(tree, `group {tres: "cpu=5,gres/gpu=1"}`, `max_running: 1`) +
				`qos {qos {name: "normal" limits {per_account {running: 2} group {tres: "cpu=8"}}}}`,
			want: []string{"qos normal|MaxJobsPA|2|2|0", "qos normal|GrpTRES|8|8|0", "association top|GrpTRES|1|2|1"},
		},
		"a user's Grp limit is not a QOS's limit for each user": {
			snapshot: fmt.Sprintf(tree, `max_running: 1`, `max_running: 1 group {running: 1}`) +
				`qos {qos {name: "normal" limits {max_running: 2}}}`,
			want: []string{"qos normal|MaxJobsPU|2|2|0", "association lab|GrpJobs|1|2|1"},
		},
		"GrpTRES as format 1 has it": {
			snapshot: fmt.Sprintf(tree, ``, `max_tres_per_user: "cpu=7"`),
			want:     []string{"association lab|GrpTRES|7|8|1"},
		},
		"LimitFactor": {
			snapshot: fmt.Sprintf(tree, `group {tres: "cpu=5" running: 2}`, ``) +
				`qos {qos {name: "normal" limit_factor: 2}}`,
			want: []string{"association top|GrpJobs|2|2|0"},
		},
		"Relative to the partition": {
			snapshot: partition + nodes +
				`qos {qos {name: "part" relative: true limits {max_tres_per_user: "cpu=25"}}}`,
			want: []string{"qos part|MaxTRESPU|7|8|1"},
		},
		"Relative to the cluster": {
			snapshot: nodes +
				`qos {qos {name: "normal" relative: true limits {max_tres_per_user: "cpu=25" max_running: 2}}}`,
			want: []string{"qos normal|MaxTRESPU|15|8|0", "qos normal|MaxJobsPU|2|2|0"},
		},
		"Relative to what is not known": {
			snapshot: `qos {qos {name: "normal" relative: true limits {max_tres_per_user: "cpu=1"}}}`,
		},
		"PartitionTimeLimit": {
			snapshot: `weights {partitions {name: "gpu" max_time: 60}}
				qos {qos {name: "long" over_partition_time: true}}`,
			change: func(_, r *run) { r.Job.Qos = "long" },
			want:   []string{"partition gpu|MaxTime|60|3600|1"},
		},
		"OverTimeLimit": {
			snapshot: `weights {partitions {name: "gpu" max_time: 1200}} flags {over_time_limit: 2400}`,
			change:   overran,
			want:     []string{"partition gpu|MaxTime|1200|3600|1"},
		},
		"no OverTimeLimit": {
			snapshot: `weights {partitions {name: "gpu" max_time: 1200}}`, change: overran,
			want: []string{"partition gpu|MaxTime|1200|3600|2"},
		},
		"caps of 0": {
			snapshot: `qos {qos {name: "normal" limits {max_running: 0 max_tres_per_job: "gres/gpu=0"}}}`,
			change:   func(_, r *run) { r.Job.Allocated = "cpu=4,gres/shard=4" },
			want:     []string{"qos normal|MaxJobsPU|0|2|1", "qos normal|MaxTRES|0|1|1"},
		},
		"a run with two types of GPU": {
			snapshot: `qos {qos {name: "normal" limits {max_tres_per_user: "gres/gpu:a100=3"}}}`,
			change: func(plain, mixed *run) {
				plain.GPUType, mixed.GPUType, mixed.GPUs = "a100", "a100 + t4", new(5.)
				mixed.Job.Allocated = "gres/gpu=5,gres/gpu:a100=2,gres/gpu:t4=3"
				mixed.GPUParts = `{"models": ["A", "T"], "gpus": [2, 3], "rgu": [1, 1]}`
			},
			want: []string{"qos normal|MaxTRESPU|3|3|0"},
		},
		"runs from before a cap are left to finish": {
			snapshot: `since: 1735690000 qos {qos {name: "normal" limits {max_running: 1}}}`,
			want:     []string{"qos normal|MaxJobsPU|1|2|0"},
		},
	}
	s, start, clusters := newSite(t), unix("2025-01-01"), map[string]string{}
	var runs []*run
	for name, c := range cases {
		cluster, snapshot := fmt.Sprint("c", len(clusters)), &schemas.Snapshot{}
		require.NoError(t, prototext.Unmarshal([]byte(c.snapshot), snapshot), name)
		snapshot.Since = max(snapshot.Since, 1)
		s.publish(cluster, &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{snapshot}})
		first, second := ranFor(1, start, hour), ranFor(2, start, hour)
		if first.cluster, second.cluster = cluster, cluster; c.change != nil {
			c.change(first, second)
		}
		clusters[name], runs = cluster, append(runs, first, second)
	}
	s.write(runs...)
	got := map[string][]row{}
	for _, r := range s.ask(report.Limits) {
		got[r["cluster"]] = append(got[r["cluster"]], r)
	}
	for name, c := range cases {
		assert.ElementsMatch(t, c.want, keysOf(got[clusters[name]], "policy", "setting", "cap", "peak", "breaches"),
			name)
	}
}

func TestACapIsNotJudgedAfterItWasLastSeen(t *testing.T) {
	t.Parallel()
	s, start := newSite(t), unix("2025-01-01")
	jobs := func(most uint32) *schemas.QosList {
		return qosList(&schemas.Qos{Name: "normal", Limits: &schemas.Limits{MaxRunning: &most}})
	}
	s.publish("a", &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{
		{Since: 1, Qos: jobs(1)}, {Since: start + 900, PreviousSeen: start + 300, Qos: jobs(2)},
	}})
	s.write(ranFor(1, start, hour), ranFor(2, start+600, hour))
	assert.Equal(t, []string{"1|1|0", "2|2|0"}, keysOf(s.ask(report.Limits), "cap", "peak", "breaches"))
}

func TestLimitsOfDumps(t *testing.T) {
	t.Parallel()
	cli := testbed.NewCLI(t)
	limits := func(cluster, folder, jobs string, configuration ...string) []row {
		for i, name := range configuration {
			configuration[i] = fixture.Testdata(t, folder, name)
		}
		cli.Must(append([]string{"rates", "add", "--cluster", cluster, "--since", "2026-01-01"}, configuration...)...)
		cli.Must("import", "--cluster", cluster, fixture.Testdata(t, folder, jobs))
		return printed(t, cli, "limits", "--cluster", cluster)
	}
	columns := []string{"policy", "user", "capped", "cap", "peak", "breaches"}
	assert.Equal(t, []string{
		"association chem||cpus|3|6|1", "association chem gpu|cyd|running_jobs|10|5|0", "qos nogpu|dan|gpus|0|2|1",
		"qos shared|bob|running_jobs|2|5|1", "qos twonodes|ada|nodes|2|1|0",
	}, keysOf(limits("c", "cases/limits", "jobs.txt", "slurm.conf", "assoc.txt", "qos.txt"), columns...))

	// Slurm allowed these, among them two jobs at once for longer than their partition's MaxTime.
	for cluster, folder := range map[string]string{"old": "slurm-24.11", "new": "slurm-26.05"} {
		rows := limits(cluster, folder, "final.psv", "slurm.conf.1", "sacctmgr-show-assoc.txt", "sacctmgr-show-qos.txt")
		assert.Subset(t, keysOf(rows, "policy", "user", "capped", "cap", "peak"), []string{
			"qos long|alice|gpus|3|3", "qos relq|carol|cpus|60|48", "association arts||gpus|2|2",
		}, folder)
		for _, r := range rows {
			assert.Equal(t, "0", r["breaches"], "%s: %s", folder, r.key(columns...))
		}
	}
}

func TestPoweredDownCloudNodesAreNoCapacity(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.publish("a", &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{{Since: 1, Nodes: &schemas.Nodes{
		Groups: []*schemas.NodeGroup{
			{Nodes: "k[1-9]", Cpus: 8, Gpus: []*schemas.GpuCount{{Count: 4}}, PoweredDown: true},
			{Nodes: "n1", Cpus: 4},
		},
	}}}})
	assert.Equal(t, []string{"1|4|0"}, keysOf(s.sql("SELECT * FROM capacity"), "nodes", "cpus", "gpus"))
}

func TestLimitsFromSnapshots(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	start := unix("2025-01-01")
	s.publish("a", &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{{
		Since: 1,
		Weights: &schemas.Weights{Partitions: []*schemas.Partition{
			{Name: "dev", MaxTime: 1200, Qos: "shared"}, {Name: "gpu", Qos: "shared"},
		}},
		Qos: qosList(
			&schemas.Qos{Name: "shared", Limits: &schemas.Limits{MaxTresPerUser: "gres/gpu=2,gres/gpu:v100=1"}},
			&schemas.Qos{Name: "high", Limits: &schemas.Limits{MaxTresPerJob: "mem=512"}}),
		Associations: &schemas.Associations{Associations: []*schemas.Association{
			{Account: "lab", User: "ada", Limits: &schemas.Limits{MaxRunning: new(uint32(1))}},
		}},
	}}})
	overran, long, high := ranFor(1, start, 1230), ranFor(2, start+600, hour), ranFor(3, start+600+hour, 60)
	overran.Job.Partition, overran.Job.TimeLimit, long.GPUType, high.Job.Qos = "dev", 1200, "v100", "high"
	s.write(overran, long, high)
	columns := []string{"policy", "per", "capped", "cap", "peak", "seconds_at_cap", "breaches", "first_breach"}
	breaches := []string{
		"association lab|user|running_jobs|1|2|4260|1|2025-01-01T00:10:00Z",
		"qos high|job|mem_mib|512|1024|60|1|2025-01-01T01:10:00Z",
	}
	assert.ElementsMatch(t, append([]string{
		"partition dev|job|seconds|1200|1200|1230|0|NULL", "qos shared|user|gpus|2|2|630|0|NULL",
		"qos shared|user|gpus:v100|1|1|3600|0|NULL",
	}, breaches...), keysOf(s.ask(report.Limits), columns...))
	assert.Equal(t, breaches, keysOf(s.ask(report.Limits, "breaches=true"), columns...))
}
