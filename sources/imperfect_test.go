package sources_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/slurm"
)

func TestNoRunIsLostOverACellThatUsageDoesNotNeed(t *testing.T) {
	script := strings.Repeat("echo step\n", 95_000)
	for name, text := range map[string]string{
		"cut cells":   sample(t, "cases/cut-limit.txt"),
		"a new state": sample(t, "cases/new-state.txt"),
		"a limit":     lines("JobID|"+figures+"|Timelimit", "1|"+ran+"|soon"),
		"a count":     lines("JobID|State|Submit|Start|End|NCPUS", "1|FAILED|1700000000|1700000100|1700000200|#REF!"),
		"a request":   lines("JobID|"+figures+"|ReqTRES", "1|"+ran+"|cpu=many"),
		"a long line": lines("JobID|"+figures+"|SubmitLine", "1|"+ran+"|"+strings.Repeat("é", 475_000)),
		"a script":    lines("JobID|"+figures+"|SubmitLine", "1|"+ran+"|sbatch --wrap "+script),
		"a new state in JSON": strings.ReplaceAll(`{"job_id": 1, "state": {"current": ["QUARANTINED"]}, "tres": {},
			"time": {"submission": 1700000000, "start": 1700000000, "end": 1700000100}}`, "\n", ""),
		"a new state of SARC's":  strings.Replace(belugaRows, "CANCELLED", "QUARANTINED", 1),
		"an exit code of SARC's": strings.Replace(belugaRows, "CANCELLED,0", "CANCELLED,lost", 1),
		"a new state of OAR's": `{"4": {"state": "Frozen", "submission_time": 1600000090,
			"start_time": 1600000100, "stop_time": 1600000160}}`,
	} {
		t.Run(name, func(t *testing.T) {
			jobs := readClean(t, text).Jobs
			require.NotEmpty(t, jobs)
			for _, job := range jobs {
				assert.Positive(t, job.Elapsed)
				assert.True(t, job.Traits().Has(schemas.TraitUnreadCell))
				assert.Less(t, job.SizeVT(), 70<<10)
			}
		})
	}
	cut := readClean(t, sample(t, "cases/cut-limit.txt")).Jobs
	assert.Equal(t, []int64{0, 7200}, []int64{cut[0].TimeLimit, cut[1].TimeLimit})
	assert.Equal(t, []string{"n1", ""}, []string{cut[0].Nodes, cut[1].Nodes})
	assert.Equal(t, "QUARANTINED", readClean(t, sample(t, "cases/new-state.txt")).Jobs[0].State)
}

func TestACountThatNoJobHoldsIsRejectedInEveryForm(t *testing.T) {
	for _, text := range []string{
		lines("JobID|"+figures, "1|"+strings.Replace(ran, "gpu=1", "gpu:t4=4294967297", 1)),
		`{"jobs": [{"job_id": 1, "state": {"current": "COMPLETED"}, "time": {"submission": 1700000000},
			"tres": {"allocated": [{"type": "gres", "name": "gpu", "count": 4294967297}]}}]}`,
		strings.Replace(belugaRows, "16.0", "4294967297", 1),
	} {
		_, err := tryRead(text, options())
		assert.ErrorContains(t, err, "no job holds")
	}
}

func TestOnlySlurmsOwnOptionsAskForGPUs(t *testing.T) {
	for line, asks := range map[string]bool{
		"1|sbatch --gpus 1 a.sh":                              true,
		"1|sbatch -G2 a.sh":                                   true,
		"1|sbatch -o /dev/null --hold --gres gpu:t4:1 a.sh":   true,
		"1|sbatch -J my job --gres=gpu:1 a.sh":                true,
		"1|sbatch --wrap ./train.py --gres=gpu:1":             true,
		"1|srun --pty --gpus-per-node=a100:1 bash":            true,
		"1+1|sbatch -p cpu : --gres=gpu:1 het.sh":             true,
		"1+0|sbatch -p cpu : --gres=gpu:1 het.sh":             false,
		"1|sbatch plot.sh --gpus 4":                           false,
		"1|sbatch --parsable plot.sh --gres=gpu:1":            false,
		"1|srun python -m train --gpus 4":                     false,
		"1|sbatch --wrap sleep 30 && true --gpus 4":           true,
		"1|sbatch --wrap python a.py --qos long --gpus 4":     true,
		"1|sbatch --wrap srun --gres=gpu:1 true":              false,
		"1|sbatch --wrap=python train.py -G 2":                false,
		"1|sbatch --gres=gpumem:4 -J --gpus-in-the-name a.sh": false,
	} {
		job := readClean(t, lines("User|State|Submit|Start|End|AllocTRES|JobID|SubmitLine",
			strings.Replace(ran, "gres/gpu=1,", "", 1)+"|"+line)).Jobs[0]
		assert.Equal(t, asks, job.GpusUnlisted, line)
	}
	assert.False(t, readClean(t, sample(t, "cases/script-args.txt")).Jobs[1].GpusUnlisted)
}

