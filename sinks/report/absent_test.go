package report_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
)

func TestReportsOnWhatOnlySlurmHasSayWhyTheyAreEmpty(t *testing.T) {
	t.Parallel()
	s, start := newSite(t), unix("2025-01-01")
	s.cover("pbs", start, start+day)
	s.cover("slurm", start, start+day)
	s.configure("slurm", "timezone: UTC", &schemas.Snapshot{Since: start, Weights: &schemas.Weights{
		Partitions: []*schemas.Partition{{Name: "p", MaxTime: 60, Weights: []*schemas.Weight{{Tres: "cpu", Value: 1}}}},
	}})
	s.writeRest("slurm", &schemas.Batch{Outages: []*schemas.Outage{outage(listed, "", start, start+day)}})
	for _, asked := range []*report.Report{report.Limits, report.Weights, report.GPUWeights, report.Outages} {
		question, err := s.prepare(asked)
		require.NoError(t, err)
		require.Len(t, question.Notes, 1, asked.Name)
		assert.Regexp(t, `(for|of) pbs\b.*Slurm`, question.Notes[0])
	}
}
