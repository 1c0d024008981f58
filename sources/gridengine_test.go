package sources_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
)

const gridEngineJSON = `{"job_number":4,"task_number":0,"submission_time":1798894215000001,` +
	`"start_time":1798894216500000,"end_time":1798894219900000,` +
	`"owner":"alice","group":"alice","account":"acct1","project":"ada","qname":"all.q",` +
	`"hostname":"node1","slots":1,"job_name":"gpu2",` +
	`"category":"-l gpu=2,h_rt=600","failed":0,"exit_status":0,` +
	`"usage":{"rusage":{"ru_utime":0.008772},"usage":{"cpu":0.014346}}}` + "\n"

// accountingLine describes a record of job 12.
type accountingLine struct {
	submit, start, end int64
	failed, slots      int
	cpu                float64
	category, peTask   string
}

func (a accountingLine) String() string {
	environment := "NONE"
	if a.slots > 1 {
		environment = "mpi"
	}
	return fmt.Sprintf("all.q:n1:g:bob:x:12:acct:0:%d:%d:%d:%d:0:0%s:NONE:dept:%s:%d:0:%f:0.0:0.0:"+
		"%s:0.000000:%s:0.0:0:0\n",
		a.submit, a.start, a.end, a.failed, strings.Repeat(":0", 17), environment, a.slots, a.cpu, a.category, a.peTask)
}

func TestGridEngineAgreesWithQacct(t *testing.T) {
	accounting := readClean(t, sample(t, "gridengine-8.1.9/accounting"))
	qacct := readClean(t, sample(t, "gridengine-8.1.9/qacct-j.txt"))
	wall, cpu := map[string]int64{}, map[string]float64{}
	require.Len(t, accounting.Jobs, 14)
	require.Len(t, qacct.Jobs, 14)
	for i, job := range accounting.Jobs {
		wall[job.Group] += job.Elapsed
		cpu[job.Group] += job.GetCpuSeconds()
		require.InDelta(t, job.GetCpuSeconds(), qacct.Jobs[i].GetCpuSeconds(), 0.0005)
		qacct.Jobs[i].CpuSeconds = job.CpuSeconds
	}
	requireSame(t, accounting, qacct)
	for _, row := range strings.Split(strings.TrimSpace(sample(t, "gridengine-8.1.9/qacct-g.txt")), "\n")[2:] {
		cells := strings.Fields(row)
		require.Equal(t, []string{cells[1], cells[4]},
			[]string{strconv.FormatInt(wall[cells[0]], 10), fmt.Sprintf("%.3f", cpu[cells[0]])})
	}

	requireMessage(t, `format: FORMAT_GRIDENGINE job_id: 4 submit: 1798894215 start: 1798894216 end: 1798894219
	elapsed: 3 state: "COMPLETED"
		user: "alice" group: "alice" account: "ada" partition: "all.q" name: "gpu2" nodes: "node1"
		time_limit: 600 exit_code: 0 cpu_seconds: 0.014346
		allocated: "complex/gpu=2,cpu=1,node=1" requested: "complex/gpu=2,cpu=1,node=1"`, accounting.byID(t, 4))
	requireSame(t, accounting.byID(t, 4), readClean(t, gridEngineJSON).Jobs[0])
	for id, state := range map[uint64]string{6: "FAILED", 7: "TIMEOUT", 8: "FAILED", 10: "COMPLETED"} {
		require.Equal(t, state, accounting.byID(t, id).State)
	}
}

func TestUnivaCountsMilliseconds(t *testing.T) {
	line := accountingLine{1599999999000, 1600000000000, 1600000090000, 0, 1, 1, "NONE", "NONE"}
	job := readClean(t, line.String()).Jobs[0]
	require.Equal(t, []int64{1600000000, 90}, []int64{job.Start, job.Elapsed})
	require.Equal(t, "acct", job.Account)
}

func TestGridEngineRequests(t *testing.T) {
	job := readClean(t, accountingLine{1600000000, 1600000000, 1600000090, 0, 4, 1,
		"-u bob -l arch=lx-amd64,gpu=2(V100),h_rt=1:30:00,h_vmem=1.5G -soft -l fast=1 -pe mpi 4",
		"NONE"}.String()).Jobs[0]
	require.Equal(t, "complex/gpu=2,complex/h_vmem=1610612736,cpu=4", job.Allocated)
	require.EqualValues(t, 5400, job.TimeLimit)
	require.False(t, job.GpusUnlisted)
	uncounted := accountingLine{1600000000, 1600000000, 1600000090, 0, 1, 1, "-l gpu=TRUE", "NONE"}
	require.True(t, readClean(t, uncounted.String()).Jobs[0].GpusUnlisted)
}

func TestRerunsAndWrappedIDsAreRunsOfTheirOwn(t *testing.T) {
	out := readClean(t, fmt.Sprint(
		accountingLine{1600000000, 0, 0, 26, 1, 0, "NONE", "NONE"}.String(),
		accountingLine{1600000000, 1600000010, 1600000020, 25, 1, 9, "NONE", "NONE"}.String(),
		accountingLine{1600000000, 1600000030, 1600000040, 25, 1, 9, "NONE", "NONE"}.String(),
		accountingLine{1600000000, 1600000050, 1600000060, 0, 1, 9, "NONE", "NONE"}.String(),
		accountingLine{1700000000, 1700000050, 1700000060, 0, 1, 9, "NONE", "NONE"}.String()))
	keys := map[schemas.RunKey]bool{}
	for _, job := range out.Jobs {
		keys[job.Key()] = true
		require.Equal(t, job.State == "COMPLETED", job.Attempt == 0)
	}
	require.Len(t, keys, 5)
}

func TestParallelTasksAddCPUTimeAndNoSlots(t *testing.T) {
	master := accountingLine{1600000000, 1600000010, 1600000110, 0, 8, 1, "-pe mpi 8", "NONE"}.String()
	first := accountingLine{1600000011, 1600000011, 1600000109, 0, 8, 300, "-pe mpi 8", "1.n1"}.String()
	second := accountingLine{1600000012, 1600000012, 1600000109, 0, 8, 400, "-pe mpi 8", "1.n2"}.String()
	for _, text := range []string{
		first + second + master, first + master + second, strings.Repeat(first+second+master, 2),
	} {
		out := readClean(t, text)
		require.Len(t, out.Jobs, 1)
		job := out.Jobs[0]
		require.Equal(t, "cpu=8 100 701", fmt.Sprint(job.Allocated, " ", job.Elapsed, " ", job.GetCpuSeconds()))
	}

	sameID := accountingLine{1700000000, 1700000010, 1700000110, 0, 8, 1, "-pe mpi 8", "NONE"}.String()
	for _, text := range []string{first + second + sameID, sameID + first + second} {
		out := read(t, text)
		requireSame(t, readClean(t, sameID).Jobs[0], out.Jobs[0])
		require.Len(t, out.Jobs, 1)
		require.Len(t, out.Rejects, 1)
		require.Contains(t, out.Rejects[0].Reason, "tasks of parallel job 12 used 700 s")
	}
}
