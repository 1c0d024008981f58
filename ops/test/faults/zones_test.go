package faults

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/simulate"
	"github.com/sluice-hpc/sluice/pipeline/scrape"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/slurm"
)

// instants are a run's submit, eligible, start and end times.
type instants [4]int64

// endedRuns holds the times of the ended runs, by raw id.
type endedRuns map[uint64][]instants

func (e endedRuns) Job(job *schemas.Job) error {
	if job.End != 0 {
		e[job.JobId] = append(e[job.JobId], instants{job.Submit, job.Eligible, job.Start, job.End})
	}
	return nil
}

func (e endedRuns) Reject(reject *schemas.Reject) error { return errors.New(reject.Reason) }

func source(t *testing.T, entry site.Cluster) scrape.Source {
	sacct, err := slurm.NewSacct(entry)
	require.NoError(t, err)
	return scrape.Source{Window: sacct.Window}
}

func nodeAround(zone, change string) simulate.LoginNode {
	at, _ := time.Parse(time.RFC3339, change)
	return simulate.LoginNode{Timezone: zone, Restricted: true, MaxWindow: 5 * time.Hour, Config: simulate.Config{
		Seed: *seed, Name: "zoned", From: at.Add(-6 * time.Hour), To: at.Add(6 * time.Hour), Jobs: 6000,
	}}
}

func TestLocalTimesAcrossChangesOfTheClocks(t *testing.T) {
	for _, node := range []simulate.LoginNode{
		nodeAround("America/Montreal", "2025-11-02T06:00:00Z"), nodeAround("America/Montreal", "2025-03-09T07:00:00Z"),
		nodeAround("Australia/Lord_Howe", "2025-04-05T15:00:00Z"),
	} {
		s := newSite(t, 0, node)
		got, want := endedRuns{}, endedRuns{}
		require.NoError(t, scrape.Fetch(t.Context(), source(t, s.entry(node)), node.From, node.To, got))
		for run := range s.cluster(node).Runs() {
			require.NoError(t, want.Job(&schemas.Job{JobId: run.JobID, Submit: run.Submit, Eligible: run.Eligible,
				Start: run.Start, End: run.End}))
		}
		require.Len(t, got, len(want))
		for id, runs := range want {
			assert.ElementsMatch(t, runs, got[id], "job %d in %s", id, node.Timezone)
		}
	}
}

func TestLocalTimesNeedTheRightZone(t *testing.T) {
	node := nodeAround("America/Montreal", "2025-06-01T00:00:00Z")
	entry := newSite(t, 0, node).entry(node)
	for zone, advice := range map[string]string{
		"": "give the cluster's timezone", "UTC": "give the zone of the machine",
		"America/Bogota": "give the zone of the machine",
	} {
		entry.Timezone = zone
		runs := endedRuns{}
		require.ErrorContains(t, source(t, entry).Window(t.Context(), node.From, node.From.Add(time.Hour), runs),
			advice)
		assert.Empty(t, runs)
	}
}
