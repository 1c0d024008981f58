package slurmlab_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/slurmlab"
	"github.com/sluice-hpc/sluice/ops/test/testbed"
)

// sreportTotals are the seconds of one resource that sreport counts as Allocated, and as Down or PLND Down.
type sreportTotals struct{ allocated, down float64 }

// askSreport returns the totals of the last hour. Slurm sums only whole hours, so slurmdbd and sreport are given a
// time zone in which one has just ended.
func askSreport(t *testing.T, lab *slurmlab.Lab) map[string]sreportTotals {
	now := time.Now()
	zone := now.UTC().Format("TZ=LAB+0:04:05")
	from, to := fmt.Sprint("uts", now.Unix()-3600), fmt.Sprint("uts", now.Unix())
	lab.StopDatabase()
	lab.Run("env", zone, "slurmdbd")
	lab.Resume()
	lab.Run("env", zone, "sacctmgr", "-i", "roll", from, to)
	totals := map[string]sreportTotals{}
	for line := range strings.Lines(lab.Run("env", zone, "sreport", "-nP", "-t", "Seconds", "-T", "cpu,gres/gpu",
		"cluster", "utilization", "Start="+from, "End="+to, "format=TresName,Allocated,Down,PlannedDown")) {
		cells := strings.Split(strings.TrimSpace(line), "|")
		number := func(i int) float64 {
			x, err := strconv.ParseFloat(cells[i], 64)
			require.NoError(t, err, line)
			return x
		}
		totals[cells[0]] = sreportTotals{number(1), number(2) + number(3)}
	}
	return totals
}

// utilizationEqualsSreport needs a cluster that is idle, and that cli has scraped.
func utilizationEqualsSreport(t *testing.T, lab *slurmlab.Lab, cli *testbed.CLI) {
	t.Log("with nodes down, in maintenance and reserved")
	number := func(query string) float64 {
		x, err := strconv.ParseFloat(rows(t, cli, query)[0], 64)
		require.NoError(t, err)
		return x
	}
	cpusBefore := number("SELECT sum(cpus * elapsed) FROM jobs")
	gpusBefore := number("SELECT sum(gpus * elapsed) FROM jobs")
	time.Sleep(time.Second) // so that the period starts after the first snapshot
	from := time.Now().Truncate(time.Second)
	reserve := func(name string, more ...string) {
		lab.Run(append([]string{
			"scontrol", "create", "reservation", "ReservationName=" + name, "StartTime=now", "Duration=10",
			"Users=carol",
		}, more...)...)
	}
	lab.Run("scontrol", "update", "NodeName=h1", "State=DRAIN", "Reason=GPU 2 | fell off")
	reserve("course", "Nodes=c1", "CoreCnt=8")
	reserve("firmware", "Nodes=v2", "Flags=MAINT")
	lab.Submit("carol", "sleep 1", "--partition=cpu", "--reservation=course", "--cpus-per-task=2")
	lab.Submit("alice", "sleep 1", "--gres=gpu:2")
	lab.Drain()
	// sacct has no name for the reservation of a job that starts in its first second. Slurm does that only when its
	// scheduler happens to run then, so the job's record is moved there.
	lab.SQL(`UPDATE lab_job_table AS j JOIN lab_resv_table AS r USING (id_resv)
		SET j.time_submit = r.time_start, j.time_eligible = r.time_start, j.time_start = r.time_start`)
	cli.Must("scrape", "--once") // which sees all three outages under way
	lab.Run("scontrol", "update", "NodeName=h1", "State=RESUME")
	for _, name := range []string{"course", "firmware"} {
		lab.Await("the end of "+name, func() bool {
			return !strings.Contains(lab.Run("sh", "-c", "scontrol delete reservation "+name+" || echo busy"), "busy")
		})
	}
	lab.Await("the end of the event", func() bool {
		return !strings.Contains(lab.Run("sacctmgr", "-nP", "show", "event", "Nodes=h1", "format=End"), "Unknown")
	})
	time.Sleep(time.Second)
	to := time.Now().Truncate(time.Second)
	cli.Must("scrape", "--once")
	sreport := askSreport(t, lab)

	var got []map[string]json.RawMessage
	line := cli.Must("utilization", "--from", from.Format(time.RFC3339), "--to", to.Format(time.RFC3339), "-o", "json")
	require.NoError(t, json.Unmarshal([]byte(line), &got), line)
	seconds := func(column string) float64 {
		mean, err := strconv.ParseFloat(string(got[0][column]), 64)
		require.NoError(t, err, "%s in %s", column, line)
		return mean * to.Sub(from).Seconds()
	}
	const exact = 1e-6
	assert.Positive(t, seconds("reserved_cpus"))
	assert.InDelta(t, sreport["cpu"].allocated-cpusBefore, seconds("mean_cpus")+seconds("reserved_cpus"), exact)
	assert.InDelta(t, sreport["cpu"].down, seconds("down_cpus"), exact)
	assert.InDelta(t, sreport["gres/gpu"].allocated-gpusBefore, seconds("mean_gpus"), exact)
	// sreport takes the GPUs of a node in maintenance for idle.
	inMaintenance := number("SELECT 4 * sum(until - since) FROM outages WHERE kind = 'maintenance'")
	assert.Positive(t, inMaintenance)
	assert.InDelta(t, sreport["gres/gpu"].down+inMaintenance, seconds("down_gpus"), exact)
	assert.Equal(t, []string{"carol|course"},
		rows(t, cli, "SELECT user, reservation FROM jobs WHERE reservation != ''"))
	assert.Equal(t, []string{"h1"}, rows(t, cli, "SELECT name FROM outages WHERE reason LIKE 'DRAIN%GPU 2%'"))
}
