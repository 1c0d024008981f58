package report_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// oddAccounts have the characters that a filter, a regular expression or SQL gives a meaning to.
var oddAccounts = []string{
	"rrg-ada", "rrg-bob", "def-ada", "*", "*ada", "!rrg-ada", `AD\ada`, `a\*`, "(none)", "it's", "r.g-ada", "",
}

// siteOfOddNames has one run of each of oddAccounts, on the clusters aspen and birch in turn. The first is Ada's, and
// the others are of a login that nobody lists. One more has never started.
func siteOfOddNames(t *testing.T) *site {
	s, start := newSite(t), unix("2025-01-01")
	var runs []*run
	for i, account := range append(slices.Clone(oddAccounts), "waiting") {
		r := ranFor(uint64(i+1), start, hour)
		r.cluster, r.Job.Account = []string{"aspen", "birch"}[i%2], account
		if i > 0 {
			r.Job.User = "secret"
		}
		runs = append(runs, r)
	}
	runs[1].GPUModel, runs[2].GPUModel, runs[3].GPUModel = "H100-SXM5-80GB", "H100-PCIe-80GB", ""
	runs[len(runs)-1].Start = 0
	s.write(runs...)
	s.cover("aspen", start, start+day)
	s.cover("birch", start, start+day)
	s.configure("aspen", "groups: [{group: physics, cores: 10}]")
	s.configure("birch", "groups: [{group: biology, cores: 30}]")
	s.publishSite(&schemas.SiteEvent{People: &schemas.People{Memberships: []*schemas.Membership{
		{Login: "ada", Person: "Ada Lovelace", Supervisor: "Babbage, C"},
	}}})
	s.publishSite(&schemas.SiteEvent{Awards: &schemas.Awards{Awards: []*schemas.Award{
		{Name: "rrg-ada", Start: start, End: start + day, Resource: "rgu", Years: 1},
		{Name: "rrg-bob", Start: start, End: start + day, Resource: "rgu", Years: 1},
	}}})
	return s
}

