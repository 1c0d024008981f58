package sources_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/sources/oar"
)

func TestOARJobs(t *testing.T) {
	out := readClean(t, sample(t, "oar-2.5.9/all-f-J.json"))
	require.Len(t, out.Jobs, 10)
	requireMessage(t, `format: FORMAT_OAR job_id: 6 submit: 1798894258 start: 1798894270 end: 1798894295
	elapsed: 25 state: "PREEMPTED"
		user: "bob" account: "default" partition: "besteffort" time_limit: 300 name: "be" nodes: "node1"
		work_dir: "/lab/work"
		command: "./j.sh 40" resource_ids: "5-8"`, out.byID(t, 6))
	require.EqualValues(t, 6, out.byID(t, 10).ResubmitOf)
	require.Zero(t, out.byID(t, 10).ArrayId)
	require.Equal(t, "1-8", out.byID(t, 8).ResourceIds)
	require.Equal(t, "CANCELLED", out.byID(t, 7).State)
	require.Equal(t, "FAILED", out.byID(t, 5).State)
	require.EqualValues(t, 3, out.byID(t, 5).GetExitCode())
	for task := uint32(1); task <= 3; task++ {
		job := out.byID(t, 1+uint64(task))
		require.EqualValues(t, 2, job.ArrayId)
		require.Equal(t, task, job.GetTask())
	}

	open := readClean(t, sample(t, "oar-2.5.9/running.json"))
	require.Equal(t, out.byID(t, 6).Key(), open.byID(t, 6).Key())
	require.Equal(t, []string{"RUNNING", "PENDING"}, []string{open.byID(t, 6).State, open.byID(t, 7).State})
	require.Zero(t, open.byID(t, 6).Elapsed)
}

func TestOAR3OmitsHostNames(t *testing.T) {
	out := readClean(t, `{"4":{"id":4,"state":"Terminated","submission_time":1600000090,`+
		`"start_time":1600000100,"stop_time":1600000160}}`)
	requireMessage(t, `format: FORMAT_OAR job_id: 4 submit: 1600000090 start: 1600000100 end: 1600000160
	elapsed: 60 state: "COMPLETED" gpus_unlisted: true`,
		out.Jobs[0])
}

func TestOARJobDeletedWhileItWaitedHasNoStart(t *testing.T) {
	out := readClean(t, `{"4":{"id":4,"state":"Error","submission_time":1600000090,
	"start_time":1600099999,"stop_time":1600099999,
		"events":[{"type":"FRAG_JOB_REQUEST","date":1600000160}]}}`)
	requireMessage(t, `format: FORMAT_OAR job_id: 4 submit: 1600000090 end: 1600000160 state: "CANCELLED"`, out.Jobs[0])
}

func TestOARRefusals(t *testing.T) {
	_, err := tryRead(`{"4":{"Job_Id":"4","state":"Terminated","submissionTime":1600000090,`+
		`"startTime":1600000100}}`, options())
	require.ErrorContains(t, err, "oarstat -f -J")
	require.ErrorContains(t, oar.ReadJobs(strings.NewReader("\n"), options(), &collector{}), "no output from oarstat")
	require.NoError(t, oar.ReadJobs(strings.NewReader("{}\n"), options(), &collector{}))
}

func TestOARNodesLeaveOutWhatChanges(t *testing.T) {
	text := sample(t, "oar-2.5.9/oarnodes.json")
	snapshot := ratesOf(t, text)
	require.Len(t, snapshot.Nodes.Resources, 12)
	properties := map[string]string{}
	for _, property := range snapshot.Nodes.Resources[4].Properties {
		properties[property.Name] = property.Value
	}
	require.Subset(t, properties, map[string]string{"core": "5", "gpu": "2", "gpu_model": "V100", "host": "node1"})
	later := strings.NewReplacer(`"Alive"`, `"Absent"`, "1798894309", "1798899999").Replace(text)
	requireSame(t, snapshot, ratesOf(t, later))
}
