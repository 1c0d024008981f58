package report_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
)

func TestAnAwardInMoneyHasColumnsOfItsOwn(t *testing.T) {
	t.Parallel()
	s, start := newSite(t), unix("2025-01-01")
	s.cover("a", start, start+10*day)
	r := onA100s(1, start, 10*day, 73)
	r.Job.Account, r.HourlyCost = "lab", new(0.5)
	s.write(r)
	s.publishSite(&schemas.SiteEvent{
		People: &schemas.People{Memberships: []*schemas.Membership{
			{Login: r.Job.User, Person: "Ada", Supervisor: "Prof", Split: 0.25},
		}},
		Awards: &schemas.Awards{Awards: []*schemas.Award{
			{Name: "lab", Start: start, End: start + 40*day, Resource: "cost", Years: 200},
			{Name: "other", Accounts: []string{"lab"}, Start: start, End: start + 40*day, Resource: "gpu", Years: 10},
		}},
	})
	const at = "at=2025-01-11"
	both := s.ask(report.Allocations, at, "supervisor=Prof")
	assert.Equal(t, []string{"200|120|80|480|30|2025-01-17", "NULL|NULL|NULL|NULL|NULL|NULL"},
		keysOf(both, "awarded_cost", "used_cost", "left_cost", "projected_cost", "supervised_cost", "runs_out"))
	assert.Equal(t, []string{"NULL|NULL|NULL|NULL", "10|2|8|8"},
		keysOf(both, "awarded_years", "used_years", "left_years", "projected_years"))
	assert.InDelta(t, 0.5, both[1].number("supervised_years"), 1e-9)
	assert.NotContains(t, s.ask(report.Allocations, at, "account=other")[0], "used_cost", "no award is in money")
	assert.Equal(t, []string{"NULL|80|150|0.4", "8|NULL|NULL|0.8"},
		keysOf(s.ask(report.BurnDown, at, "every=year", "fields=left_years,left_cost,steady_left_cost,left_share"),
			"left_years", "left_cost", "steady_left_cost", "left_share"))
}
