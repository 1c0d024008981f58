package contract

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources"
	"github.com/sluice-hpc/sluice/sources/input"
)

const openPBS = "openpbs-23.06"

var pbsDays = []string{"20270102", "20270103"}

// pbsRuns asks for each cluster's runs in the form of pbsTruth. An open run's seconds depend on when it was seen.
func (s testSite) pbsRuns() map[string][]string {
	runs := map[string][]string{}
	for _, row := range slices.Sorted(strings.SplitSeq(s.ask(`
		SELECT cluster, concatWithSeparator('|', toString(job_id), ifNull(toString(task_id), ''), user, partition,
			ifNull(toString(toUInt32(start_time)), ''), ifNull(toString(toUInt32(end_time)), ''),
			if(end_time IS NULL, '', toString(elapsed)), ifNull(toString(cpus), '?'), ifNull(toString(gpus), '?'),
			ifNull(gpu_type, ''), state, hex(account))
		FROM jobs`), "\n")) {
		cluster, run, _ := strings.Cut(row, ",")
		runs[cluster] = append(runs[cluster], run)
	}
	return runs
}

func pbsTruth(t *testing.T, userPrefix string) (runs []string) {
	// The log shows a preemption and a node's failure as requeues, and the ledger has Slurm's word for a resize.
	states := map[string]string{"PREEMPTED": "REQUEUED", "NODE_FAIL": "REQUEUED", "RESIZED": "RESIZING"}
	for _, row := range fixture.CSV(t, openPBS, "truth.csv") {
		if row["end"] == "" {
			row["seconds"] = ""
		}
		account := cmp.Or(row["account"], strings.TrimPrefix(row["project"], "_pbs_project_default"))
		runs = append(runs, strings.Join([]string{
			row["job_id"], row["array_index"], userPrefix + row["user"], row["queue"], row["start"], row["end"],
			row["seconds"], row["cpus"], row["gpus"], row["model"], cmp.Or(states[row["outcome"]], row["outcome"]),
			fmt.Sprintf("%X", account),
		}, "|"))
	}
	slices.Sort(runs)
	return runs
}

// Each way to import the files has a cluster of its name. Its users have that name before theirs, since sluice refuses
// to book one cluster's runs to another.
func TestPBSImportsEqualTheTruth(t *testing.T) {
	t.Parallel()
	first, second := pbsDays[0], pbsDays[1]
	s, truth := newSite(t), map[string][]string{}
	load := func(cluster string, names ...string) {
		args := []string{"import", "--cluster", cluster}
		for _, name := range names {
			args = append(args, filepath.Join(s.folder, cluster, name))
		}
		s.Must(args...)
	}
	for cluster, names := range map[string][]string{
		"folder": {"."}, "reversed": {second, first}, "forwards": {first}, "backwards": {second},
	} {
		require.NoError(t, os.Mkdir(filepath.Join(s.folder, cluster), 0o700))
		for _, day := range pbsDays {
			text := strings.ReplaceAll(sample(t, openPBS, "accounting", day), ";user=", ";user="+cluster)
			s.put(filepath.Join(cluster, day), text)
		}
		s.Must("rates", "add", "--cluster", cluster, "--since", "2027-01-01T00:00:00Z",
			fixture.Testdata(t, openPBS, "pbsnodes-end.json"))
		load(cluster, names...)
		truth[cluster] = pbsTruth(t, cluster)
	}
	before := s.pbsRuns()
	load("forwards", second)
	load("backwards", first)
	lastImports := strings.Fields(s.ask("SELECT DISTINCT change FROM reports ORDER BY change DESC LIMIT 2"))
	assert.Equal(t, truth, s.pbsRuns())
	assert.Equal(t, "31,1077,424", s.ask("SELECT DISTINCT count(), sum(cpus * elapsed), sum(gpus * elapsed) FROM jobs "+
		"WHERE start_time IS NOT NULL AND end_time IS NOT NULL GROUP BY cluster"))

	mapped := site.Cluster{Settings: site.Settings{
		Scheduler: "pbs", GPUs: []site.GPUMapping{{Type: "a100", Model: "A100-SXM4-40GB"}},
	}}
	s.describe(map[string]site.Cluster{"forwards": mapped, "backwards": mapped})
	assert.Equal(t, truth, s.pbsRuns(), "re-pricing keeps the runs whole")
	assert.Equal(t, "11,4\n11,4",
		s.ask("SELECT suspended, rgu FROM jobs WHERE job_id = 15 AND cluster IN ('forwards', 'backwards')"))
	usage := []string{
		"usage", "--from", "2027-01-02T18:00:01Z", "--by", "cluster", "--fields", "cpu_hours,gpu_hours", "-o", "csv",
	}
	assert.Equal(t, s.Must(usage...), s.Must(append(usage, "--as-of", lastImports[0])...))
	for _, change := range lastImports {
		s.Must("undo", change)
	}
	assert.Equal(t, before, s.pbsRuns(), "an undo takes back what its file added to the other's runs")
}

