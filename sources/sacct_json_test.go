package sources_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
)

func TestTextAndJSONGiveTheSameFacts(t *testing.T) {
	text := readClean(t, sample(t, "slurm-22.05/final.psv"))
	document := readClean(t, sample(t, "slurm-22.05/final.json"))
	fromText := map[schemas.RunKey]*schemas.Job{}
	for _, job := range text.Jobs {
		fromText[job.Key()] = job
	}
	require.Len(t, fromText, 94)
	require.Len(t, document.Jobs, 94)
	for _, job := range document.Jobs {
		want := fromText[job.Key()]
		require.NotNil(t, want, "job %d", job.JobId)
		// The text has no such columns.
		job.Format, job.Group, job.Priority, job.StatedTraits = want.Format, "", 0, want.StatedTraits
		if want.TextAmbiguous {
			want.Name, want.Comment, want.WorkDir, want.TextAmbiguous = job.Name, job.Comment, job.WorkDir, false
		}
		if job.JobId == 71 { // this release's JSON has 0 for its exit status of 3
			require.Nil(t, job.ExitCode)
			job.ExitCode = want.ExitCode
		}
		requireSame(t, want, job)
	}
}

// newJob is a record of parser v0.0.40 and later.
const newJob = `{"job_id": 12, "cluster": "lab", "user": "bob", "nodes": "a1", "used_gres": "",
 "array": {"job_id": 10, "task_id": {"set": true, "infinite": false, "number": 0}, "task": ""},
 "het": {"job_id": 0, "job_offset": {"set": false, "infinite": false, "number": 0}},
 "state": {"current": ["PENDING", "REQUEUED"], "reason": "None"}, "flags": ["STARTED_ON_BACKFILL"],
 "exit_code": {"status": ["ERROR"], "return_code": {"set": true, "number": 3},
 "signal": {"id": {"set": false, "number": 0}}},
 "time": {"submission": 1700000000, "start": 1700000100, "end": 1700000200, "elapsed": 100,
 "limit": {"set": false, "infinite": true, "number": 0},
  "total": {"seconds": 2, "microseconds": 500000}},
 "tres": {"allocated": [{"type": "billing", "name": "", "count": 6.0}, {"type": "energy", "count": -2},
 {"type": "gres", "name": "gpu:t4", "count": 3}]}}`

func TestJSONOfNewParsers(t *testing.T) {
	requireMessage(t, `format: FORMAT_SLURM_JSON job_id: 12 array_id: 10 task: 0 user: "bob" nodes: "a1"
	state: "REQUEUED" backfilled: true
		exit_code: 3 submit: 1700000000 start: 1700000100 end: 1700000200 elapsed: 100 cpu_seconds: 2.5
		allocated: "billing=6,gres/gpu:t4=3"`,
		readClean(t, `{"jobs": [`+newJob+`]}`).Jobs[0])
	require.EqualValues(t, 100, readClean(t, strings.Replace(newJob, `"elapsed": 100,`, "", 1)).Jobs[0].Elapsed)
	untracked := strings.NewReplacer(`"gpu:t4"`, `"shard"`,
		`"used_gres": ""`, `"used_gres": "gpu:2(IDX:0,1)"`).Replace(newJob)
	require.True(t, readClean(t, untracked).Jobs[0].GpusUnlisted)
}

func TestShapesOfJSON(t *testing.T) {
	text := sample(t, "slurm-22.05/c-mid.json")
	var document struct{ Jobs []json.RawMessage }
	require.NoError(t, json.Unmarshal([]byte(text), &document))
	var compact, flush, jsonLines bytes.Buffer
	require.NoError(t, json.Compact(&compact, []byte(text)))
	require.NoError(t, json.Indent(&flush, []byte(text), "", ""))
	for _, job := range document.Jobs {
		require.NoError(t, json.Compact(&jsonLines, job))
		jsonLines.WriteByte('\n')
	}
	array, err := json.MarshalIndent(document.Jobs, "", "\t")
	require.NoError(t, err)
	want := readClean(t, text)
	for name, variant := range map[string]string{
		"compact": compact.String(), "no indentation": flush.String(),
		"lines": jsonLines.String(), "array": string(array),
		"closed on one line": strings.ReplaceAll(text, "\n    }", "}"),
	} {
		t.Run(name, func(t *testing.T) { requireSame(t, want, readClean(t, variant)) })
	}

	for name, broken := range map[string]string{
		"a lost quote": strings.Replace(text, `"max-gpu2typed"`, `"max-gpu2typed`, 1),
		"a lost brace": strings.Replace(text, "\"max-gpu2typed\",\n      \"mcs\": {",
			`"max-gpu2typed", "mcs":`, 1),
		"a word for a number":   strings.Replace(text, `"job_id": 2,`, `"job_id": "two",`, 1),
		"a line that is broken": strings.Replace(jsonLines.String(), `"max-gpu2typed",`, `"max-gpu2typed",[[`, 1),
	} {
		t.Run(name, func(t *testing.T) {
			out := read(t, broken)
			require.Len(t, out.Jobs, len(want.Jobs)-1)
			require.Len(t, out.Rejects, 1)
			require.Contains(t, string(out.Rejects[0].Record), "max-gpu2typed")
			require.Equal(t, "{", strings.TrimSpace(strings.Split(broken, "\n")[out.Rejects[0].Line-1])[:1])
		})
	}
}
