package slurmlab_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/slurmlab"
	"github.com/sluice-hpc/sluice/ops/test/testbed"
)

// busyScript runs a step of two tasks, each of which fills 20 MB, computes a little, and waits to be polled.
const busyScript = `srun perl -e '$text = "x" x 1e7; $sum += $_ for 1..3e6; sleep 3'`

// seffRun is what seff reads of one run.
type seffRun struct{ coreSeconds, cpuSeconds, heldBytes, usedBytes float64 }

// seffRuns applies seff's formulas to sacct's steps, by job id and end. It shares no code with the readers.
func seffRuns(t *testing.T, lab *slurmlab.Lab) map[string]*seffRun {
	number := func(text string) float64 { x, _ := strconv.ParseFloat(text, 64); return x }
	amount := func(list, name string) float64 {
		found := regexp.MustCompile(`(?:^|,)` + name + `=([\d.]+)(\w?)`).FindStringSubmatch(list)
		if found == nil {
			return 0
		}
		return number(found[1]) * map[string]float64{"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30}[found[2]]
	}
	runs := map[string]*seffRun{}
	var run *seffRun
	for line := range strings.Lines(lab.Run("env", "SLURM_TIME_FORMAT=%s", "sacct", "-aDPn", "--noconvert",
		"--starttime=now-1days", "--format=JobIDRaw,End,ElapsedRaw,AllocTRES,TotalCPU,TRESUsageInTot")) {
		cells := strings.Split(strings.TrimSpace(line), "|")
		if !strings.Contains(cells[0], ".") {
			run = &seffRun{coreSeconds: number(cells[2]) * amount(cells[3], "cpu"), heldBytes: amount(cells[3], "mem")}
			runs[cells[0]+"|"+cells[1]] = run
			continue
		}
		minutesAndSeconds := strings.Replace(cells[4], "00:00:", "00:", 1)
		cpu, err := time.ParseDuration(strings.Replace(minutesAndSeconds, ":", "m", 1) + "s")
		require.NoError(t, err)
		run.cpuSeconds, run.usedBytes = run.cpuSeconds+cpu.Seconds(), max(run.usedBytes, amount(cells[5], "mem"))
	}
	return runs
}

// requireSameAsSeff checks the scraped ledger, and then one that is imported from a dump. All jobs must have ended.
func requireSameAsSeff(t *testing.T, lab *slurmlab.Lab, scraped *testbed.CLI, busy, resized string) {
	want := seffRuns(t, lab)
	imported, dump := testbed.NewCLI(t), filepath.Join(t.TempDir(), "steps.txt")
	require.NoError(t, os.WriteFile(dump, []byte(lab.Run("env", "SLURM_TIME_FORMAT=%s", "sacct", "-aDP", "--noconvert",
		"--starttime=now-1days", "--format=JobID,JobIDRaw,State,Submit,Start,End,ElapsedRaw,AllocTRES,TotalCPU,"+
			"TRESUsageInTot")), 0o600))
	imported.Must("import", "--cluster", "lab", dump)
	for _, cli := range []*testbed.CLI{scraped, imported} {
		got := rows(t, cli, `SELECT job_id, toUnixTimestamp(end_time), cpu_efficiency, memory_efficiency
			FROM efficiency(from = '2020-01-01', to = '2099-01-01') AS e JOIN jobs USING (job_id, submit_time)`)
		require.Len(t, got, len(want))
		for _, row := range got {
			cells := strings.Split(row, "|")
			run := want[cells[0]+"|"+cells[1]]
			if cells[0] == resized || run.coreSeconds == 0 {
				assert.Equal(t, []string{"", ""}, cells[2:], row)
				continue
			}
			cpu, _ := strconv.ParseFloat(cells[2], 64)
			memory, _ := strconv.ParseFloat(cells[3], 64)
			// sacct cuts each step's time to milliseconds.
			assert.InDelta(t, min(run.cpuSeconds/run.coreSeconds, 1), cpu, 0.0021/run.coreSeconds, row)
			assert.InDelta(t, run.usedBytes/run.heldBytes, memory, 1e-9, row)
			assert.Equal(t, run.cpuSeconds > 0, cpu > 0, row)
			if cells[0] == busy {
				assert.Greater(t, run.cpuSeconds, 0.05, row)
				assert.Greater(t, memory, 0.1, row)
			}
		}
	}
}
