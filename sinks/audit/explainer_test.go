package audit_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/report"
)

func TestAViewerIsToldOfTheirOwnRunsAlone(t *testing.T) {
	s := newSite(t)
	ran := func(user string, submit int64) *schemas.Job {
		job := soundHistory().jobs[0]
		job.User, job.Submit, job.Start, job.End = user, submit, submit, submit+job.Elapsed
		return job
	}
	own, task := ran("ada", june+day), ran("ada", june)
	own.Name, own.TextAmbiguous, own.CpuSeconds, own.Allocated = "half a comment", true, new(900.), "cpu=1"
	task.JobId, task.ArrayId, task.Task = 0, 20, new(uint32(3))
	s.Publish("c", ran("bob", june), own, task, &schemas.Job{
		Format: task.Format, User: "ada", Submit: june, State: schemas.StatePending,
		ArrayId: 20, FirstTask: new(uint32(4)), Task: new(uint32(9)), TaskCount: 6,
	})
	s.Publish("d", ran("bob", june))
	s.CatchUp()
	explainer := audit.Explainer{
		Reader: s.reader, Ledger: s.Ledger, Reports: s.Streams.Reports, Book: settings.Follow(s.Streams).Current,
	}
	ada, administrator := report.Viewer{Login: "ada"}, report.Viewer{Everything: true}
	explain := func(cluster string, id uint64, viewer report.Viewer) (titles []string, whole string, err error) {
		request := audit.JobRequest{Cluster: cluster, Job: schemas.JobID{ID: id, Task: schemas.NoTask}}
		job, err := explainer.Job(t.Context(), request, viewer)
		for _, run := range job.Runs {
			titles = append(titles, run.Title)
		}
		return titles, fmt.Sprint(job), err
	}

	titles, whole, err := explain("", 1, ada)
	require.NoError(t, err)
	assert.Equal(t, []string{"Job 1 on c, run 1 of 1"}, titles)
	assert.Contains(t, whole, "CPU efficiency 50.0%")
	assert.NotRegexp(t, "bob|Where it came from|half a comment", whole)

	titles, _, err = explain("c", 20, ada)
	require.NoError(t, err)
	assert.Equal(t, []string{"Job 20 on c (task 3 of array 20), run 1 of 2", "Job 20 on c, run 2 of 2"}, titles)

	for _, cluster := range []string{"d", "nowhere"} {
		_, _, err = explain(cluster, 1, ada)
		assert.Equal(t, audit.NoJobError(cluster+" has no job 1 among those that you may see"), err)
	}

	_, _, err = explain("", 1, administrator)
	require.ErrorContains(t, err, "cluster: job 1 is on each of c, d")
	titles, whole, err = explain("c", 1, administrator)
	require.NoError(t, err)
	assert.Len(t, titles, 2)
	assert.Contains(t, whole, "Where it came from")
}
