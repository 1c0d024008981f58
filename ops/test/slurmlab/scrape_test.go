package slurmlab_test

import (
	"encoding/csv"
	"flag"
	"fmt"
	"log"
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
	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for Slurm, so more of them run at once than there are cores. The command line still wins.
	if err := flag.Set("test.parallel", "5"); err != nil {
		log.Fatal(err)
	}
	testbed.Main(m)
}

// forgery is a job's name that looks like the end of its row and a whole other one.
const forgery = "x|\n999|999|1700000000|bob|bob|def-ada_gpu|gpu|normal|COMPLETED|0:0|" +
	"1700000000|1700000000|1700009000|9000|00:00:00|10|v1||gres/gpu=4|||1|y|"

func newCLI(t *testing.T, zone string, access site.Access) *testbed.CLI {
	return newNamedCLI(t, "lab", zone, access)
}

func newNamedCLI(t *testing.T, name, zone string, access site.Access) *testbed.CLI {
	access.Start = schemas.Date(time.Now().Add(-3 * time.Hour).Format(time.RFC3339))
	access.Interval = 500 * time.Millisecond
	siteFile, err := site.EncodeYAML(site.Site{Clusters: map[string]site.Cluster{name: {
		Access:   access,
		Settings: site.Settings{Timezone: zone, GPUs: []site.GPUMapping{{Type: "v100", Model: "V100-SXM2-16GB"}}},
	}}})
	require.NoError(t, err)
	cli, path := testbed.NewCLI(t), filepath.Join(t.TempDir(), "site.yaml")
	require.NoError(t, os.WriteFile(path, []byte(siteFile), 0o600))
	cli.Env = append(cli.Env, "SLUICE_CONFIG="+path)
	return cli
}

// rows returns a query's rows, with '|' between their cells.
func rows(t *testing.T, cli *testbed.CLI, query string) (lines []string) {
	t.Helper()
	records, err := csv.NewReader(strings.NewReader(cli.Must("sql", "--output", "csv", query))).ReadAll()
	require.NoError(t, err)
	for _, record := range records[1:] {
		lines = append(lines, strings.Join(record, "|"))
	}
	return lines
}

// requireSameAsSacct compares the ledger with sacct, run for run. All jobs must have ended.
func requireSameAsSacct(t *testing.T, lab *slurmlab.Lab, cli *testbed.CLI) {
	t.Helper()
	var want []string
	for line := range strings.Lines(lab.Run("env", "SLURM_TIME_FORMAT=%s", "sacct", "-aXDPn", "--starttime=now-1days",
		"--format=JobIDRaw,User,State,Submit,End,ElapsedRaw,AllocTRES")) {
		cells := strings.Split(line, "|")
		number := func(i int) int { n, _ := strconv.Atoi(cells[i]); return n }
		tres := func(name string) string {
			if found := regexp.MustCompile(name + `=(\d+)`).FindStringSubmatch(cells[6]); found != nil {
				return found[1]
			}
			return "0"
		}
		// sacct counts the time before a resize again in the run after it.
		elapsed := min(number(5), number(4)-number(3))
		want = append(want, fmt.Sprint(cells[0], "|", cells[1], "|", strings.Fields(cells[2])[0], "|",
			cells[3], "|", cells[4], "|", elapsed,
			"|", tres("cpu"), "|", tres("gres/gpu"), "|", tres("billing")))
	}
	require.NotEmpty(t, want)
	require.ElementsMatch(t, want, rows(t, cli, `SELECT job_id, user, state,
	toUnixTimestamp(submit_time), toUnixTimestamp(end_time),
		elapsed, cpus, gpus, ifNull(billing, 0) FROM jobs`))
	require.Empty(t, rows(t, cli, "SELECT reason FROM rejects"))
}

func TestLedgerEqualsSacct(t *testing.T) { slurmlab.EachRelease(t, ledgerEqualsSacct) }

func ledgerEqualsSacct(t *testing.T, lab *slurmlab.Lab) {
	cli := newCLI(t, "UTC", site.Access{Exec: []string{lab.Exec()}})
	if lab.Current {
		cli.Env = append(cli.Env, "SLUICE_NATS_URL="+testbed.OldestNATS(t))
	}
	service := testbed.StartService(t, cli.Command("run", "--http-addr", "127.0.0.1:0"))
	await := func(condition string) {
		t.Helper()
		lab.Await(condition, func() bool { return len(rows(t, cli, "SELECT 1 FROM "+condition)) > 0 })
	}
	service.Await(`published a snapshot.*nodes`)
	await("gpu_billing")

	requeued := lab.Submit("alice", `[ -n "$SLURM_RESTART_COUNT" ] || sleep 300`, "--gres=gpu:1")
	resized := lab.Submit("bob", "sleep 300", "--nodes=2", "--gres=gpu:1")
	suspended := lab.Submit("carol", "sleep 300", "--partition=cpu")
	array := lab.Submit("carol", "sleep 1", "--partition=cpu", "--array=0-3", "--cpus-per-task=64")
	forged := lab.Submit("bob", "sleep 1", "--gres=gpu:1", "--job-name="+forgery, "--comment="+forgery)
	busy := lab.Submit("carol", busyScript, "--partition=cpu", "--ntasks=2", "--mem=200M", "--acctg-freq=task=1")
	three := requeued + "," + resized + "," + suspended
	await("jobs WHERE state = 'RUNNING' AND elapsed > 1 AND job_id IN (" + three + ") HAVING count() = 3")
	await("jobs WHERE range_tasks = 4 AND array_job_id = " + array)

	lab.Run("scontrol", "suspend", suspended)
	lab.Run("scontrol", "update", "JobId="+resized, "NumNodes=1")
	lab.Run("scontrol", "requeue", requeued)
	lab.Run("scontrol", "update", "PartitionName=gpu", "TRESBillingWeights=CPU=222.22,GRES/gpu=3000")
	await("gpu_billing WHERE billing = 3000")
	lab.Run("scontrol", "resume", suspended)

	lab.StopDatabase()
	unseen := lab.Submit("alice", "sleep 1", "--gres=gpu:2")
	lab.AwaitState(unseen, "COMPLETED")
	lab.Run("scancel", resized, suspended)
	await("scrape_marks WHERE error LIKE '%Connection refused%'")
	lab.Resume()
	lab.Run("scontrol", "update", "JobId="+requeued, "StartTime=now")
	lab.Drain()
	await(fmt.Sprint("last_scrapes WHERE scraped > ", time.Now().Unix()))

	log := service.Stop()
	requireSameAsSacct(t, lab, cli)
	requireSameAsSeff(t, lab, cli, busy, resized)
	assert.Equal(t, []string{forgery + "|" + forgery + "|1"},
		rows(t, cli, "SELECT name, comment, billed_gpus FROM jobs WHERE job_id = "+forged))
	assert.Equal(t, []string{"6000|2"}, rows(t, cli, "SELECT billing, billed_gpus FROM jobs WHERE job_id = "+unseen))
	assert.Equal(t, 3, strings.Count(log, "published a snapshot"), log)
	assert.NotContains(t, log, "could not read the rates")
}

