package audit_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/report"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const (
	day   = 86400
	june  = 1717200000
	dayOf = 40 // runs
)

// history is a sound cluster, until a test spoils it: a month of half-hour runs on
// one of two GPUs, lately scraped.
type history struct {
	jobs     []*schemas.Job
	snapshot *schemas.Snapshot
	settings string
	scrape   *schemas.Scrape
	rejects  []*schemas.Reject
}

func soundHistory() *history {
	h := &history{settings: "{}", scrape: &schemas.Scrape{AtMs: time.Now().UnixMilli()}, snapshot: &schemas.Snapshot{
		Since: june, Flags: &schemas.Flags{BillingMode: schemas.BillingMode_BILLING_MODE_MAX_TRES, TracksGpus: true},
		Weights: &schemas.Weights{Partitions: []*schemas.Partition{{
			Name: "p", Weights: []*schemas.Weight{{Tres: schemas.TRESGPU, Value: 100}},
		}}},
		Nodes: &schemas.Nodes{Groups: []*schemas.NodeGroup{{
			Nodes: "n1", Gpus: []*schemas.GpuCount{{Type: "t4", Count: 2}},
		}}},
	}}
	for i := range int64(30 * dayOf) {
		start := june + i*day/dayOf
		h.jobs = append(h.jobs, &schemas.Job{
			Format: schemas.Format_FORMAT_SLURM_TEXT, JobId: uint64(i + 1), State: "COMPLETED", Partition: "p",
			Nodes: "n1", User: "u1",
			Submit: start, Start: start, End: start + 1800, Elapsed: 1800, TimeLimit: 3600,
			Allocated: "billing=100,gres/gpu=1,gres/gpu:t4=1",
		})
	}
	return h
}

func (h *history) allocate(from, to int, tres string) {
	for _, job := range h.jobs[from:to] {
		job.Allocated = tres
	}
}

type testSite struct {
	*testing.T
	*testbed.Pipeline
	reader *report.Reader
}

func newSite(t *testing.T) *testSite {
	pipeline := testbed.NewPipeline(t)
	return &testSite{t, pipeline, report.New(pipeline.Ledger.Conn())}
}

func (s *testSite) publish(cluster string, h *history) {
	_, err := s.Streams.PublishRates(s.Context(), cluster,
		&schemas.RatesEvent{Settings: &h.settings, Snapshots: []*schemas.Snapshot{h.snapshot}})
	publisher := s.Streams.Publisher(s.Context(), cluster)
	for _, job := range h.jobs {
		err = errors.Join(err, publisher.Job(job))
	}
	for _, reject := range h.rejects {
		err = errors.Join(err, publisher.Reject(reject))
	}
	require.NoError(s, errors.Join(err, publisher.Scrape(h.scrape)))
}

func (s *testSite) book() *rates.Book {
	book, err := settings.Follow(s.Streams).Current(s.Context())
	require.NoError(s, err)
	return book
}

func (s *testSite) auditAt(now time.Time) *audit.Audit {
	return &audit.Audit{Reader: s.reader, Ledger: s.Ledger, Book: s.book(), Extent: audit.AllRuns, Now: now}
}

func (s *testSite) inspection(now time.Time, risks ...schemas.DurabilityRisk) []audit.Finding {
	inspection := s.auditAt(now)
	inspection.Durability = func(context.Context) ([]schemas.DurabilityRisk, error) { return risks, nil }
	findings, err := inspection.Run(s.Context(), "twins") // the clusters here share their runs
	require.NoError(s, err)
	return findings
}

func faultsOf(findings []audit.Finding, cluster string) []audit.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f audit.Finding) bool {
		return !f.Fault || f.Cluster != cluster
	})
}

