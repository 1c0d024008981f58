package sources_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/lsf"
)

// lsfRecord returns a JOB_FINISH of LSF 10.1 for task 3 of an array, which ran for 80 of its 90 seconds.
func lsfRecord(id int, hosts, request string) string {
	return fmt.Sprintf(`"JOB_FINISH" "10.1" 1700000100 %d 500 0 2 1700000000 0 0 1700000010 "ann" "gpu" "" "" "" `+
		`"login" "/home" "" "" "" "f" 0 %s 32 1.0 "say ""hi"" \" "run" 1.5 0.5 %s"" "vision" 33280 2 "" "" 3 0 0 `+
		`"" "" "" "" 0 "" 5 "" -1 "" "" "" "" -1 "" "" 0 "" 0 "" "" 1 1032 "0" 1 n1 1 2 3 4 0 3600 0 0 "%s" `+
		`"" -1 "" -1 0 "" 0 0 "" 80 "/home" 0 "" 0.0 0.00 0.00 0.00 0.00 0 -1 0 0 0`+"\n",
		id, hosts, strings.Repeat("0 ", 17), request)
}

func TestLSFRecord(t *testing.T) {
	text := lsfRecord(7, `3 "n1" "n1" "16*n2@far"`, "")
	out := readClean(t, `"JOB_RESIZE" "10.1" 1700000050 7`+"\n"+text)
	require.Len(t, out.Jobs, 1)
	requireMessage(t, `format: 7 job_id: 7 array_id: 7 task: 3 attempt: 11 stated_traits: 18
		submit: 1700000000 start: 1700000010 end: 1700000100 elapsed: 80 suspended: 10 time_limit: 3600
		state: "TIMEOUT" exit_code: 130 user: "ann" account: "vision" partition: "gpu" name: "say \"hi\" \\"
		allocated: "cpu=18,node=2" requested: "cpu=2" nodes: "n[1-2]" work_dir: "/home" command: "run"
		cpu_seconds: 2`, out.Jobs[0])

	version7, _, _ := strings.Cut(strings.Replace(text, "10.1", "7.06", 1), " 1 n1 1 2")
	job := readClean(t, version7).Jobs[0]
	assert.Equal(t, "TIMEOUT 90 cpu=18,node=2", fmt.Sprint(job.State, " ", job.Elapsed, " ", job.Allocated))

	rerun := readClean(t, text+strings.Replace(text, "1700000010", "1700000020", 1))
	assert.NotEqual(t, rerun.Jobs[0].Key(), rerun.Jobs[1].Key())
}

func TestLSFJobsThatWereResizedOrRequeued(t *testing.T) {
	edited := func(old, now string) *collector {
		text := lsfRecord(7, `1 "4*n2@far"`, "rusage[ngpus_physical=2/host]")
		require.Equal(t, 1, strings.Count(text, old), old)
		return readClean(t, strings.Replace(text, old, now, 1))
	}
	var runs []string
	for _, job := range edited(`"" 0 "" "" 1 1032`, `"" 1700000055 "" "" 1 1032`).Jobs {
		runs = append(runs, fmt.Sprintln(job.Attempt, job.State, job.Elapsed, job.Allocated, job.GpusUnlisted))
	}
	assert.Equal(t, []string{
		"11 RESIZING 40  true\n", "56 TIMEOUT 40 complex/ngpus_physical@job=2,cpu=4,node=1 false\n",
	}, runs)
	assert.Len(t, edited(`"" 0 "" "" 1 1032`, `"" 1700000010 "" "" 1 1032`).Jobs, 1, "the start stands for no resize")
	assert.EqualValues(t, 1700000008, edited("-1 0 0 0\n", "-1 0 1700000008 0\n").Jobs[0].Eligible)
}

func TestLSFRejectsANegativeStart(t *testing.T) {
	sound := lsfRecord(1, `1 "a"`, "")
	var out collector
	text := sound + strings.Replace(sound, "1700000010", "-170000001", 1)
	require.NoError(t, lsf.ReadAccounting(strings.NewReader(text), input.Options{}, &out))
	assert.Len(t, out.Jobs, 1)
	require.Len(t, out.Rejects, 1)
	assert.Contains(t, out.Rejects[0].Reason, "the start is negative")
}

func TestLSFGPUs(t *testing.T) {
	const unknown = "unknown"
	for request, want := range map[string]string{
		"select[type == any] rusage[mem=4]":            "",
		"rusage[mem=4:ngpus_physical=2.00]":            "complex/ngpus_physical=2,",
		"rusage[ngpus_physical=2.00/task]":             "complex/ngpus_physical@job=16,",
		"rusage[gpu_mem=9:ngpus_physical=2.00/host]":   "complex/ngpus_physical@job=4,",
		"rusage[ngpus_excl_p=1]":                       "complex/ngpus_excl_p=1,",
		"rusage[ngpus_physical=0.5]":                   unknown,
		"select[ngpus>0]":                              unknown,
		"rusage[ngpus_physical=1||mem=9]":              unknown,
		"1*{rusage[ngpus_physical=1]} + 7*{span[x=1]}": unknown,
	} {
		job := readClean(t, lsfRecord(1, `2 "4*a" "4*b"`, request)).Jobs[0]
		assert.Equal(t, want == unknown, job.GpusUnlisted, request)
		assert.Equal(t, strings.TrimPrefix(want, unknown)+"cpu=8,node=2", job.Allocated, request)
	}
	job := readClean(t, lsfRecord(1, `1 "a"`, "rusage[ngpus_physical=1.00:gmodel=TeslaT4]")).Jobs[0]
	assert.Contains(t, job.Allocated, "label/ngpus_physical:gmodel:TeslaT4=1")
	used := strings.Replace(lsfRecord(1, `1 "a"`, ""), " 0\n", ` 1 "a" 1 "k" "v"`+"\n", 1)
	assert.True(t, readClean(t, used).Jobs[0].GpusUnlisted, "GPU usage with no request gives no count")
}

func FuzzLSF(f *testing.F) {
	fuzzJobs(f, lsf.ReadAccounting, lsfRecord(1, `2 "4*a" "b@c"`, "rusage[ngpus_physical=2.00/task:gmodel=T4]"))
}
