package report_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
)

func TestTheYearlyRequest(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	ran := func(id uint64, account, user, from string, days int64) *run {
		r := ranFor(id, unix(from), days*day)
		r.Job.Account, r.Job.User = account, user
		return r
	}
	s.write(ran(1, "lab", "ada", "2024-03-01", 10), ran(2, "old", "bob", "2024-03-01", 30),
		ran(3, "lab", "ada", "2025-02-01", 5), ran(4, "lab", "bob", "2025-03-02", 20),
		ran(5, "new", "bob", "2025-03-27", 10))
	s.cover("a", unix("2024-02-01"), unix("2025-05-01"))
	s.publishSite(&schemas.SiteEvent{
		People: &schemas.People{Memberships: []*schemas.Membership{
			{Login: "ada", Person: "Ada", Supervisor: "X"}, {Login: "bob", Person: "Bob", Supervisor: "Y"},
		}},
		Awards: &schemas.Awards{Awards: []*schemas.Award{
			{Name: "lab", Start: unix("2025-01-01"), End: unix("2026-01-01"), Resource: "gpu", Years: 55. / 365},
			{Name: "new", Start: unix("2025-01-01"), End: unix("2026-01-01"), Resource: "gpu", Years: 1},
		}},
	})
	usage := func(parameters string, shown ...string) string {
		lines := keysOf(s.ask(report.Usage, strings.Fields(parameters)...), shown...)
		return strings.ReplaceAll(strings.Join(lines, " "), "T00:00:00Z", "")
	}

	assert.Equal(t, "2025-03-01|600", usage("month=2025-03", "period", "gpu_hours"))
	assert.Equal(t, "2024-01-01|960 2025-01-01|720 2025-04-01|120", usage("every=quarter", "period", "gpu_hours"))
	assert.Equal(t, "2024-02-01|960 2025-02-01|840", usage("every=quarter year-start=May", "period", "gpu_hours"))
	assert.Equal(t, "2023-04-01|960 2024-04-01|720 2025-04-01|120",
		usage("every=year year-start=4", "period", "gpu_hours"))
	assert.Equal(t, []string{"960", "720", "120"}, keysOf(s.sql("SELECT sum(gpu_hours) AS hours FROM usage("+
		"from = '2024-01-01', to = '2026-01-01', every = 'quarter', timezone = 'UTC') GROUP BY period ORDER BY period"),
		"hours"))
	requireFigure(t, 50./365, s.ask(report.Usage, "month=March 2025", "with=years")[0], "rgu_years")
	assert.Equal(t, "lab|0.8", usage("month=2025-03 by=account with=share limit=1", "account", "rgu_share"))
	for _, wrong := range []string{"month=2025", "month=2025-03 to=2025-04-01", "every=year year-start=13"} {
		_, err := s.prepare(report.Usage, strings.Fields(wrong)...)
		require.ErrorAs(t, err, new(*report.ParameterError), wrong)
	}

	compared := []string{"gpu_hours", "previous_gpu_hours", "gpu_hours_change"}
	assert.Equal(t, "0|720|-1 480|240|1 120|0|NULL",
		usage("month=2025-03 by=account compare=year sort=-previous_gpu_hours", compared...))
	assert.Equal(t, "600|120|4", usage("month=2025-03 compare=previous", compared...))
	assert.Equal(t, "120|0|NULL 600|120|4 120|600|-0.8",
		usage("from=2025-02-01 to=2025-05-01 every=month compare=previous", compared...))
	assert.Equal(t, "960|NULL|NULL", usage("month=2024-03 compare=year", compared...), "an uncovered month is not idle")
	assert.Equal(t, "0.8|0.25", usage("month=2025-03 by=account compare=year with=share,means limit=1",
		"rgu_share", "previous_rgu_share"))

	// The last 30 days had 20 of use, so the 30 days that are left of the award last 45.
	awards := s.ask(report.Allocations, "at=2025-04-01", "supervisor=X")
	require.Len(t, awards, 1)
	assert.Equal(t, "lab", awards[0]["award"])
	assert.Contains(t, []string{"2025-05-15", "2025-05-16"}, awards[0]["projected_runs_out"], "at midnight")
	for column, want := range (figures{
		"used_years": 25. / 365, "supervised_years": 5. / 365, "recent_mean_in_use": 2. / 3,
		"projected_years": (25 + 275*2./3) / 365,
	}) {
		requireFigure(t, want, awards[0], column)
	}
	assert.Equal(t, null, s.ask(report.Allocations, "at=2025-09-01")[0]["projected_years"], "no recent day is covered")
}
