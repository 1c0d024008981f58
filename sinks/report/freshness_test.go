package report_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/sinks/report"
)

func TestFreshnessLooksPastMonthsThatWereEmptied(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var runs []*run
	for i, submitted := range []string{"2025-01-10", "2025-03-05", "2025-03-20", "2025-02-01"} {
		r := ranFor(uint64(i+1), unix(submitted), hour)
		r.cluster, r.Job.Submit = []string{"a", "a", "a", "b"}[i], unix(submitted)
		runs = append(runs, r)
	}
	s.write(runs...)
	requireNewest := func(want map[string]int64) {
		clusters, err := report.New(s.ledger.Conn()).Freshness(t.Context())
		require.NoError(t, err)
		got := map[string]int64{}
		for _, c := range clusters {
			got[c.Cluster] = c.Newest.Unix()
		}
		require.Equal(t, want, got)
	}
	requireNewest(map[string]int64{"a": unix("2025-03-20"), "b": unix("2025-02-01")})
	require.NoError(t, s.ledger.Conn().Exec(t.Context(), "ALTER TABLE runs DROP PARTITION 202503"))
	requireNewest(map[string]int64{"a": unix("2025-01-10"), "b": unix("2025-02-01")})
}
