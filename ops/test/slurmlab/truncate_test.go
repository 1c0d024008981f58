package slurmlab_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/slurmlab"
	"github.com/sluice-hpc/sluice/ops/test/testbed"
)

func TestTruncatedDumpsAddUp(t *testing.T) { slurmlab.EachRelease(t, truncatedDumpsAddUp) }

func truncatedDumpsAddUp(t *testing.T, lab *slurmlab.Lab) {
	long := lab.Submit("alice", "sleep 8", "--gres=gpu:4", "--nodelist=v1")
	suspended := lab.Submit("bob", "sleep 7", "--gres=gpu:1", "--nodelist=v2")
	lab.AwaitState(long, "RUNNING")
	lab.AwaitState(suspended, "RUNNING")
	lab.Submit("bob", "sleep 3; exit 2", "--gres=gpu:2", "--nodelist=v1") // waits for the long one
	cancelled := lab.Submit("alice", "true", "--gres=gpu:4", "--nodelist=v1")
	lab.Submit("carol", "sleep 3", "--partition=cpu", "--array=1-2")
	time.Sleep(time.Second)
	lab.Run("scontrol", "suspend", suspended)
	time.Sleep(3 * time.Second)
	lab.Run("scontrol", "resume", suspended)
	lab.Run("scancel", cancelled)
	lab.Drain()
	first := time.Date(2025, 1, 29, 0, 0, 0, 0, time.UTC)
	last := stretchHistory(t, lab, first)

	cli, folder := testbed.NewCLI(t), t.TempDir()
	dump := func(cluster string, from, to time.Time, options ...string) string {
		const layout = "2006-01-02T15:04:05"
		path := filepath.Join(folder, cluster+from.Format(layout))
		require.NoError(t, os.WriteFile(path, []byte(lab.Run(append([]string{
			"env", "TZ=UTC", "sacct", "-aXDP", "--noconvert", "-S" + from.Format(layout), "-E" + to.Format(layout),
			"--format=JobID,JobIDRaw,User,Account,Partition,QOS,State,ExitCode,Submit,Eligible,Start,End," +
				"ElapsedRaw,Suspended,NodeList,ReqTRES,AllocTRES",
		}, options...)...)), 0o600))
		return path
	}
	ledger := func(cluster, condition string) []string {
		return rows(t, cli, "SELECT job_id, state, exit_code, start_time, end_time, elapsed, cpu_hours, gpu_hours "+
			"FROM jobs WHERE cluster = '"+cluster+"' AND ("+condition+") ORDER BY job_id")
	}
	cli.Must("import", "--cluster", "whole", "--timezone", "UTC", dump("whole", first, last))
	require.Len(t, ledger("whole", "true"), 6)

	for cluster, window := range map[string]struct{ length, gap time.Duration }{
		"daily": {24 * time.Hour, 0}, "to-23-59-59": {24 * time.Hour, time.Second}, "shifts": {8 * time.Hour, 0},
	} {
		var files []string
		for from := first; from.Before(last); from = from.Add(window.length) {
			files = append(files, dump(cluster, from, from.Add(window.length-window.gap), "--truncate"))
		}
		// Pieces that are not cut at midnight are recognised only beside their neighbours.
		if window.length == 24*time.Hour {
			rand.New(rand.NewPCG(1, 2)).Shuffle(len(files), func(i, j int) { files[i], files[j] = files[j], files[i] })
		}
		cli.Must(append([]string{"import", "--cluster", cluster, "--timezone", "UTC"}, files...)...)
		// No dump says whether a job was suspended in the second between two windows.
		known := fmt.Sprint(window.gap == 0, " OR job_id != ", suspended)
		assert.Equal(t, ledger("whole", known), ledger(cluster, known), cluster)
	}
}

// stretchHistory rewrites the lab's database so that its jobs begin on a given day and each second has become some
// seven hours. It returns a time after the last end.
func stretchHistory(t *testing.T, lab *slurmlab.Lab, day time.Time) time.Time {
	const factor = 7*3600 + 131
	began := strings.TrimSpace(lab.SQL("SELECT min(time_submit) FROM lab_job_table"))
	stretched := func(columns ...string) string {
		for i, c := range columns {
			columns[i] = fmt.Sprintf("%s = if(%[1]s = 0, 0, %d + (%[1]s - %[3]s) * %d)", c, day.Unix()+1234, began,
				factor)
		}
		return strings.Join(columns, ", ")
	}
	lab.SQL(fmt.Sprint("UPDATE lab_job_table SET time_suspended = time_suspended * ", factor, ", ",
		stretched("time_submit", "time_eligible", "time_start", "time_end")))
	lab.SQL("UPDATE lab_suspend_table SET " + stretched("time_start", "time_end"))
	last, err := strconv.ParseInt(strings.TrimSpace(lab.SQL("SELECT max(time_end) FROM lab_job_table")), 10, 64)
	require.NoError(t, err)
	return time.Unix(last+1, 0).UTC()
}
