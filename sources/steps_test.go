package sources_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/slurm"
)

// requireUse compares what a run used with the text format of a job that has nothing else.
func requireUse(t *testing.T, want string, job *schemas.Job) {
	t.Helper()
	requireMessage(t, want, &schemas.Job{CpuSeconds: job.CpuSeconds, Consumption: job.Consumption})
}

func TestStepsAddUpAsInSeff(t *testing.T) {
	const (
		header = "JobID|" + figures + "|TotalCPU|MaxRSS|NTasks|TRESUsageInTot"
		job    = "7|" + ran + "|03:20.000|||"
		next   = "8|" + ran + "|00:00:00|||"
		step   = "||COMPLETED|1700000100|1700000100|1700000200|cpu=4|"
		batch  = "7.batch" + step + "00:20.000|1024K|1|cpu=00:00:20,energy=0,mem=1024K,vmem=9G"
	)
	for name, c := range map[string]struct {
		rows []string
		want string
	}{
		"no steps, and a false zero": {[]string{"7|" + ran + "|00:00:00|||"}, ""},
		"the largest step, and processor time once": {
			[]string{job, batch, "", "7.0" + step + "03:00.000|3M|2|mem=4M", "7.1" + step + "00:00.001|1|1|mem=2048"},
			"cpu_seconds: 200 consumption: {memory_bytes: 4194304}",
		},
		"peaks of steps that may run side by side": {
			[]string{job, "7.0" + step + "00:01.000|||gres/gpumem=2G,gres/gpuutil=25", "7.1" + step +
				"00:01.000|||gres/gpumem=1G,gres/gpuutil=50"},
			"cpu_seconds: 200 consumption: {gpu_memory_bytes: 2147483648 gpu_peaks: 0.75}",
		},
		"the largest task for each task": {
			[]string{job, "7.batch" + step + "00:01.000|1K||", "7.0" + step + "00:01.000|1K|3|"},
			"cpu_seconds: 200 consumption: {memory_bytes: 3072}",
		},
		"an unknown number of tasks": {[]string{job, batch, "7.0" + step + "00:01.000|1K||"}, "cpu_seconds: 200"},
		"a step that is still running": {
			[]string{job, batch, "7.0||RUNNING|1700000100|1700000100|Unknown|cpu=4|00:00:00|||"}, "",
		},
		"a step that has yet to report": {[]string{job, batch, "7.0" + step + "00:00:00|||"}, ""},
		"an idle extern step": {
			[]string{job, batch, "7.extern" + step + "00:00:00|||"},
			"cpu_seconds: 200 consumption: {memory_bytes: 1048576}",
		},
		"a damaged step":     {[]string{job, batch, "7.0|COMPLETED"}, ""},
		"another job's step": {[]string{job, "6.0" + step + "00:01.000|1K|1|mem=1K"}, "cpu_seconds: 200"},
		"energy": {
			[]string{"7|" + strings.Replace(ran, "cpu=4", "cpu=4,energy=900", 1) + "||||"},
			"consumption: {energy_joules: 900}",
		},
		"energy that is unset": {
			[]string{"7|" + strings.Replace(ran, "cpu=4", "cpu=4,energy=18446744073709551614", 1) + "||||"}, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			out := read(t, lines(header, strings.Join(c.rows, "\n"), next))
			require.Equal(t, []uint64{7, 8}, out.ids())
			require.Equal(t, "alice", out.Jobs[0].User)
			requireUse(t, c.want, out.Jobs[0])
			requireUse(t, "", out.Jobs[1])
		})
	}
	t.Run("a run outlasts the scanner's buffer while it waits for its steps", func(t *testing.T) {
		text := lines(header, job, batch)
		require.Equal(t, distinct(readClean(t, text)), distinct(readClean(t, repeatAfter(1, text, 3000))))
	})
	t.Run("a file that ends inside a step", func(t *testing.T) {
		requireUse(t, "", read(t, lines(header, job)+strings.TrimSuffix(batch, "24K,vmem=9G")).byID(t, 7))
	})
}

