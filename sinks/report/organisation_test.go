package report_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// csv returns an answer's lines, as a command prints them.
func (s *site) csv(asked *report.Report, pairs ...string) []string {
	s.t.Helper()
	question, err := s.prepare(asked, pairs...)
	require.NoError(s.t, err)
	result, err := s.reader.Answer(s.t.Context(), question)
	require.NoError(s.t, err, question.String())
	var text strings.Builder
	require.NoError(s.t, result.WriteCSV(&text))
	return strings.Fields(strings.ReplaceAll(text.String(), " ", "_"))
}

func accountTree(since int64, parentsAndChildren ...string) *schemas.Snapshot {
	list := &schemas.Associations{Associations: []*schemas.Association{{Account: "root"}}}
	for i := 0; i < len(parentsAndChildren); i += 2 {
		list.Associations = append(list.Associations,
			&schemas.Association{Parent: parentsAndChildren[i], Account: parentsAndChildren[i+1]})
	}
	return &schemas.Snapshot{Since: since, Associations: list}
}

func TestTheOrganisation(t *testing.T) {
	t.Parallel()
	s, start := newSite(t), unix("2025-01-01")
	moved := start + 10*day
	early, before, after, newcomer := ranFor(1, start-day, hour), ranFor(2, start+day, 2*hour),
		ranFor(3, moved+day, 4*hour), ranFor(4, moved-hour, 8*hour)
	newcomer.Job.Account, newcomer.Job.User = "new", "bob"
	before.Job.Wckey, before.Job.Reservation = "proj", "course"
	after.Job.SetTraits(schemas.TraitReportsWCKey | schemas.TraitReportsReservation)
	s.write(early, before, after, newcomer)
	s.configure("a", "{}", accountTree(start, "root", "physics", "root", "chem", "physics", "lab"))
	s.configure("a", "{}", accountTree(moved, "root", "physics", "root", "chem", "chem", "lab", "physics", "new"))
	in := func(department string) []*schemas.Property {
		return []*schemas.Property{{Name: "département", Value: department}, {Name: "state", Value: "QC"}}
	}
	s.publishSite(&schemas.SiteEvent{People: &schemas.People{Memberships: []*schemas.Membership{
		{Login: "ada", Person: "Ada", To: moved, Attributes: in("Physics"), Email: "ada@example.org"},
		{Login: "ada", Person: "Ada", From: moved, Supervisor: "X", Attributes: in("Physics")},
		{Login: "ada", Person: "Ada", From: moved, Supervisor: "Y", Attributes: in("Law")},
	}}})
	hoursBy := func(by string, more ...string) (lines []string) {
		for _, line := range s.csv(report.Usage, append(more, "by="+by, "fields=gpu_hours")...) {
			cells := strings.Split(line, ",")
			lines = append(lines, strings.Join(cells[1:len(cells)-1], ","))
		}
		return lines
	}

	assert.Equal(t, []string{"parent_account,gpu_hours", "chem,4", "physics,10", ",1"}, hoursBy("parent_account"))
	assert.Equal(t, []string{"account,gpu_hours", "lab,2", "new,8"}, hoursBy("account", "parent-account=physics"))
	for _, label := range []string{"wckey", "reservation"} {
		assert.Equal(t, "a,4", hoursBy("cluster", label+"=(none)")[1])
		assert.Equal(t, "a,9", hoursBy("cluster", label+"=(unknown)")[1])
	}
	assert.Contains(t, hoursBy("wckey,reservation"), "proj,course,2")

	assert.Equal(t, []string{"département,gpu_hours", "Physics,3", "Law_+_Physics,4", ",8"},
		hoursBy("Département", "sort=-département"))
	assert.Equal(t, []string{"state,person_state,gpu_hours", "COMPLETED,QC,7", "COMPLETED,,8"},
		hoursBy("state,person_state"))
	for _, asked := range []*report.Report{report.Waits, report.Queue} {
		assert.Contains(t, s.csv(asked, "by=département")[0], ",département,")
	}
	_, err := s.prepare(report.Usage, "by=x'] --")
	require.ErrorContains(t, err, "reservation, département, email, person_state")
	assert.Equal(t, []string{
		"person,cluster,login,supervisor,split,since,until,email,département,state",
		"Ada,,ada,,1,,2025-01-11T00:00:00Z,ada@example.org,Physics,QC",
	}, s.csv(report.People)[:2])

	for zone, want := range map[string]string{"Asia/Tokyo": "+09:00", "": "Z"} {
		s.publishSite(&schemas.SiteEvent{Timezone: &zone})
		assert.Equal(t, fmt.Sprint("2025-01-01T00:00:00", want), s.ask(report.Usage, "from=2025-01-01")[0]["period"])
		assert.Equal(t, "2025-01-01T00:00:00Z", s.ask(report.Usage, "from=2025-01-01", "timezone=UTC")[0]["period"])
	}
}
