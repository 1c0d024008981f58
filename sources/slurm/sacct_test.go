package slurm

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/scheduler"
)

func writeScript(t *testing.T, dir, name, script string) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	return path
}

// scriptedSacct is an old version, with few fields, in which `row A B` prints a row.
const scriptedSacct = `for option; do case $option in
--helpformat) echo JobID JobIDRaw Submit State Start End Elapsed AllocTRES JobName; exit;;
--delimiter=*) d=${option#*=};;
--format=*) fields=${option#*=};;
esac; done
row() { for cell; do printf '%s%s' "$cell" $d; done; echo; }
header() { row $(echo $fields | tr , ' '); }
job() { row 7 7 1700000000 COMPLETED 1700000000 1700000009 "${2:-00:00:09}" cpu=1 "$1"; }
`

type answered struct{ names, rejects []string }

func (a *answered) Job(job *schemas.Job) error {
	a.names = append(a.names, strings.Clone(job.Name))
	return nil
}

func (a *answered) Reject(reject *schemas.Reject) error {
	a.rejects = append(a.rejects, fmt.Sprintf("job %d: %s", reject.KeyId, reject.Record))
	return nil
}

func TestSacctTellsAnswersFromFailures(t *testing.T) {
	for _, c := range []struct {
		script, fault string
		want          answered
	}{
		{script: `header`},
		{script: `echo "running $*"; printf 'no line break'; header; job a; echo bye`,
			want: answered{names: []string{"a"}}},
		{script: "header; job '\n8|8|\n'; job b", want: answered{names: []string{"\n8|8|\n", "b"}}},
		{script: `header; job a soon`,
			want: answered{rejects: []string{"job 7: 7|7|1700000000|COMPLETED|1700000000|1700000009|soon|cpu=1|a|"}}},
		{script: `true`, fault: "no header"},
		{script: `echo "Command rejected: $*"`, fault: "Command rejected"},
		{script: `header; echo 'sacct: error: Too wide' >&2`, fault: "Too wide"},
		{script: `header; echo 'sacct: error: Too wide'`, fault: "Too wide"},
		{script: `header; job a; printf 8$d`, fault: "middle of a row"},
		{script: `header; job a; exit 1`, fault: "exit status 1"},
	} {
		path := writeScript(t, t.TempDir(), "sacct", scriptedSacct+c.script)
		sacct, err := NewSacct(site.Cluster{Access: site.Access{Commands: map[string]string{"sacct": path}}})
		require.NoError(t, err)
		var got answered
		if err = sacct.Window(t.Context(), time.Now(), time.Now(), &got); c.fault != "" {
			assert.ErrorContains(t, err, c.fault, c.script)
		} else if assert.NoError(t, err, c.script) {
			assert.Equal(t, c.want, got, c.script)
		}
	}
}

func TestSacctThatLosesSlurmdbdWhileItPrints(t *testing.T) {
	script := strings.Replace(scriptedSacct, "AllocTRES JobName;", "AllocTRES QOS;", 1) +
		`header; row 7 7 1700000000 "$qos" COMPLETED 1700000000 1700000009 00:00:09 "$tres"; echo "$said" >&2`
	const lost = `said='sacct: error: Sending PersistInit msg: Connection refused'`
	for cells, fails := range map[string]bool{
		"qos=normal tres=cpu=1": false, "qos=normal": false, "qos=normal tres=cpu=1 " + lost: false,
		"qos=normal " + lost: true, "tres=cpu=1 " + lost: true,
	} {
		path := writeScript(t, t.TempDir(), "sacct", cells+"\n"+script)
		sacct, err := NewSacct(site.Cluster{Access: site.Access{Commands: map[string]string{"sacct": path}}})
		require.NoError(t, err)
		if err = sacct.Recall(t.Context(), []uint64{7}, &answered{}); fails {
			assert.ErrorContains(t, err, "without their resources or QOS", cells)
		} else {
			assert.NoError(t, err, cells)
		}
	}
}

func TestARunningJobExposesAFastClock(t *testing.T) {
	running := func(behind time.Duration) string {
		start := time.Now().Add(-behind - time.Hour).Unix()
		return fmt.Sprintf("row 8 8 %d RUNNING %[1]d Unknown 01:00:00 cpu=1 a;", start)
	}
	for rows, fast := range map[string]bool{
		running(0): false, running(3 * time.Minute): false, running(-time.Hour): false, "job a": false,
		running(time.Hour) + running(0): false, running(11 * time.Minute): true, running(9000 * time.Hour): true,
	} {
		path := writeScript(t, t.TempDir(), "sacct", scriptedSacct+"header;"+rows)
		sacct, err := NewSacct(site.Cluster{Access: site.Access{Commands: map[string]string{"sacct": path}}})
		require.NoError(t, err)
		err = sacct.Window(t.Context(), time.Now(), time.Now().Add(time.Hour), &answered{})
		if fast {
			assert.ErrorContains(t, err, "and that of Slurm", rows)
		} else {
			assert.NoError(t, err, rows)
		}
	}
}

func controllerOf(access site.Access) *controller {
	return newController(scheduler.Target{Name: "c", Cluster: site.Cluster{Access: access}})
}