func TestEachCheckFiresOnItsFaultAlone(t *testing.T) {
	// An empty check means that the cluster is odd but sound.
	cases := map[string]struct {
		spoil       func(*history)
		check, says string
		gpuHours    float64
	}{
		"sound": {func(*history) {}, "", "", 0},

		"not-scraped": {func(h *history) { h.scrape.AtMs -= day * 1000 }, "scrape", "last scrape", 20},
		"slow-scraper": {func(h *history) {
			h.scrape.AtMs, h.scrape.IntervalSeconds = h.scrape.AtMs-3600_000, 3600
		}, "", "", 0},
		"never-scraped": {func(h *history) { h.scrape.Error = "ssh: refused" }, "scrape", "ssh: refused", 0},

		"rejects": {func(h *history) {
			h.rejects = []*schemas.Reject{{Source: "a.txt", Line: 7, Reason: "bad"}}
		}, "rejects", "a.txt:7: bad", 0},

		"gap": {func(h *history) {
			h.jobs = slices.Delete(h.jobs, 10*dayOf, 13*dayOf)
		}, "gap", "0 runs started from 2024-06-11 to 2024-06-13", 60},
		"thin": {func(h *history) {
			h.jobs = slices.Delete(h.jobs, 10*dayOf+2, 13*dayOf-2)
		}, "gap", "4 runs started", 58},
		"downtime": {func(h *history) {
			h.jobs, h.settings = slices.Delete(h.jobs, 10*dayOf, 13*dayOf),
				"downtimes: [{since: 2024-06-11, until: 2024-06-14}]"
		}, "", "", 0},
		"slow-start": {func(h *history) { h.jobs = slices.Delete(h.jobs, 1, 10*dayOf) }, "", "", 0},

		"runaway": {func(h *history) {
			h.jobs[0].State, h.jobs[0].End, h.jobs[0].Elapsed = "RUNNING", 0, 20*day
		}, "open_runs", "stopped counting", 7},
		"overrun": {func(h *history) {
			h.jobs[0].State, h.jobs[0].End, h.jobs[0].Elapsed = "RUNNING", 0, 4000
		}, "", "", 0},

		"label": {func(h *history) {
			h.allocate(0, 4, "billing=100,gres/gpu=1,gres/gpu:v100=1")
		}, "unknown_gpus", `{type: "v100", model: MODEL}`, 2},
		"mapped": {func(h *history) {
			h.allocate(0, 4, "billing=100,gres/gpu=1,gres/gpu:v100=1")
			h.settings = "gpus: [{type: v100, model: V100-SXM2-16GB}]"
		}, "", "", 0},

		"late-rates": {func(h *history) {
			h.snapshot.Since += day
		}, "no_rates", "40 runs that started on 2024-06-01", 20},

		"missed-change": {func(h *history) {
			h.allocate(20*dayOf, 30*dayOf, "billing=150,gres/gpu=1,gres/gpu:t4=1")
		}, "mismatch", "2024-06-21T00:00:00Z", 200},
		"stray": {func(h *history) { h.allocate(5, 6, "billing=150,gres/gpu=1,gres/gpu:t4=1") }, "", "", 0},

		"overfull": {func(h *history) {
			h.allocate(50, 51, "billing=400,gres/gpu=4,gres/gpu:t4=4")
		}, "capacity", "up to 4 of 2", 1},
		"full": {func(h *history) { h.allocate(50, 51, "billing=200,gres/gpu=2,gres/gpu:t4=2") }, "", "", 0},

		"stale": {func(*history) {}, "stale_rates", "400 runs", 200},
	}
	s := newSite(t)
	for cluster, c := range cases {
		h := soundHistory()
		c.spoil(h)
		s.publish(cluster, h)
	}
	s.CatchUp()
	later := soundHistory().snapshot
	later.Since += 20 * day
	_, err := s.Streams.PublishRates(t.Context(), "stale", &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{later}})
	require.NoError(t, err)

	findings, fired := s.inspection(time.Now()), []string{"durability"}
	for cluster, c := range cases {
		faults := faultsOf(findings, cluster)
		if c.check == "" {
			assert.Empty(t, faults, cluster)
		} else if assert.Len(t, faults, 1, cluster) {
			fired = append(fired, faults[0].Check)
			assert.Equal(t, c.check, faults[0].Check, cluster)
			assert.Contains(t, faults[0].Cause+faults[0].Remedy, c.says, cluster)
			assert.InDelta(t, c.gpuHours, faults[0].GPUHours, 0.5, cluster)
			assert.NotEmpty(t, faults[0].Remedy, cluster)
		}
	}
	assert.Subset(t, append(fired, "twins"), audit.Names)
	assert.Empty(t, faultsOf(findings, ""))

	s.CatchUp()
	findings = s.inspection(time.Now().AddDate(0, 1, 0), schemas.DurabilityRisk{Reason: "no fsync", Certain: true})
	assert.Len(t, faultsOf(findings, ""), 1, "a NATS that is not durable")
	for _, cluster := range []string{"stale", "rejects"} {
		assert.False(t, slices.ContainsFunc(faultsOf(findings, cluster), func(f audit.Finding) bool {
			return f.Check != "scrape"
		}), cluster)
	}
}

