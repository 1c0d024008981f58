package web_test

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/auth"
)

func testCredentials(t *testing.T, s server) {
	s.must(t, nil, "healthz")
	s.must(t, nil, "readyz")
	for name, who := range map[string]http.Header{
		"nothing":                 nil,
		"a wrong token":           bearer("wrong"),
		"an empty token":          bearer(""),
		"the proxy's secret":      bearer(proxySecret),
		"a name with no secret":   {"X-Login": {"root"}},
		"a name, a wrong secret":  {"X-Login": {"root"}, auth.ProxySecretHeader: {token}},
		"the secret with no name": {auth.ProxySecretHeader: {proxySecret}},
		"two names":               {auth.ProxySecretHeader: {proxySecret}, "X-Login": {"root", "eve"}},
	} {
		for _, address := range []string{
			"", "jobs", "health", "metrics", "api/v1/jobs?output=csv", "api/v1/rgus", "api/v1/openapi.json",
			"nowhere", "sign-in",
		} {
			answer := s.get(t, who, address)
			assert.Equal(t, http.StatusUnauthorized, answer.status, "%s at /%s", name, address)
			assert.Empty(t, owners(answer.body))
		}
	}
	policy := s.get(t, admin, "").header.Get("Content-Security-Policy")
	assert.Contains(t, policy, "default-src 'none'")
	assert.NotContains(t, policy, "unsafe")
	assert.NotContains(t, s.service.Log(), token)
	assert.NotContains(t, s.service.Log(), proxySecret)
}

var privateName = regexp.MustCompile(`(\w+)-private`)

// owners returns the logins whose jobs' names are in a text.
func owners(text string) (logins []string) {
	for _, found := range privateName.FindAllStringSubmatch(text, -1) {
		logins = append(logins, found[1])
	}
	slices.Sort(logins)
	return slices.Compact(logins)
}

func testScope(t *testing.T, s server) {
	for _, c := range []struct {
		person, login string
		sees          []string
	}{
		{"Ada", "ada", []string{"ada"}},
		{"Eve", "eve", []string{"eve"}},
		{"Grace", "grace", []string{"ada", "bob"}},
		{"../Alan <b>", "alan", []string{"bob"}},
		{"root", "nobody", nil}, // administrators go by their login
		{"' OR 1=1 --", "ada", nil},
		{"Olga", "ops", []string{"ada", "bob", "eve"}},
	} {
		who := viaProxy(c.person, c.login)
		for _, address := range []string{"jobs?limit=500", "api/v1/jobs?fields=name&output=csv"} {
			assert.Equal(t, c.sees, owners(s.must(t, who, address)), "%s at %s", c.person, address)
		}
		total := s.api(t, who, "usage?by=user&fields=jobs").Rows
		total = slices.DeleteFunc(total, func(r row) bool { return string(r["user"]) == `"mal"` })
		assert.Len(t, total, len(c.sees), c.person)
	}

	ada := student
	for _, address := range []string{
		"jobs?user=eve", "user?user=eve", "account?account=speech", "api/v1/jobs?job=3",
		"api/v1/jobs?supervisor=(unknown)&output=csv", "api/v1/arrays",
	} {
		assert.Empty(t, owners(s.must(t, ada, address)), address)
	}
	others, missing := s.get(t, ada, "job?cluster=lab&job=3"), s.get(t, ada, "job?cluster=lab&job=9")
	assert.Equal(t, http.StatusNotFound, others.status)
	assert.Equal(t, strings.ReplaceAll(visible(missing.body), "9", "3"), visible(others.body),
		"another's job looks like none")
	assert.Equal(t, http.StatusNotFound, s.get(t, ada, "array?cluster=lab&array=10").status)

	reused := s.must(t, ada, "job?cluster=lab&job=7")
	assert.Equal(t, []string{"ada"}, owners(reused))
	assert.Contains(t, reused, "run 1 of 1")
	assert.NotRegexp(t, `2025-03-2[01]`, reused, "no link tells when Eve's job of that id ran")
	assert.Equal(t, 1, strings.Count(reused, "Why these figures"))
	assert.Equal(t, 2, strings.Count(s.must(t, admin, "job?cluster=lab&job=7"), "Why these figures"))

	for _, address := range []string{
		"health", "metrics", "api/v1/rejects", "api/v1/status", "api/v1/check", "api/v1/people",
	} {
		assert.Equal(t, http.StatusForbidden, s.get(t, ada, address).status, address)
	}
	other := regexp.MustCompile(`\b(eve|bob|Bob|mal|secret)\b`)
	crawl(t, s, ada, func(address, body string) { assert.Empty(t, other.FindString(body), address) })
	for _, r := range report.Reports() {
		call, want := "api/v1/"+r.Name, http.StatusOK
		switch r.Audience {
		case report.Administrators:
			want = http.StatusForbidden
		case report.Scoped: // The tests of the catalogue compare these rows with the viewer's own.
			call = unanswered(r, "")
		}
		answer := s.get(t, ada, call)
		assert.Equal(t, want, answer.status, r.Name)
		assert.Empty(t, other.FindString(answer.body), r.Name)
	}
	// Bob shares Ada's account and supervisor, and the other accounts are not hers.
	own := s.api(t, admin, "usage?user=ada&"+march).Rows[0]
	total := "RGU-hours " + table.Figure(own.number(t, "rgu_hours")) + " in this period"
	for _, address := range []string{"?" + march, "cluster?cluster=lab&" + march, "account?account=vision&" + march} {
		page := s.must(t, ada, address)
		assert.Contains(t, visible(page), total, address)
		assert.Empty(t, other.FindString(page), address)
		assert.NotRegexp(t, `speech|Alan|Capacity|Share line|Utilization`, page, address)
	}
}
