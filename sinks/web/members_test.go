package web_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/sinks/table"
)

func testScopeInWords(t *testing.T, s server) {
	for words, who := range map[string]http.Header{
		"only your own jobs (ada)":                                       student,
		"only the jobs that 3 people ran under your supervision":         supervisor,
		"not in the people list. You see only the jobs of the login eve": viaProxy("Eve", "eve"),
	} {
		assert.Contains(t, visible(s.must(t, who, "accounts")), words)
	}
	stranger := s.must(t, viaProxy("Zed", ""), "")
	assert.Contains(t, visible(stranger), "“Zed”, who is not in the people list")
	assert.NotContains(t, stranger, `class="figures"`)

	alan := viaProxy("../Alan <b>", "")
	list := s.must(t, alan, "supervisors")
	assert.NotContains(t, visible(list), "Alan <b> (in part)")
	assert.Contains(t, visible(s.must(t, alan, linkTo(t, list, "Grace (in part)"))), "not the totals of Grace")
}

func testAwardsOfMembers(t *testing.T, s server) {
	const whole = "allocations?at=2025-04-01&account=vision"
	want := s.api(t, admin, whole).Rows
	require.Len(t, want, 1)
	assert.Equal(t, want, s.api(t, student, "allocations?at=2025-04-01").Rows)
	// Cy has run nothing, but has an association with the account. Alan has a quarter of Bob.
	for _, name := range []string{"Grace", "Cy", "../Alan <b>"} {
		assert.Equal(t, []row{{"award": []byte(`"vision"`)}}, s.api(t, viaProxy(name, ""), "awards?fields=award").Rows,
			name)
	}
	for _, report := range []string{"awards", "allocations", "burn-down"} {
		assert.Empty(t, s.api(t, viaProxy("Eve", "eve"), report+"?fields=award").Rows, report)
	}
	assert.Equal(t, s.api(t, admin, whole+"&supervisor=Grace").Rows,
		s.api(t, supervisor, whole+"&supervisor=Grace").Rows)
	assert.Equal(t, http.StatusBadRequest, s.get(t, student, "api/v1/"+whole+"&supervisor=Grace").status)
	assert.Contains(t, visible(s.must(t, student, "awards?at=2025-04-01")),
		"vision on lab has "+table.Figure(want[0].number(t, "left_years"))+" of 2 RGU-years left")
}

func testPriorityInWords(t *testing.T, s server) {
	// standing gives the words for the one row of the report that some filters choose.
	standing := func(whose, filters string) string {
		rows := s.api(t, admin, "fairshare?at=2025-04-01&fields=usage_ratio,recovered_at&"+filters).Rows
		require.Len(t, rows, 1)
		recovers, err := time.Parse(time.RFC3339, strings.Trim(string(rows[0]["recovered_at"]), `"`))
		require.NoError(t, err)
		return " has used " + table.Figure(rows[0].number(t, "usage_ratio")) + " times " + whose +
			" share; with no more jobs, it recovers on " + recovers.Format("2 Jan 2006")
	}
	account := "The account vision" + standing("its", "by=account&account=vision")
	text := visible(s.must(t, supervisor, "fairshare?"+march))
	own := "ada" + standing("their", "user=ada")
	assert.Contains(t, text, "held back by their own use and the account's. "+own+". "+account)
	assert.Contains(t, text, "held back by the account's use. "+account+". cy has used none of their share")
}
