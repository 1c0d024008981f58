package report_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
)

func (s *site) scraped(cluster string, since, until int64) {
	s.writeRest(cluster, &schemas.Batch{Scrape: &schemas.Scrape{AtMs: until * 1000, CoveredFrom: since}})
}

// steadily stores one run that holds some RGUs all the time that its cluster is covered.
func (s *site) steadily(cluster string, rgu float64, since, until string) {
	r := ranFor(1, unix(since), unix(until)-unix(since))
	r.cluster, r.RGU, r.GPUModel = cluster, &rgu, "A100-SXM4-40GB"
	s.write(r)
	s.cover(cluster, unix(since), unix(until))
}

func TestCoverageJoinsFilesAndScrapes(t *testing.T) {
	t.Parallel()
	s, start := newSite(t), unix("2025-01-01")
	s.cover("files", start, start+day)
	s.scraped("scraper", start, start+2*day)
	s.cover("both", start, start+2*day)
	s.scraped("both", start+day, start+3*day)
	s.cover("hole", start, start+day)
	s.scraped("hole", start+2*day, start+3*day)
	s.writeRest("log", &schemas.Batch{Scrape: &schemas.Scrape{
		AtMs: (start + 3*day) * 1000, CoveredFrom: start, UncoveredSeconds: day,
	}})
	s.writeRest("failing", &schemas.Batch{Scrape: &schemas.Scrape{AtMs: start * 1000, Error: "no route"}})
	assert.Equal(t, []string{
		"both|2025-01-01T00:00:00Z|2025-01-04T00:00:00Z", "files|2025-01-01T00:00:00Z|2025-01-02T00:00:00Z",
		"hole|2025-01-01T00:00:00Z|2025-01-02T00:00:00Z", "hole|2025-01-03T00:00:00Z|2025-01-04T00:00:00Z",
		"log|2025-01-01T00:00:00Z|2025-01-03T00:00:00Z", "scraper|2025-01-01T00:00:00Z|2025-01-03T00:00:00Z",
	}, keysOf(s.ask(report.Coverage), "cluster", "since", "until"))

	s.cover("ahead", start, time.Now().Unix()+30*day)
	until := unix(s.ask(report.Coverage, "cluster=ahead")[0]["until"])
	assert.LessOrEqual(t, until, time.Now().Unix(), "the future is never covered")
}

func TestUncoveredTimeIsNotIdle(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.steadily("a", 126, "2025-10-01", "2025-12-01")
	s.steadily("b", 1033, "2025-09-02", "2026-01-01")
	s.steadily("c", 4, "2026-01-01", "2026-01-02")
	s.configure("c", "timezone: UTC", nodes(1, "n1"))
	s.publishSite(&schemas.SiteEvent{Awards: &schemas.Awards{Awards: []*schemas.Award{{
		Name: "lab", Cluster: "a", Start: unix("2025-10-01"), End: unix("2026-02-01"), Resource: "rgu",
		Years: 100 * 123. / 365,
	}}}})

	t.Run("pace", func(t *testing.T) {
		award := s.in(t).ask(report.Allocations, "at=2026-01-02")[0]
		requireFigure(t, 1.26, award, "pace")
		requireFigure(t, 61./93, award, "covered_share")
		assert.Equal(t, "2026-01-06", award["runs_out"])
	})
	t.Run("a month that has just begun", func(t *testing.T) {
		months := s.in(t).ask(report.Utilization, "cluster=c", "from=2026-01-01", "to=2026-03-01", "every=month")
		assert.Equal(t, []string{"0.5|NULL", "NULL|not_covered"}, keysOf(months, "gpu_utilization", "reason"))
		requireFigure(t, 1./31, months[0], "covered_share")
	})
	t.Run("a year of which a third is covered", func(t *testing.T) {
		for _, asked := range []*report.Report{report.Usage, report.Queue, report.Utilization} {
			question, err := s.prepare(asked, "cluster=b", "from=2025-01-01", "to=2026-01-01", "fields=mean_rgu")
			require.NoError(t, err)
			requireFigure(t, 1033, s.in(t).rows(question.Query)[0], "mean_rgu")
			assert.Contains(t, question.Notes,
				"The ledger covers b only from 2025-09-02T00:00:00Z to 2026-01-01T00:00:00Z.")
		}
	})
	t.Run("each cluster over its own time", func(t *testing.T) {
		all := s.in(t).ask(report.Queue, "from=2025-01-01", "to=2026-02-01")
		requireFigure(t, 126+1033+4, all[0], "mean_rgu")
	})
	t.Run("a cluster that the ledger lacks", func(t *testing.T) {
		question, err := s.prepare(report.Usage, "cluster=a,bleuga")
		require.NoError(t, err)
		assert.Equal(t, []string{`The ledger has no cluster "bleuga"; the nearest is "a".`}, question.Notes)
	})
}