func TestPBSIsFollowedAsItGrows(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	folder := filepath.Join(s.folder, "accounting")
	require.NoError(t, os.Mkdir(folder, 0o700))
	// While qstat prints nothing, the log alone tells which jobs are open.
	commands := map[string]string{"qstat": s.script("qstat", "qstat.json"), "pbsnodes": s.script("pbsnodes", "nodes")}
	s.put("nodes", sample(t, openPBS, "pbsnodes-mid.json"))
	s.describe(map[string]site.Cluster{"c": {
		Settings: site.Settings{Scheduler: "pbs", Timezone: "Asia/Dhaka"},
		Access:   site.Access{AccountingFile: folder, Commands: commands},
	}})
	s.Must("rates", "add", "--cluster", "c", "--since", "2027-01-01T00:00:00Z", filepath.Join(s.folder, "nodes"))
	first, second := sample(t, openPBS, "accounting", pbsDays[0]), sample(t, openPBS, "accounting", pbsDays[1])
	grow := func(day, text, qstat string) {
		s.put(filepath.Join("accounting", day), text)
		s.put("qstat.json", qstat)
		s.Must("scrape", "--once")
	}
	grow(pbsDays[0], first[:len(first)/3], "")
	grow(pbsDays[0], first[:strings.Index(first, ";c;16.srv")], "")
	grow(pbsDays[0], first, "")
	grow(pbsDays[1], second[:strings.Index(second, "01/03/2027 00:00:03")], sample(t, openPBS, "qstat-mid.json"))
	assert.Equal(t, "6,RUNNING,4\n12,RUNNING,2\n15,SUSPENDED,2\n16,RUNNING,5\n17,RUNNING,2\n18,PENDING,0\n19,RUNNING,1",
		s.ask("SELECT job_id, state, cpus FROM jobs WHERE end_time IS NULL ORDER BY job_id"))
	grow(pbsDays[1], second[:len(second)/2], sample(t, openPBS, "qstat-mid.json"))
	grow(pbsDays[1], second, sample(t, openPBS, "qstat-end.json"))
	assert.Equal(t, pbsTruth(t, ""), s.pbsRuns()["c"])
	assert.Equal(t, "0", s.ask("SELECT count() FROM rejects"))
	assert.Contains(t, s.Must("check", "--against-scheduler", "--from", "2027-01-01", "--to", "2027-01-04"),
		"compared 35 runs")

	s.Env = append(s.Env, "PATH="+s.folder, "SLUICE_CONFIG=")
	draft := s.Must("init", "-")
	for _, want := range []string{`"srv":`, "scheduler: pbs", "a100: 16 GPUs on g[1-2]", "v100: 8 GPUs on g3,v1"} {
		assert.Contains(t, draft, want)
	}
}

// script writes a command that prints a file of the site's folder.
func (s testSite) script(name, file string) string {
	path := s.put(name, "#!/bin/sh\nexec /bin/cat '"+filepath.Join(s.folder, file)+"'\n")
	require.NoError(s.t, os.Chmod(path, 0o700))
	return path
}

type reportList []schemas.Report

func (l *reportList) Job(job *schemas.Job) error {
	envelope := schemas.Envelope{Sequence: uint64(len(*l) + 1), FormatVersion: schemas.FormatVersion}
	*l = append(*l, schemas.Report{Job: job.Clone(), Envelope: envelope})
	return nil
}

func (l *reportList) Reject(reject *schemas.Reject) error { return fmt.Errorf("%v", reject) }

// assembled reads each text by itself, and describes the ended runs that the ledger makes of them.
func assembled(t *testing.T, zone string, texts ...string) (runs []string) {
	var reports reportList
	location, err := schemas.LoadZone(zone)
	require.NoError(t, err)
	for _, text := range texts {
		require.NoError(t, sources.ReadJobs(strings.NewReader(text), input.Options{Zone: location}, &reports))
	}
	for _, ofJob := range convert.ByJob(reports) {
		for _, run := range convert.Assemble(ofJob) {
			// A subjob that is deleted while it waits is known only from its array's Q, in the same import.
			if j := run.Job; j.End != 0 && (j.Start != 0 || j.Task == nil) {
				runs = append(runs,
					fmt.Sprint(j.Key(), j.Eligible, j.Start, j.End, j.Elapsed, " ", j.State, " ", j.Allocated))
			}
		}
	}
	slices.Sort(runs)
	return runs
}

func TestAPBSLogMayBeCutAtAnySecondAndReadInAnyOrder(t *testing.T) {
	t.Parallel()
	const torqueKeys = "user=u group=g jobname=j queue=q ctime=1700000000 qtime=1700000000 etime=1700000000 "
	const torqueRun = " owner=u@h exec_host=n1/0-3 Resource_List.nodes=1:ppn=4:gpus=2"
	for zone, log := range map[string]string{
		"Asia/Dhaka": sample(t, openPBS, "accounting", pbsDays[0]) + sample(t, openPBS, "accounting", pbsDays[1]),
		"UTC": "11/14/2023 22:13:30;S;1.s;" + torqueKeys + "start=1700000010" + torqueRun + "\n" +
			"11/14/2023 22:14:00;R;1.s;\n" +
			"11/14/2023 22:15:00;S;1.s;" + torqueKeys + "start=1700000100" + torqueRun + "\n" +
			"11/14/2023 22:15:10;D;1.s;requestor=u@h\n" +
			"11/14/2023 22:15:20;E;1.s;" + torqueKeys + "start=1700000100" + torqueRun +
			" end=1700000120 Exit_status=271\n",
	} {
		var seconds []string
		for line := range strings.Lines(log) {
			if last := len(seconds) - 1; last >= 0 && seconds[last][:19] == line[:19] {
				seconds[last] += line
			} else {
				seconds = append(seconds, line)
			}
		}
		want := assembled(t, zone, log)
		require.GreaterOrEqual(t, len(want), 2)
		for cut := 1; cut < len(seconds); cut++ {
			before, after := strings.Join(seconds[:cut], ""), strings.Join(seconds[cut:], "")
			require.Equal(t, want, assembled(t, zone, before, after), "cut at %.19s", after)
			require.Equal(t, want, assembled(t, zone, after, before, after), "cut at %.19s", after)
		}
		slices.Reverse(seconds)
		require.Equal(t, want, assembled(t, zone, seconds...), "each second by itself, backwards")
	}
}
