package web_test

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
)

// signIn follows a sign-in link, and returns the header with which a browser then sends its cookie.
func (s server) signIn(t *testing.T, token string) http.Header {
	private := s.get(t, nil, "sign-in?token="+token).header.Get("Location")
	require.Regexp(t, `^\./s-\w{16}/sign-in`, private)
	cookie, err := http.ParseSetCookie(s.get(t, nil, private).header.Get("Set-Cookie"))
	require.NoError(t, err)
	assert.True(t, cookie.HttpOnly)
	assert.Empty(t, cookie.Path, "the browser keeps it to the private path")
	assert.NotContains(t, cookie.Value, token)
	return http.Header{"Cookie": {cookie.Name + "=" + cookie.Value}}
}

func testSignIn(t *testing.T, s server) {
	assert.Equal(t, http.StatusUnauthorized, s.get(t, nil, "sign-in?token=wrong").status)
	const chosen = "s-aaaaaaaaaaaaaaaa/"
	moved := s.get(t, nil, chosen+"sign-in?token="+token).header
	assert.Empty(t, moved.Get("Set-Cookie"), "a link cannot choose the private path")
	assert.Regexp(t, `^\./\.\./s-\w{16}/sign-in`, moved.Get("Location"))
	for next, want := range map[string]string{
		"": "./", "./jobs?user=ada": "./jobs?user=ada", "//example.org": "./", ".//example.org": "./",
	} {
		private := s.get(t, nil, "sign-in?token="+token+"&next="+url.QueryEscape(next)).header.Get("Location")
		assert.Equal(t, want, s.get(t, nil, private).header.Get("Location"))
	}
	one, other := s.signIn(t, token), s.signIn(t, token)
	assert.Equal(t, `attachment; filename="people.sql"`,
		s.get(t, one, chosen+"api/v1/people?output=sql").header.Get("Content-Disposition"))
	assert.Equal(t, http.StatusSeeOther, s.do(t, http.MethodPost, one, "sign-out").status)
	assert.Equal(t, http.StatusUnauthorized, s.get(t, one, "api/v1/people").status, "a copy of the cookie is dead too")
	s.must(t, other, "api/v1/people")
}

func testPersonalTokens(t *testing.T, s server) {
	cli := s.cli
	issue := func(args ...string) (token, id string, result testbed.Result) {
		result = cli.Run(append([]string{"token"}, args...)...)
		require.Zero(t, result.Code, result.Stderr)
		id = regexp.MustCompile("revoke (\\w+)`").FindStringSubmatch(result.Stderr)[1]
		return strings.TrimSpace(result.Stdout), id, result
	}
	grace, id, result := issue("--person", "Grace")
	assert.NotContains(t, result.Stderr, "nobody named")
	eve, _, result := issue("--person", "Eve", "--login", "eve")
	assert.Contains(t, result.Stderr, `nobody named "Eve"`)
	session := s.signIn(t, grace)
	for _, who := range []http.Header{bearer(grace), session} {
		assert.Equal(t, []string{"ada", "bob"}, owners(s.must(t, who, "api/v1/jobs")))
		assert.Equal(t, http.StatusForbidden, s.get(t, who, "api/v1/people").status)
	}
	listed := cli.Must("token", "list", "--output", "csv")
	assert.Contains(t, listed, id+",Grace,")
	assert.NotContains(t, listed, grace)
	assert.Equal(t, http.StatusUnauthorized, s.get(t, bearer(id), "api/v1/jobs").status)

	cli.Must("token", "revoke", id)
	for _, who := range []http.Header{bearer(grace), session} {
		assert.Equal(t, http.StatusUnauthorized, s.get(t, who, "api/v1/jobs").status)
	}
	assert.Equal(t, []string{"eve"}, owners(s.must(t, bearer(eve), "api/v1/jobs")))
	cli.Must("token", "revoke", "--person", "Eve")
	assert.Equal(t, http.StatusUnauthorized, s.get(t, bearer(eve), "api/v1/jobs").status)
	assert.Equal(t, 1, cli.Run("token", "revoke", id).Code)

	unnamed := cli.Run("token", "--person", "")
	assert.Equal(t, 2, unnamed.Code, "an empty name must not give the administrator's token")
	assert.Empty(t, unnamed.Stdout)
}
