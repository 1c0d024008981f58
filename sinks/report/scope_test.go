package report_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
)

func isFor(audience report.Audience) func(*report.Report) bool {
	return func(asked *report.Report) bool { return asked.Audience == audience }
}

// ownFigures keeps what a report says of the runs themselves. Fair share also ranks them among everybody's, as
// sshare does, and lists associations that have none.
func ownFigures(asked *report.Report, rows []row) []row {
	if asked != report.FairShare && asked != report.FairShareHistory {
		return rows
	}
	rows = slices.DeleteFunc(rows, func(r row) bool { return r["usage"] == "0" })
	return keeping(rows, "at", "account", "user", "partition", "usage", "unknown_seconds")
}

func TestAViewerGetsTheAnswerOfALedgerWithOnlyTheirRuns(t *testing.T) {
	t.Parallel()
	for seed, viewer := range viewers {
		t.Run(fmt.Sprint(viewer.Person, viewer.Login), func(t *testing.T) {
			t.Parallel()
			whole := fullWorld(newSite(t), seed, nil)
			theirs := fullWorld(newSite(t), seed, func(w *world) { w.runs = w.visibleTo(viewer) })
			require.Less(t, len(theirs.runs), len(whole.runs)*2/3)
			eachReport(t, isFor(report.Scoped), func(t *testing.T, asked *report.Report) {
				questions := [][]string{whole.broadly(asked, "every=week")}
				if by, _ := asked.Parameter("by"); slices.Contains(by.Choices, "supervisor") {
					questions = append(questions, whole.typical(asked, "by=supervisor,gpu_model"))
				}
				for _, pairs := range questions {
					want := ownFigures(asked, theirs.in(t).ask(asked, pairs...))
					if asked != report.Unlisted || viewer.Login != "" { // a person's runs are all listed
						require.NotEmpty(t, want)
					}
					requireSameRows(t, want, ownFigures(asked, whole.in(t).as(viewer).ask(asked, pairs...)))
				}
			})
			// What everyone may see does not depend on who ran what.
			eachReport(t, isFor(report.Everyone), func(t *testing.T, asked *report.Report) {
				pairs := whole.broadly(asked)
				requireSameRows(t, theirs.in(t).ask(asked, pairs...), whole.in(t).as(viewer).ask(asked, pairs...))
			})
		})
	}
}

func TestAStrangerSeesNothing(t *testing.T) {
	t.Parallel()
	w, stranger := fullWorld(newSite(t), 5, nil), report.Viewer{Person: "Nobody", Login: "nobody"}
	eachReport(t, isFor(report.Administrators), func(t *testing.T, asked *report.Report) {
		_, err := w.as(stranger).prepare(asked, w.typical(asked)...)
		require.ErrorIs(t, err, report.ErrForbidden)
	})
	eachReport(t, isFor(report.Scoped), func(t *testing.T, asked *report.Report) {
		assert.NotEmpty(t, w.in(t).ask(asked, w.typical(asked)...))
		assert.Empty(t, w.in(t).as(stranger).ask(asked, w.typical(asked)...))
	})
}

func TestANewcomerDoesNotInheritALoginsFigures(t *testing.T) {
	t.Parallel()
	s, start := newSite(t), unix("2025-01-01")
	handover := start + 10*day
	before, after := ranFor(1, start, hour), ranFor(2, handover+day, hour)
	before.GPUs, before.RGU = new(7.), new(14.)
	s.write(before, after)
	s.configure("a", "limits: [{name: site, node: {cpus: 100, gpus: 4}, nodes_per_user: 1}]",
		&schemas.Snapshot{Since: 1, Flags: &schemas.Flags{}})
	s.publishSite(&schemas.SiteEvent{People: &schemas.People{Memberships: []*schemas.Membership{
		{Login: "ada", Person: "Old", Supervisor: "Old Prof", To: handover},
		{Login: "ada", Person: "New", Supervisor: "New Prof", From: handover},
	}}})
	for person, want := range map[string]struct {
		peak string
		rgus float64
	}{
		"Old": {"7|2025-01-01T00:00:00Z", 14}, "Old Prof": {"7|2025-01-01T00:00:00Z", 14},
		"New": {"1|NULL", 2}, "New Prof": {"1|NULL", 2},
	} {
		theirs := s.as(report.Viewer{Person: person})
		caps := byKey(theirs.ask(report.Limits, "from=2025-01-01", "to=2025-02-01"), "capped")
		assert.Equal(t, want.peak, caps["gpus"].key("peak", "first_breach"), person)
		shares := theirs.ask(report.FairShare, "at=2025-02-01", "measure=rgu")
		require.Len(t, shares, 1, person)
		requireFigure(t, want.rgus*hour, shares[0], "usage")
	}
}