// strictWrapper is a restricted key as national clusters have them: it cannot set
// the environment, passes quotes on, and refuses with success.
const strictWrapper = `#!/bin/sh
echo "Welcome | to the cluster"
case $SSH_ORIGINAL_COMMAND in
%s) $SSH_ORIGINAL_COMMAND ;;
*) echo "Command rejected: $SSH_ORIGINAL_COMMAND" ;;
esac
exit 0
`

func TestRestrictedKeys(t *testing.T) { slurmlab.EachRelease(t, restrictedKeys) }

func restrictedKeys(t *testing.T, lab *slurmlab.Lab) {
	shipped, err := os.ReadFile(filepath.Join(fixture.Root(t), "ops", "deploy", "sluice-ssh-wrapper"))
	require.NoError(t, err)
	access := lab.SSH("carol", "Asia/Kolkata", string(shipped))
	lab.Submit("alice", "sleep 1", "--gres=gpu:2")
	lab.Submit("bob", "exit 3", "--gres=gpu:1", "--job-name="+forgery)
	lab.Submit("carol", "true", "--partition=cpu")
	lab.Drain()
	const scope = "SELECT length(accounts) FROM scrape_marks FINAL ORDER BY at_ms DESC LIMIT 1"

	t.Log("behind the shipped wrapper, with no time zone")
	cli := newCLI(t, "", access)
	result := cli.Run("scrape", "--once")
	require.Zero(t, result.Code, result.Stderr)
	assert.NotContains(t, result.Stderr, "WARN")
	assert.Contains(t, result.Stderr, "[nodes associations qos]")
	requireSameAsSacct(t, lab, cli)
	const timed = "SELECT count(cpu_seconds) FROM jobs"
	assert.Equal(t, []string{"3"}, rows(t, cli, timed), "the key may ask for steps")
	assert.Equal(t, []string{"0"}, rows(t, cli, scope))
	utilizationEqualsSreport(t, lab, cli)

	t.Log("under an alias, with steps turned off")
	stepless := access
	stepless.Steps = new(false)
	cli = newNamedCLI(t, "prod", "", stepless)
	result = cli.Run("scrape", "--once")
	assert.Equal(t, []string{"0"}, rows(t, cli, timed))
	assert.Zero(t, result.Code, result.Stderr)
	assert.Contains(t, result.Stderr, "known_as=lab")

	t.Log("with PrivateData and MaxQueryTimeRange")
	lab.StopDatabase()
	lab.Run("sh", "-c", "printf 'PrivateData=jobs\\nMaxQueryTimeRange=01:10:00\\n' >>../etc/slurmdbd.conf")
	lab.Resume()
	cli = newCLI(t, "", access)
	result = cli.Run("scrape", "--once")
	require.Zero(t, result.Code, result.Stderr)
	assert.Contains(t, result.Stderr, "Too wide")
	assert.Equal(t, []string{"carol"}, rows(t, cli, "SELECT DISTINCT user FROM jobs"))
	assert.Equal(t, []string{"1"}, rows(t, cli, scope))
	lab.Run("sacctmgr", "-i", "modify", "user", "carol", "set", "AdminLevel=Operator")
	cli.Must("scrape", "--once")
	assert.Equal(t, []string{"0"}, rows(t, cli, scope))

	t.Log("behind a wrapper that refuses everything")
	access.SlurmConf = filepath.Join(lab.Dir, "etc", "slurm.conf")
	cli = newCLI(t, "Asia/Kolkata", access)
	lab.SetWrapper(fmt.Sprintf(strictWrapper, "nothing"))
	result = cli.Run("scrape", "--once")
	assert.Equal(t, 1, result.Code)
	assert.Contains(t, result.Stderr, "Command rejected")

	t.Log("behind one that allows only sacct and cat")
	lab.SetWrapper(fmt.Sprintf(strictWrapper, `sacct\ * | cat\ *`))
	assert.Contains(t, newCLI(t, "Europe/Paris", access).Run("scrape", "--once").Stderr, "give the zone of the machine")
	cli.Must("scrape", "--once")
	requireSameAsSacct(t, lab, cli)
	assert.NotEmpty(t, rows(t, cli, "SELECT 1 FROM gpu_billing WHERE billing = 2200"))

	t.Log("which hides sacct's exit status")
	lab.StopDatabase()
	assert.Equal(t, 1, cli.Run("scrape", "--once").Code)
}