func TestADumpWithUnquotedCommasReadsAsOneWithBars(t *testing.T) {
	assert.Equal(t, "billing=4,cpu=4,gres/gpu=1,gres/gpu:t4=1,node=1",
		readClean(t, sample(t, "cases/comma.txt")).Jobs[0].Allocated)
	padded := strings.ReplaceAll(sample(t, "cases/comma.txt"), "\n", "  \n")
	requireSame(t, &readClean(t, sample(t, "cases/comma.txt")).Batch, &readClean(t, padded).Batch)
	for _, bars := range []string{
		sample(t, "slurm-22.05/final.psv"), sample(t, "slurm-24.11/final.psv"), sample(t, "slurm-26.05/mid.psv"),
		lines("JobID|Partition|State|Submit|Start|End|NodeList|ReqTRES|AllocTRES|JobName",
			"7_[1,3-5,9%2]|a,b|PENDING|1700000000|None|None|None assigned|cpu=1,node=1||x,y",
			"8|a|FAILED|1700000000|1700000001|1700000002|n1,m[1,3],k2|cpu=1,node=1|billing=2,cpu=2,node=1|lr=1",
			"9|a|FAILED|1700000000|1700000001|1700000002|n1|cpu=1,node=1,billing=1|cpu=2,node=1,billing=2|old"),
	} {
		want := readClean(t, bars)
		for _, job := range want.Jobs {
			job.Name = strings.TrimSpace(strings.ReplaceAll(job.Name, "|", ","))
		}
		requireSame(t, &want.Batch, &readClean(t, strings.ReplaceAll(bars, "|", ",")).Batch)
	}
}

// documentedDump runs DumpCommand with a sacct that prints its delimiter and its columns.
func documentedDump(t *testing.T) (delimiter string, columns []string) {
	folder := writeFiles(t, map[string]string{"sacct": "#!/bin/sh\nprintf '%s\\n' \"$@\"\n"})
	require.NoError(t, os.Chmod(filepath.Join(folder, "sacct"), 0o700))
	command := exec.CommandContext(t.Context(), "sh", "-c", slurm.DumpCommand)
	command.Env = []string{"PATH=" + folder + ":" + os.Getenv("PATH")}
	output, err := command.Output()
	require.NoError(t, err)
	match := regexp.MustCompile(`--parsable\n--delimiter=(.+)\n--format\n(.+)`).FindStringSubmatch(string(output))
	require.NotNil(t, match, "%s", output)
	return match[1], strings.Split(match[2], ",")
}

func TestNoNameForgesARowInTheDocumentedDump(t *testing.T) {
	delimiter, columns := documentedDump(t)
	guess, _ := documentedDump(t)
	require.NotEqual(t, delimiter, guess)
	row := func(delimiter string, id int, user, name string) string {
		cells := fmt.Sprintf("%d|%[1]d|lab|%s|g|a|p|q|COMPLETED|0:0|1700000000|1700000000|1700000000|1700003600|"+
			"3600|00:00:00|60|n1|cpu=1|cpu=1,node=1|SchedMain|None|1|||||", id, user)
		return strings.ReplaceAll(cells, "|", delimiter) + name + delimiter + "\n"
	}
	header := func(delimiter string) string { return strings.Join(columns, delimiter) + delimiter + "\n" }
	parts := []string{
		"\n", "\r", "\r\n", "|", `"`, "x", "sacct: ", "{\"jobs\": []}", guess, header("|"), header(guess),
		row("|", 9, "victim", "x"), row(guess, 9, "victim", "x"),
	}
	rapid.Check(t, func(rt *rapid.T) {
		name := strings.Join(rapid.SliceOfN(rapid.SampledFrom(parts), 0, 6).Draw(rt, "name"), "")
		out, err := tryRead(header(delimiter)+row(delimiter, 1, "eve", name)+row(delimiter, 2, "bob", "b"), options())
		require.NoError(rt, err)
		require.Empty(rt, out.Rejects)
		require.Equal(rt, []uint64{1, 2}, out.ids())
		require.Equal(rt, name, out.Jobs[0].Name)
	})
}

func TestTheDocsGiveTheDumpCommand(t *testing.T) {
	page, err := os.ReadFile("../docs/sources.md")
	require.NoError(t, err)
	assert.Contains(t, strings.NewReplacer("\\\n  ", "", "\\\n", "").Replace(string(page)), slurm.DumpCommand)
}

func TestOARsFirstTaskIsToldByTheOthers(t *testing.T) {
	hidden := regexp.MustCompile(`("initial_request" *: *)".*"`).
		ReplaceAllString(sample(t, "oar-2.5.9/all-f-J.json"), `$1""`)
	require.NotContains(t, hidden, "--array")
	want, got := readClean(t, sample(t, "oar-2.5.9/all-f-J.json")), readClean(t, hidden)
	require.Len(t, got.Jobs, len(want.Jobs))
	for _, job := range want.Jobs {
		requireSame(t, job, got.byID(t, job.JobId))
	}
	assert.EqualValues(t, 2, got.byID(t, 2).ArrayId)
}

// The ledger takes a reject as mended once the run that it names is stored again.
func TestARejectNamesNoOtherRunThanItsOwn(t *testing.T) {
	sound := accountingLine{1600000000, 1600000000, 1600000090, 0, 1, 1, "NONE", "NONE"}.String()
	for text, want := range map[string]uint64{
		lines("JobID|"+figures, "1|"+ran, "2|alice|COMPL"):                               2,
		lines("JobID|"+figures, "1|"+ran, "garbage"):                                     0,
		sound + strings.NewReplacer(":12:", ":13:", ":1.000000:", ":-1:").Replace(sound): 13,
	} {
		out := read(t, text)
		require.Len(t, out.Rejects, 1, text)
		assert.Equal(t, want, out.Rejects[0].KeyId, text)
	}
}
