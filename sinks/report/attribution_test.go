package report_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
)

func TestASupervisorGetsTheirPartOfARun(t *testing.T) {
	t.Parallel()
	s, start := newSite(t), unix("2025-01-01")
	lost, shared, sole := ranFor(1, start, 10*hour), ranFor(2, start, 594*hour), ranFor(3, start, 1306*hour)
	lost.Job.State, sole.Job.User = "TIMEOUT", "bob"
	s.write(lost, shared, sole)
	s.publishSite(&schemas.SiteEvent{People: &schemas.People{Memberships: []*schemas.Membership{
		{Login: "ada", Person: "Ada", Supervisor: "X", Split: 0.25}, {Login: "ada", Person: "Ada", Supervisor: "Y"},
		{Login: "bob", Person: "Bob", Supervisor: "X"},
	}}})
	requireFigure(t, 2.5, s.ask(report.Waits, "supervisor=X")[0], "timeout_gpu_hours")
	assert.Equal(t, []string{"X|2.5", "Y|7.5"},
		keysOf(s.ask(report.Waits, "by=supervisor"), "supervisor", "timeout_gpu_hours"))

	requireFigure(t, 3820, s.ask(report.Usage)[0], "rgu_hours")
	requireFigure(t, 2914, s.ask(report.Usage, "supervisor=X")[0], "rgu_hours")
	assert.InDelta(t, 2914, sumOf(report.Jobs, isHours, s.ask(report.Jobs, "supervisor=X"))["rgu_hours"], 1e-9)
}

func TestAJobQueuesUnderTheModelThatItAskedFor(t *testing.T) {
	t.Parallel()
	const tres = "cpu=8,gres/gpu:H100-SXM5-80GB=4,gres/gpu=4,node=1"
	cli := testbed.NewCLI(t)
	cli.Must("import", "--cluster", "lab", writeFile(t, "jobs.txt",
		"JobID|User|State|Submit|Eligible|Start|End|ElapsedRaw|ReqTRES|AllocTRES\n"+
			"3|bob|RUNNING|1698910665|1698910665|1698910666|Unknown|282|"+tres+"|"+tres+"\n"+
			"5|alice|CANCELLED by 0|1698910665|1698910665|None|1698910715|0|"+tres+"|\n"))
	models := printed(t, cli, "queue", "--by", "gpu_model")
	require.Len(t, models, 1)
	assert.Equal(t, "H100-SXM5-80GB", models[0]["gpu_model"])
	assert.InDelta(t, 0.72, models[0].number("queued_gpus"), 0.005, "4 GPUs for 51 of 283 seconds")
}

func TestARunWithTwoModelsCountsForEach(t *testing.T) {
	t.Parallel()
	s, start := newSite(t), unix("2025-01-01")
	s.configure("a", "timezone: UTC", &schemas.Snapshot{Since: 1, Nodes: &schemas.Nodes{Groups: []*schemas.NodeGroup{
		{Nodes: "a1", Cpus: 8, Gpus: []*schemas.GpuCount{{Type: "A100-SXM4-40GB", Count: 4}}},
		{Nodes: "l1", Cpus: 8, Gpus: []*schemas.GpuCount{{Type: "L40S", Count: 4}}},
	}}})
	r := ranFor(1, start, day)
	r.GPUs, r.GPUModel = new(3.), "A100-SXM4-40GB + L40S"
	r.GPUParts = `{"models": ["A100-SXM4-40GB", "L40S"], "gpus": [1, 2], "rgu": [4, null]}`
	r.RGU = nil
	s.write(r)
	s.cover("a", start, start+day)
	assert.Equal(t, []string{"A100-SXM4-40GB|0.25|4|0", "L40S|0.5|NULL|2"}, keysOf(
		s.ask(report.Utilization, "by=gpu_model"), "gpu_model", "gpu_utilization", "mean_rgu", "mean_unknown_gpus"))
}

func TestCPUHoursSayWhatTheyLeaveOut(t *testing.T) {
	t.Parallel()
	s, start := newSite(t), unix("2025-01-01")
	known, lacking := ranFor(1, start, hour), ranFor(2, start, hour)
	lacking.CPUs, lacking.Job.User = nil, "bob"
	s.write(known, lacking)
	assert.Equal(t, []string{"4|1"}, keysOf(s.ask(report.Usage, "fields=cpu_hours"), "cpu_hours", "uncounted_cpu_jobs"))
	assert.Equal(t, []string{"4", null}, keysOf(s.ask(report.Usage, "by=user"), "cpu_hours"))
}

func TestAVanishedRangeIsNotListed(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	pending := func(id uint64, vanished bool) *run {
		r := ranFor(id, unix("2025-01-01"), hour)
		r.Start, r.Job.End, r.Job.State, r.Job.Vanished = 0, 0, schemas.StatePending, vanished
		r.Job.ArrayId, r.Job.Task, r.Job.FirstTask, r.Job.TaskCount = id, new(uint32(9)), new(uint32(0)), 10
		return r
	}
	s.write(pending(1, true), pending(2, false))
	assert.Equal(t, []string{"2"}, keysOf(s.ask(report.Jobs, "state=PENDING"), "job_id"))
	assert.Equal(t, []string{"2|10"}, keysOf(s.ask(report.Arrays), "array_job_id", "pending"))
}

func TestADerivedMeasureIsAFormulaOverTheRowsTotals(t *testing.T) {
	t.Parallel()
	s, start := newSite(t), unix("2025-01-01")
	busy, idle, unseen := ranFor(1, start, hour), ranFor(2, start, 3*hour), ranFor(3, start, hour)
	busy.utilization, idle.utilization = new(1.), new(0.)
	s.write(busy, idle, unseen)
	assert.Equal(t, []string{"0.25|2"},
		keysOf(s.ask(report.Usage, "fields=used_rgu_share"), "used_rgu_share", "unmeasured_rgu_hours"))
}
