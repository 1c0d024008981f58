package web_test

import (
	"html"
	"image/png"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// linkTo returns the address of a page's first link with some text.
func linkTo(t *testing.T, page, text string) string {
	t.Helper()
	found := regexp.MustCompile(`href="([^"]*)"[^>]*>` + regexp.QuoteMeta(text) + `</a>`).FindStringSubmatch(page)
	require.NotNil(t, found, "no link %q in: %s", text, visible(page))
	return html.UnescapeString(found[1])
}

func testSearch(t *testing.T, s server) {
	for text, want := range map[string]string{
		"100":        "job?cluster=lab&job=100", // It ran before the last 30 days.
		" 100.batch": "job?cluster=lab&job=100",
		"10_1":       "job?cluster=lab&job=10_1",
		"11":         "job?cluster=lab&job=10_1", // The task's own id.
		"10":         "array?array=10&cluster=lab",
		"10_[0-2]":   "array?array=10&cluster=lab",
		"ada":        "user?from=&user=ada",
		"speech":     "account?account=speech&from=",
		"wait":       "user?from=&user=wait", // Their only job is pending.
	} {
		assert.Equal(t, "./"+want, s.get(t, admin, "search?q="+url.QueryEscape(text)).header.Get("Location"), text)
	}
	assert.Contains(t, visible(s.must(t, admin, "search?q=VIS")), "vision Account")
	assert.Contains(t, s.must(t, admin, "jobs?job=100&from=2025-03-20"), "ada-private-filler")
	for _, others := range []string{"3", "10", "10_1", "eve", "spee", "wait"} {
		assert.Contains(t, visible(s.must(t, student, "search?q="+others)), "Nothing that you may see", others)
	}
	assert.JSONEq(t, `["vision"]`, s.must(t, student, "choices?of=account"))
}

func testNamesKeepFilters(t *testing.T, s server) {
	for list, name := range map[string]string{
		"users?state=TIMEOUT&measure=gpu_hours": "bob", "clusters?state=TIMEOUT&measure=gpu_hours&last=90d": "lab",
	} {
		page := s.must(t, admin, linkTo(t, s.must(t, admin, list), name))
		assert.Contains(t, visible(page), "GPU-hours 30 in this period", list)
	}
}

func testPeriods(t *testing.T, s server) {
	page := s.must(t, admin, "accounts?from=2025-03-03&to=2025-03-20")
	for button, want := range map[string]string{
		"48 hours": "30 Mar 2025 22:00 to 1 Apr 2025 22:00", "7 days": "25 Mar 2025 to 1 Apr 2025 22:00",
		"30 days": "2 Mar 2025 to 1 Apr 2025 22:00", "Last month": "March 2025, UTC",
	} {
		chosen := s.must(t, admin, linkTo(t, page, button))
		assert.Contains(t, visible(chosen), want, button)
		assert.Contains(t, chosen, `aria-current="true">`+button, button)
	}
	weekly := linkTo(t, s.must(t, admin, "?from=2025-03-03&to=2025-03-20"), "Weekly")
	assert.Equal(t, "./?every=week&from=2025-03-03&to=2025-03-20", weekly)
	assert.Equal(t, "./health", linkTo(t, page, "Health"), "a period would hide older faults")
}

func testNearestNames(t *testing.T, s server) {
	for address, nearest := range map[string]string{
		"?cluster=lbb": "lab", "jobs?gpu-model=a100": "A100-SXM4-40GB", "accounts?user=adda": "ada",
	} {
		page := s.must(t, admin, address)
		assert.NotContains(t, page, `class="figures"`, address)
		assert.Contains(t, s.must(t, admin, linkTo(t, page, nearest)), "vision", address)
	}
	assert.NotContains(t, s.must(t, student, "?account=spech"), "speech")
	assert.Equal(t, []string{"bob", "eve"}, owners(s.must(t, admin, "jobs?user=!a*")))
}

func testChartDownloads(t *testing.T, s server) {
	page := s.must(t, supervisor, "?account=vision&"+march)
	svg := s.get(t, supervisor, linkTo(t, page, "SVG"))
	assert.Equal(t, "attachment; filename=overview-rgu-hours-by-cluster.svg", svg.header.Get("Content-Disposition"))
	for _, words := range []string{"RGU-hours by cluster", "March 2025, UTC", "Account: vision", "jobs that Grace"} {
		assert.Contains(t, visible(svg.body), words)
	}
	_, err := png.DecodeConfig(strings.NewReader(s.must(t, supervisor, linkTo(t, page, "PNG"))))
	assert.NoError(t, err)
	assert.Equal(t, http.StatusNotFound,
		s.get(t, supervisor, "cluster?cluster=lab&chart=in-use-against-capacity.svg").status, "it is not hers to see")
}

func testArrays(t *testing.T, s server) {
	page := s.must(t, admin, "array?cluster=lab&array=30")
	text := visible(page)
	for _, words := range []string{"Lost CPU-hours 12 ", "30_0 lost NODE_FAIL", "30_1 failed FAILED 9 SIGKILL"} {
		assert.Contains(t, text, words)
	}
	assert.NotContains(t, text, "RGU")

	failed := s.must(t, admin, linkTo(t, page, "Failed 2"))
	assert.Contains(t, visible(failed), "--array=1-2 ")
	assert.NotContains(t, failed, "30_0")
	assert.Regexp(t, `^cluster,array_job_id,task_id,.*\nlab,30,1,.*\nlab,30,2,.*\n$`,
		s.must(t, admin, linkTo(t, failed, "CSV")))
	assert.Contains(t, s.must(t, admin, linkTo(t, s.must(t, admin, "jobs?array=30"), "CSV")), "task_id")
	assert.Contains(t, visible(s.must(t, admin, "job?cluster=lab&job=30_1")), "FAILED signal 9 SIGKILL CPU-hours 4 ")
}
