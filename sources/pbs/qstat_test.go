package pbs

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

type openRuns []string

func (o *openRuns) Job(job *schemas.Job) error {
	*o = append(*o, fmt.Sprint(job.JobId, " ", job.User, " ", job.State, " ", job.Submit, " ", job.Elapsed))
	return job.Validate()
}

func (o *openRuns) Reject(*schemas.Reject) error { return nil }

func listedRuns(text string, zone *time.Location, state *logState) (runs openRuns, err error) {
	listed, err := readQstat(strings.NewReader(text), state.Server)
	if err != nil {
		return nil, err
	}
	var reader logReader
	reader.begin(state, input.Options{Zone: zone}, &runs)
	err = reader.finish(reader.emitListed(listed))
	return runs, err
}

func TestJobsThatOnlyQstatKnowsNeedItsZone(t *testing.T) {
	text, err := os.ReadFile("../../testdata/openpbs-23.06/qstat-end.json")
	require.NoError(t, err)
	dhaka := time.FixedZone("", 6*3600)
	runs, err := listedRuns(string(text), dhaka, &logState{})
	require.NoError(t, err)
	assert.Equal(t, openRuns{"26 alice RUNNING 1798912850 14", "27 bob PENDING 1798912850 0"}, runs)

	knowsOne := &logState{Jobs: map[jobID]*openJob{{27, schemas.NoTask}: {Submit: 1798912850}}}
	for _, wrong := range []*time.Location{nil, time.UTC} {
		runs, err = listedRuns(string(text), wrong, knowsOne)
		require.NoError(t, err)
		assert.Equal(t, openRuns{"27 bob PENDING 1798912850 0"}, runs, "another submit time would count 26 twice")
	}
	_, err = listedRuns(string(text), dhaka, &logState{Server: "other"})
	assert.ErrorContains(t, err, `not those of server "other"`)
}

func FuzzQstat(f *testing.F) {
	f.Add(`{"timestamp": 1700000100, "Jobs": {"1[2].s": {"job_state": "R", "ctime": "Tue Nov 14 22:13:20 2023",
		"stime": "Tue Nov 14 22:13:30 2023", "exec_vnode": "(n:ncpus=1)",
		"Resource_List": {"select": "2:ngpus=1:a=b"}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := readQstat(strings.NewReader(text), ""); err == nil {
			_, err = listedRuns(text, time.UTC, &logState{})
			require.NoError(t, err)
		}
	})
}