func TestControllerFollowsIncludesAndNoticesRefusals(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	write("slurm.conf", "ClusterName=c\nInclude empty.conf\nInclude parts.conf\n")
	write("empty.conf", "# nothing yet\n")
	write("parts.conf", "Welcome!\nPartitionName=p Nodes=n1,\\\nn2\nGoodbye\n")
	controller := controllerOf(site.Access{SlurmConf: filepath.Join(dir, "slurm.conf")})
	snapshot, err := controller.Rates(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "n[1-2]", snapshot.Weights.Partitions[0].Nodes)

	write("parts.conf", "Command rejected\n")
	_, err = controller.Rates(t.Context())
	assert.ErrorContains(t, err, "Command rejected")
}

func TestPriorities(t *testing.T) {
	sprio := writeScript(t, t.TempDir(), "sprio",
		`printf 'Welcome\nJOBID,PRIORITY,AGE,FAIRSHARE,PARTITION,QOS\n5,10,1,2,3,4\n6,1,-nan,0,0,0\n'`)
	priorities, err := controllerOf(site.Access{Commands: map[string]string{"sprio": sprio}}).Priorities(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []*schemas.Priority{{JobId: 5, Total: 10, Age: 1, FairShare: 2, Partition: 3, Qos: 4}}, priorities)
}

func TestShippedWrapperOnlyReads(t *testing.T) {
	bin := t.TempDir()
	for _, name := range []string{"sacct", "scontrol", "sacctmgr", "sprio", "cat"} {
		writeScript(t, bin, name, `echo "ran ${0##*/}$SLURM_TIME_FORMAT$SLURM_CLUSTERS$SCONTROL_FEDERATION"`)
	}
	for request, want := range map[string]string{
		"env SLURM_TIME_FORMAT=%s SLURM_BITSTR_LEN=0 sacct --allusers --jobs=1,2": "ran sacct%s\n",
		"/elsewhere/scontrol show config":                                         "ran scontrol\n",
		"cat /etc/slurm/nodes.conf":                                               "ran cat\n",
		"sprio --format=%i":                                                       "ran sprio\n",
		assocCommand:                                                              "ran sacctmgr\n",

		"": "", " ": "", "sh": "", "sacct --file=x": "", "sacct --jobs=1; sprio": "", "env X=1 sacct": "",
		"scontrol update PartitionName=p": "", "sacctmgr -i delete user u": "",
		"sacctmgr -P show assoc format=User more": "",
		"cat /etc/slurm/slurmdbd.conf":            "", "cat /etc/slurm/../x.conf": "", "cat /etc/slurm/jwt.key": "",
		"cat /etc/slurm/a /b.conf": "",
	} {
		wrapper := exec.Command("../../ops/deploy/sluice-ssh-wrapper", bin)
		wrapper.Env = []string{"PATH=" + os.Getenv("PATH"), "SSH_ORIGINAL_COMMAND=" + request}
		wrapper.Env = append(wrapper.Env, "SLURM_CLUSTERS=narval", "SCONTROL_FEDERATION=1")
		output, err := wrapper.Output()
		assert.Equal(t, want, string(output), request)
		assert.Equal(t, want == "", err != nil, request)
	}
}

func FuzzFramedRows(f *testing.F) {
	f.Add("banner\n", "a\nb", "bye")
	f.Fuzz(func(t *testing.T, before, name, after string) {
		const delimiter = "ABCDEFGHIJKL"
		if strings.Contains(before+" "+name+" "+after, delimiter) {
			t.Skip("users do not know the delimiter")
		}
		rows := "JobID" + delimiter + "JobName" + delimiter + "\n1" + delimiter + name + delimiter + "\n"
		got, err := io.ReadAll(newFramedRows(iotest.HalfReader(strings.NewReader(before+rows+after)), delimiter))
		require.NoError(t, err)
		require.True(t, bytes.Equal([]byte(rows), got), "%q", got)
	})
}

func TestTheScraperFindsShardsThatAreSpreadUnevenly(t *testing.T) {
	const node = "NodeName=n1 CPUTot=8 Gres=gpu:2,shard:8"
	for name, c := range map[string]struct {
		details, gresConf string
		uneven            bool
	}{
		"a release that shows them": {details: "echo '" + node + " GresUsed=shard:0(0/2,0/6)'", uneven: true},
		"an older one":              {"echo " + node, "Name=shard Count=8 File=/dev/nvidia0\n", true},
		"a key that allows neither": {details: "exit 1"},
	} {
		dir := t.TempDir()
		if c.gresConf != "" {
			require.NoError(t, os.WriteFile(filepath.Join(dir, gresConf), []byte(c.gresConf), 0o600))
		}
		writeScript(t, dir, "scontrol", `case "$*" in *--details*) `+c.details+` ;; *node) echo `+node+` ;;
			*) echo 'ClusterName = c'; echo 'SLURM_CONF = `+dir+`/slurm.conf' ;; esac`)
		access := site.Access{Commands: map[string]string{"scontrol": filepath.Join(dir, "scontrol")}}
		nodes, err := controllerOf(access).nodes(t.Context())
		require.NoError(t, err, name)
		assert.Equal(t, c.uneven, nodes.Groups[0].UnevenUnits, name)
	}
}