func TestStepsInJSON(t *testing.T) {
	unpacked, err := gzip.NewReader(strings.NewReader(sample(t, "slurm-26.05/final-with-steps.json.gz")))
	require.NoError(t, err)
	out := &collector{}
	require.NoError(t, slurm.ReadJSON(unpacked, options(), out))
	requireUse(t, "cpu_seconds: 0.002617 consumption: {memory_bytes: 3334144}", out.byID(t, 1))
	// Slurm 22.05 leaves the run's own total at 0.
	require.GreaterOrEqual(t, readClean(t, sample(t, "slurm-22.05/steps.json")).byID(t, 72).GetCpuSeconds(), 0.015984)
}

func packJobstats(summary string) string {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write([]byte(summary))
	_ = packer.Close()
	return "JS1:" + base64.StdEncoding.EncodeToString(packed.Bytes())
}

const wholeJobstats = `{"total_time":1000,"gpus":2,"nodes":{"n1":{"cpus":4,"total_time":3000.0,"total_memory":8,
	"used_memory":2,"gpu_utilization":{"0":80.0,"1":40.0},"gpu_total_memory":{"0":40,"1":40},
	"gpu_used_memory":{"0":30,"1":10}}}}`

func withAdminComment(comment string) string {
	return lines("JobID|"+figures+"|AdminComment", "7|"+ran+"|"+comment)
}

func TestJobstats(t *testing.T) {
	edited := func(old, now string) string { return packJobstats(strings.Replace(wholeJobstats, old, now, 1)) }
	whole := packJobstats(wholeJobstats)
	for name, c := range map[string]struct{ comment, want string }{
		"whole":            {whole, "cpu: 0.75 memory: 0.25 gpu: 0.6 gpu_memory: 0.5"},
		"among other text": {"ticket 12 " + whole + " done", "cpu: 0.75 memory: 0.25 gpu: 0.6 gpu_memory: 0.5"},
		"a GPU is missing": {edited(`,"1":40.0`, ""), "cpu: 0.75 memory: 0.25 gpu_memory: 0.5"},
		"a node is empty":  {edited(`"nodes":{`, `"nodes":{"n2":{},`), "gpu: 0.6 gpu_memory: 0.5"},
		"over 100%":        {edited("3000.0", "9000"), "memory: 0.25 gpu: 0.6 gpu_memory: 0.5"},
		"short":            {"JS1:Short", ""},
		"none":             {"JS1:None", ""},
		"cut":              {whole[:len(whole)-12], ""},
		"too large":        {packJobstats(wholeJobstats + strings.Repeat(" ", 5<<20)), ""},
	} {
		t.Run(name, func(t *testing.T) {
			if c.want != "" {
				c.want = "consumption: {jobstats: {" + c.want + "}}"
			}
			requireUse(t, c.want, readClean(t, withAdminComment(c.comment)).byID(t, 7))
			requireUse(t, c.want, readClean(t, fmt.Sprintf(`{"jobs": [{"job_id": 7, "comment": {"administrator": %q},
				"state": {"current": "COMPLETED"}, "tres": {"allocated": [{"type": "cpu", "count": 4}]},
				"time": {"submission": 1700000000, "start": 1700000100, "end": 1700000200}}]}`, c.comment)).byID(t, 7))
		})
	}
	t.Run("a job's name cannot supply one", func(t *testing.T) {
		text := lines("JobID|"+figures+"|JobName|AdminComment", "7|"+ran+"|x|"+whole+" |")
		requireUse(t, "", readClean(t, text).byID(t, 7))
	})
}

func FuzzJobstats(f *testing.F) {
	f.Add(wholeJobstats)
	f.Add(`{"total_time":1e308,"nodes":{"a":{"cpus":1e308,"total_time":1e308},"b":{"cpus":1,"total_time":1e308}}}`)
	f.Fuzz(func(t *testing.T, summary string) {
		shares := readClean(t, withAdminComment(packJobstats(summary))).byID(t, 7).GetConsumption().GetJobstats()
		for _, share := range []float32{shares.GetCpu(), shares.GetGpu(), shares.GetMemory(), shares.GetGpuMemory()} {
			require.True(t, share >= 0 && share <= 1, "%v", shares)
		}
	})
}