func TestComparesWithTheScheduler(t *testing.T) {
	s, stored, scheduler := newSite(t), soundHistory(), soundHistory().jobs[1:]
	stored.jobs = slices.Delete(stored.jobs, 100, 103)
	stored.jobs[7].State, stored.jobs[7].End = schemas.StateRunning, 0
	s.publish("c", stored)
	s.CatchUp()
	compare := func() *audit.Comparison {
		inspection := s.auditAt(time.Now())
		inspection.Extent = audit.Extent{Cluster: "c", From: june, To: june + 40*day}
		comparison, err := inspection.Compare(t.Context(), func(_, _ time.Time, into schemas.Receiver) (err error) {
			for _, job := range scheduler {
				err = errors.Join(err, into.Job(job))
			}
			return err
		})
		require.NoError(t, err)
		return comparison
	}
	comparison := compare()
	var causes []string
	for _, fault := range faultsOf(comparison.Findings(false), "c") {
		causes = append(causes, fault.Cause)
	}
	assert.Equal(t, []string{
		"3 runs missing from the ledger, such as job 101",
		"1 run with other facts in the ledger (the scheduler gives job 8 state COMPLETED, not RUNNING), such as job 8",
		"1 run in the ledger that the scheduler does not report, such as job 1",
	}, causes)

	stored.jobs = comparison.Repairs
	s.publish("c", stored)
	s.CatchUp()
	scheduler = soundHistory().jobs
	assert.Empty(t, faultsOf(compare().Findings(false), "c"))

	// Of a run's several records, the one that the ledger would keep counts.
	corrected, open, ended := scheduler[0].Clone(), scheduler[1].Clone(), scheduler[1]
	corrected.User, open.State, open.End, ended.User = "typo", schemas.StateRunning, 0, "u2"
	scheduler = append([]*schemas.Job{corrected, open}, scheduler...)
	comparison = compare()
	require.Len(t, slices.Concat(comparison.Repairs, comparison.Replacements), 1)
	assert.Equal(t, "u2", comparison.Repairs[0].User)

	scheduler = []*schemas.Job{corrected, open}
	assert.Contains(t, compare().Findings(false)[0].Cause, "compared 1 run from", "an open run is not compared")
}

func TestNamesThoseWhoWasteMost(t *testing.T) {
	s, h := newSite(t), soundHistory()
	h.jobs[0].User, h.jobs[1].User = "busy", "idle"
	s.publish("c", h)
	publisher := s.Streams.Publisher(t.Context(), "c")
	for i, used := range []float64{0.9, 0.1, 0.5} {
		require.NoError(t, publisher.Measurement(&schemas.Measurement{
			Submit: h.jobs[i].Submit, KeyId: h.jobs[i].JobId, KeyTask: schemas.NoTask,
			GpuUtilization: &schemas.Statistic{Mean: used},
		}))
	}
	require.NoError(t, publisher.Flush())
	s.CatchUp()
	findings, err := audit.Wasters(t.Context(), s.reader, audit.AllRuns, 5)
	require.NoError(t, err)
	require.Len(t, findings, 3)
	assert.Regexp(t, `^idle hardly used the GPUs: 90% of .* were idle, worth 0.6 RGU-hours$`, findings[0].Cause)
	assert.Regexp(t, `^u1 used the GPUs only in part: 50% of .* worth 0.3 RGU-hours$`, findings[1].Cause)
	assert.Regexp(t, `^busy kept the GPUs busy: only 10% of`, findings[2].Cause)
}

func TestADryRunOfAwardsCountsUsageInAnyLetterCase(t *testing.T) {
	s, h := newSite(t), soundHistory()
	h.jobs[0].Account, h.jobs[1].Account = "lab", "LAB_gpu"
	s.publish("beluga", h)
	s.CatchUp()
	change := settings.Change{Kind: schemas.KindAwardsLoad, Events: []settings.Event{{Site: &schemas.SiteEvent{
		Awards: &schemas.Awards{Awards: []*schemas.Award{
			{Name: "Lab", Cluster: "Beluga", Start: june, End: june + 30*day, Resource: "gpu", Years: 2},
		}},
	}}}}
	after, err := change.Preview(s.book())
	require.NoError(t, err)
	restated, err := audit.DryRun(t.Context(), s.reader, change.Kind, s.book(), after)
	require.NoError(t, err)
	var csv strings.Builder
	require.NoError(t, restated.WriteCSV(&csv))
	assert.Equal(t, "award,cluster,resource,years_before,years_after,used_hours_before,used_hours_after\n"+
		"Lab,beluga,gpu,0,2,0,1\n", csv.String())
}
