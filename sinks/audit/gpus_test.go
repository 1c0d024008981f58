package audit_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/audit"
)

func TestGPUsThatAreSharedUntrackedOrHeldForever(t *testing.T) {
	s := newSite(t)
	for cluster, alter := range map[string]func(*history){
		"shards": func(h *history) {
			h.snapshot.Nodes.Groups[0].Shards = []*schemas.GpuCount{{Count: 8}}
			h.allocate(0, len(h.jobs), "gres/shard=1")
		},
		"unsized-shards": func(h *history) { h.allocate(0, 4, "gres/shard=1") },
		"untracked": func(h *history) {
			h.snapshot = &schemas.Snapshot{}
			h.allocate(0, len(h.jobs), "cpu=8")
		},
		"no-gpus": func(h *history) {
			h.snapshot.Nodes.Groups[0].Gpus = nil
			h.allocate(0, len(h.jobs), "cpu=8")
		},
		"one-gpu-run": func(h *history) {
			h.snapshot = &schemas.Snapshot{}
			h.allocate(1, len(h.jobs), "cpu=8")
		},
		// The scraper saw it only as it started, so the ledger must note it as the scrapes go on.
		"runaway": func(h *history) {
			job := h.jobs[0]
			job.State, job.End, job.TimeLimit, job.ScrapedMs = schemas.StateRunning, 0, 0, (job.Start+1800)*1000
		},
	} {
		h := soundHistory()
		alter(h)
		s.publish(cluster, h)
	}
	s.CatchUp()
	findings := s.inspection(time.Now())
	for cluster, want := range map[string]struct {
		says  string
		fault bool
	}{
		"shards": {}, "no-gpus": {}, "one-gpu-run": {}, "unsized-shards": {"gpu_share_unknown", true},
		"untracked": {"nothing in this cluster names a GPU", false}, "runaway": {"noted runaway", true},
	} {
		found := slices.DeleteFunc(slices.Clone(findings), func(f audit.Finding) bool {
			return f.Cluster != cluster || f.Check != "unknown_gpus" && f.Check != "open_runs"
		})
		if want.says == "" {
			assert.Empty(t, found, cluster)
		} else if assert.Len(t, found, 1, cluster) {
			assert.Contains(t, found[0].Cause, want.says)
			assert.Equal(t, want.fault, found[0].Fault, cluster)
		}
	}
	tallies, err := audit.ReadTallies(t.Context(), s.reader, audit.Extent{Cluster: "shards", To: schemas.LatestTime})
	require.NoError(t, err)
	assert.Equal(t, 30*dayOf*0.5*0.25, tallies[0].GPUHours, "half an hour each on a quarter of a GPU")
}

func TestTheFirstScrapeLeavesNoFaultWhereBillingConfirmsIt(t *testing.T) {
	s := newSite(t)
	for _, cluster := range []string{"steady", "changed"} {
		h := soundHistory()
		h.snapshot.Since, h.snapshot.Origin = june+30*day, schemas.Origin_ORIGIN_SCRAPE
		h.allocate(0, len(h.jobs), "billing=100,cpu=1,gres/gpu=1")
		if cluster == "changed" {
			h.snapshot.Nodes.Groups[0].Gpus[0].Type = "v100"
			h.allocate(0, 10*dayOf, "billing=70,cpu=1,gres/gpu=1")
		}
		s.publish(cluster, h)
	}
	s.CatchUp()
	review := func(cluster string) audit.FirstScrape {
		review, err := audit.ReviewFirstScrape(t.Context(), s.reader, s.book(), cluster)
		require.NoError(t, err)
		return review
	}
	changed := review("changed")
	assert.EqualValues(t, june+10*day, changed.CarryBack.Snapshots[0].Since)
	assert.Equal(t, 10*dayOf, changed.Unpriced)
	assert.Contains(t, changed.Remedy, "sluice rates add --cluster changed --since 2024-06-01T00:00:00Z")
	assert.Equal(t, []string{"v100"}, audit.UnknownLabels(s.book(), "changed"))
	assert.Empty(t, audit.UnknownLabels(s.book(), "steady"))

	steady := review("steady")
	assert.Zero(t, steady.Unpriced)
	steady.CarryBack.Change = schemas.NewChange(schemas.KindRatesInfer, "")
	number, err := s.Streams.PublishRates(t.Context(), "steady", steady.CarryBack)
	require.NoError(t, err)
	s.CatchUp()
	findings := s.inspection(time.Now())
	assert.Empty(t, faultsOf(findings, "steady"))

	undo := &schemas.RatesEvent{Change: &schemas.Change{Kind: schemas.KindUndo, Undoes: number}}
	_, err = s.Streams.PublishRates(t.Context(), "steady", undo)
	require.NoError(t, err)
	assert.Nil(t, review("steady").CarryBack, "an undo is final")
}
