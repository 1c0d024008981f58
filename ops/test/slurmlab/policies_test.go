package slurmlab_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/slurmlab"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// In each group of jobs, Slurm runs as many at once as the cap that binds them allows, which is more than some other
// cap would.
const policies = `
sacctmgr -i add qos partq MaxTRESPU=gres/gpu=1 MaxJobsPU=1
sacctmgr -i add qos over Flags=OverPartQOS MaxTRESPU=gres/gpu=3 MaxJobsPU=5
sacctmgr -i add qos wide MaxTRESPU=node=2 MaxJobsPU=3
sacctmgr -i add qos pool GrpTRES=cpu=20
sacctmgr -i add qos team MaxJobsPA=2
sacctmgr -i add account science GrpTRES=cpu=4
sacctmgr -i modify account def-ada_cpu set Parent=science
sacctmgr -i modify user bob where account=def-ada_gpu set MaxJobs=1
sacctmgr -i add user bob Account=def-ada_gpu Partition=typed MaxJobs=2
sacctmgr -i modify user alice,bob,carol set QOS+=over,wide,pool,team
scontrol create PartitionName=short Nodes=h1 QOS=partq
`

const relativePolicy = `
sacctmgr -i add qos quarter Flags=Relative MaxTRESPU=cpu=25
echo PartitionName=rel Nodes=a1 QOS=quarter >>../etc/slurm.conf
scontrol reconfigure
`

func TestPolicies(t *testing.T) {
	slurmlab.EachRelease(t, func(t *testing.T, lab *slurmlab.Lab) {
		allowedWorkHasNoBreach(t, lab)
		hiddenSharesGiveNoFactor(t, lab)
	})
}

func allowedWorkHasNoBreach(t *testing.T, lab *slurmlab.Lab) {
	cli := newCLI(t, "UTC", site.Access{Exec: []string{lab.Exec()}})
	if lab.Current {
		lab.Run("sh", "-ec", relativePolicy)
	}
	lab.Run("sh", "-ec", policies)
	cli.Must("scrape", "--once")

	running := 0
	submit := func(jobs, allowed int, user, options string) {
		for range jobs {
			lab.Submit(user, "until [ -e release ]; do sleep 1; done", strings.Fields(options)...)
		}
		running += allowed
		lab.Await("the jobs of "+user+" with "+options, func() bool {
			return strings.Count(lab.Run("squeue", "--noheader", "--states=RUNNING"), "\n") == running
		})
	}
	submit(4, 3, "alice", "--partition=short --qos=over --gres=gpu:1")
	submit(2, 1, "bob", "--partition=short --gres=gpu:1 --account=rrg-ada_gpu")
	submit(4, 3, "alice", "--qos=wide --nodes=2")
	submit(1, 1, "alice", "--partition=cpu --account=def-ada_cpu --cpus-per-task=2")
	submit(2, 1, "carol", "--partition=cpu --cpus-per-task=2")
	submit(3, 2, "carol", "--partition=cpu --qos=pool --cpus-per-task=10")
	submit(2, 1, "bob", "--partition=cpu")
	submit(3, 2, "bob", "--partition=typed --nodelist=a1")
	submit(3, 2, "bob", "--partition=cpu --qos=team")
	submit(1, 1, "alice", "--partition=cpu --array=1-4%1")
	want := []string{
		"qos over|alice|gpus|3", "qos partq|bob|gpus|1", "qos partq|bob|running_jobs|1",
		"qos wide|alice|nodes|2", "qos wide|alice|running_jobs|3", "association science||cpus|4", "qos pool||cpus|20",
		"association def-ada_gpu|bob|running_jobs|1", "association def-ada_gpu typed|bob|running_jobs|2",
		"qos team||running_jobs|2",
	}
	if lab.Current {
		submit(3, 2, "alice", "--partition=rel --cpus-per-task=6")
		want = append(want, "qos quarter|alice|cpus|12")
	}
	lab.Await("the tasks behind the throttle", func() bool {
		cli.Must("scrape", "--once")
		return len(rows(t, cli, "SELECT 1 FROM jobs WHERE range_tasks = 3 AND state = 'PENDING'")) == 1
	})
	time.Sleep(time.Second) // so that the last to start overlaps the others
	lab.Run("touch", "release")
	lab.Drain()
	// Slurm completes the record of a task that ran for no time some seconds after its end.
	lab.Await("the tasks that ran for no time", func() bool {
		cli.Must("scrape", "--once")
		return len(rows(t, cli, "SELECT 1 FROM jobs WHERE task_id IS NOT NULL AND state = 'COMPLETED'")) == 4
	})

	requireSameAsSacct(t, lab, cli)
	const limits = " FROM limits(from = today() - 1, to = today() + 2)"
	assert.ElementsMatch(t, want, rows(t, cli, "SELECT policy, user, capped, cap"+limits+" WHERE peak = cap"))
	assert.Empty(t, rows(t, cli, "SELECT *"+limits+" WHERE breaches > 0 OR peak > cap OR uncounted_jobs > 0"))

	if lab.Current {
		t.Log("scontrol's JSON says what its text does")
		path := filepath.Join(t.TempDir(), "scontrol.json")
		answers := lab.Run("scontrol", "--json", "show", "partition") + lab.Run("scontrol", "--json", "show", "node")
		require.NoError(t, os.WriteFile(path, []byte(answers), 0o600))
		cli.Must("rates", "add", "--cluster", "json", "--since", "2025-01-01", path)
		for _, query := range []string{
			"SELECT partition, tres, weight FROM billing_weights", "SELECT nodes, cpus, gpus FROM capacity",
		} {
			fromText := rows(t, cli, query+" WHERE cluster = 'lab'")
			require.NotEmpty(t, fromText)
			assert.ElementsMatch(t, fromText, rows(t, cli, query+" WHERE cluster = 'json'"))
		}
	}
}

func hiddenSharesGiveNoFactor(t *testing.T, lab *slurmlab.Lab) {
	factorSeenBy := func(login string) []string {
		cli := newCLI(t, "UTC", site.Access{Exec: []string{lab.Exec(), "runuser", "-u", login, "--"}})
		cli.Must("scrape", "--once")
		return rows(t, cli, "SELECT DISTINCT factor IS NULL, ifNull(reason, '') "+
			"FROM fairshare(cluster = 'lab', at = now()) WHERE user = 'bob'")
	}
	lab.Run("sacctmgr", "-i", "add", "coordinator", "account=rrg-ada_gpu", "names=bob") // who thus sees alice too
	lab.StopDatabase()
	lab.Run("sh", "-c", "echo PrivateData=users >>../etc/slurmdbd.conf")
	lab.Resume()
	assert.Equal(t, []string{"1|some_associations_only"}, factorSeenBy("bob"))

	lab.Run("sed", "-i", "s,priority/multifactor,priority/basic,", "../etc/slurm.conf")
	lab.RestartController()
	assert.Equal(t, []string{"1|priority_basic"}, factorSeenBy("root"))
}