func TestFiltersOnOddNames(t *testing.T) {
	t.Parallel()
	s := siteOfOddNames(t)
	accounts := func(s *site, pairs ...string) []string {
		return keysOf(s.ask(report.Usage, append(pairs, "by=account", "fields=jobs")...), "account")
	}
	t.Run("take patterns and negation", func(t *testing.T) {
		for filter, want := range map[string][]string{
			"account=rrg-*":                {"rrg-ada", "rrg-bob"},
			"account=r.g*":                 {"r.g-ada"},
			"account=*-ada,!rrg-*,!*.*":    {"def-ada", "!rrg-ada"},
			`account=AD\ada`:               {`AD\ada`},
			"account=(none)":               {""},
			"gpu-model=h100*":              {"rrg-bob", "def-ada"},
			"gpu-model=!v100":              {"rrg-bob", "def-ada", "*"},
			"gpu-model=!v100,!(unknown)":   {"rrg-bob", "def-ada"},
			"supervisor=Babbage, *":        {"rrg-ada"},
			"supervisor=!(unknown)":        {"rrg-ada"},
			"person=!Ada*&account=rrg-*":   {"rrg-bob"},
			"cluster=!asp*&account=rrg-*":  {"rrg-bob"},
			"cluster=*&account=!*&user=s*": {""},
		} {
			assert.ElementsMatch(t, want, accounts(s.in(t), strings.Split(filter, "&")...), filter)
		}
		assert.Equal(t, []string{"rrg-bob"}, keysOf(s.in(t).ask(report.Allocations, "account=!*ADA*"), "award"))
		assert.Equal(t, []string{"biology|1"},
			keysOf(s.in(t).ask(report.Groups, "cluster=b*", "group=*y*"), "group", "share"))
		assert.Empty(t, s.in(t).ask(report.Groups, "cluster=x*"))
		_, err := s.in(t).prepare(report.Usage, "account="+strings.Repeat("a*", 10_000))
		assert.ErrorContains(t, err, "bytes of patterns")
	})
	t.Run("can ask for any name", func(t *testing.T) {
		for _, name := range oddAccounts[:len(oddAccounts)-1] {
			value := report.Literal(name)
			assert.Equal(t, name, report.Unescape(value))
			assert.Equal(t, []string{name}, accounts(s.in(t), "account="+value))
			filter := query.ParseFilter("account", []string{value})
			others := slices.DeleteFunc(slices.Clone(oddAccounts), filter.Matches)
			assert.Len(t, others, len(oddAccounts)-1, name)
			assert.ElementsMatch(t, others, accounts(s.in(t), "account=!"+value))
		}
	})
	ada := report.Viewer{Person: "Ada Lovelace"}
	t.Run("name the nearest values", func(t *testing.T) {
		const none, noneOfTheirs = "The ledger has no ", "The runs that you may see have no "
		for _, c := range []struct {
			viewer      report.Viewer
			asked       *report.Report
			query, want string
		}{
			{administrator, report.Usage, "cluster=aspn", none + `cluster "aspn"; the nearest is "aspen".`},
			{administrator, report.Coverage, "cluster=aspn", none + `cluster "aspn"; the nearest is "aspen".`},
			{administrator, report.Jobs, "gpu_model=h100",
				none + `GPU model "h100"; the nearest are "H100-PCIe-80GB" and "H100-SXM5-80GB".`},
			{administrator, report.Waits, "person=ada", none + `person "ada"; the nearest is "Ada Lovelace".`},
			{administrator, report.People, "person=ada", none + `person "ada"; the nearest is "Ada Lovelace".`},
			{administrator, report.Groups, "group=fysics", none + `group "fysics"; the nearest is "physics".`},
			{administrator, report.Allocations, "account=rrg-bib",
				none + `account "rrg-bib"; the nearest is "rrg-bob".`},
			{administrator, report.Usage, "account=waiting", ""},
			{administrator, report.Usage, "account=rrg-ada&month=2020-01", ""},
			{ada, report.Usage, "account=rrg-bob", noneOfTheirs + `account "rrg-bob"; the nearest is "rrg-ada".`},
			{ada, report.Usage, "account=waiting", noneOfTheirs + `account "waiting"; the nearest is "rrg-ada".`},
			{report.Viewer{Login: "x"}, report.Jobs, "user=secre", noneOfTheirs + `user "secre".`},
		} {
			values, err := url.ParseQuery(c.query)
			require.NoError(t, err)
			reply, err := s.reader.ReplyTo(c.viewer)(t.Context(), c.asked, values)
			require.NoError(t, err)
			assert.Empty(t, s.read(reply.Rows))
			hints := slices.DeleteFunc(reply.Notes, func(note string) bool { return strings.Contains(note, "award") })
			assert.Equal(t, c.want, strings.Join(hints, " "), fmt.Sprint(c.asked.Name, " ", c.query))
		}
	})
	t.Run("name a misspelt value among right ones", func(t *testing.T) {
		for _, filter := range []string{"account=rrg-ada,rrg-bib", "account=!rrg-bib"} {
			reply, err := s.reader.ReplyTo(administrator)(t.Context(), report.Usage, parameters(filter))
			require.NoError(t, err)
			assert.NotEmpty(t, s.read(reply.Rows))
			assert.Equal(t, []string{`The ledger has no account "rrg-bib"; the nearest is "rrg-bob".`}, reply.Notes)
		}
	})
	t.Run("list only the viewer's names", func(t *testing.T) {
		for viewer, want := range map[report.Viewer][]string{administrator: {"secret", "ada"}, ada: {"ada"}, {}: nil} {
			names, err := s.reader.Names(t.Context(), "user", viewer)
			require.NoError(t, err)
			assert.Equal(t, want, names)
		}
	})
}
