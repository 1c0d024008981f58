package web_test

import (
	"fmt"
	"html"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// tenDays is a dump that covers 1 to 11 March 2025. Two A100s, or 8 RGUs, are in use throughout. One job asks for an
// H100 and waits for all of 4 March, and one is a component of a heterogeneous job.
func tenDays() string {
	day := func(n int) int64 { return time.Date(2025, time.March, n, 0, 0, 0, 0, time.UTC).Unix() }
	const a100, h100 = "cpu=1,gres/gpu=1,gres/gpu:a100=1", "cpu=1,gres/gpu=1,gres/gpu:h100=1"
	dump := "JobID|JobIDRaw|User|Account|Partition|State|Submit|Eligible|Start|End|ElapsedRaw|ReqTRES|AllocTRES\n"
	for i, user := range []string{"ada", "bob"} {
		dump += fmt.Sprintf("1+%d|%d|%s|vision|gpu|COMPLETED|%d|%[4]d|%[4]d|%d|%d|%s|%[7]s\n",
			i, 1+i, user, day(1), day(11), day(11)-day(1), a100)
	}
	return dump + fmt.Sprintf("3|3|ada|vision|gpu|CANCELLED|%d|%[1]d|None|%d|0|%s|\n", day(4), day(5), h100)
}

// tip returns the text that a chart shows for a period.
func tip(t *testing.T, page, panel, period string) string {
	_, chart, found := strings.Cut(page, "<h2>"+panel+"</h2>")
	require.True(t, found, panel)
	match := regexp.MustCompile(`(?s)<strong>` + period + `</strong>(.*?)</a>`).FindStringSubmatch(chart)
	require.NotNil(t, match, period)
	return visible(match[1])
}

// deferred returns the address of the panel that a page fetches from a path.
func deferred(t *testing.T, page, path string) string {
	match := regexp.MustCompile(`class="deferred" href="(\./` + path + `\?[^"]*)"`).FindStringSubmatch(page)
	require.NotNil(t, match, path)
	return html.UnescapeString(match[1])
}

// chain is an OAR job that was resubmitted once, within the ten days.
const chain = `{
	"5": {"Job_Id": 5, "array_id": 5, "array_index": 1, "resubmit_job_id": 0, "owner": "oar", "project": "oar",
		"state": "Error", "submissionTime": 1740787200, "startTime": 1740787200, "stopTime": 1740790800,
		"assigned_resources": [1], "assigned_network_address": ["n1"]},
	"6": {"Job_Id": 6, "array_id": 6, "array_index": 1, "resubmit_job_id": 5, "owner": "oar", "project": "oar",
		"state": "Terminated", "exit_code": 0, "submissionTime": 1740790800, "startTime": 1740790800,
		"stopTime": 1741651200, "assigned_resources": [1], "assigned_network_address": ["n1"]}
}`

// loadTenDays fills the ledger of a site without prices, and returns the way to take its jobs out again.
func loadTenDays(t *testing.T, cli ledger) (undo func()) {
	cli.Must("apply", writeFile(t, "site.yaml",
		"clusters: {lab: {gpus: [{type: a100, model: A100-SXM4-40GB}, {type: h100, model: H100-SXM5-80GB}]}}"))
	cli.Must("import", "--cluster", "lab", writeFile(t, "sacct.txt", tenDays()))
	cli.Must("people", "load", writeFile(t, "people.csv", people))
	// At 8 RGUs, 2 RGU-years last for 91.25 days.
	cli.Must("awards", "load", writeFile(t, "awards.csv",
		"account,cluster,start,end,rgu_years\nvision,lab,2025-03-01,2026-03-01,2\n"))
	return func() {
		imports := cli.Must("sql", "--output", "csv", "SELECT change FROM history WHERE kind = 'import'")
		for _, change := range strings.Fields(imports)[1:] {
			cli.Must("undo", change)
		}
	}
}

func testTenDays(t *testing.T, s server) {
	cli := s.cli
	t.Run("a site without prices is offered no money", func(t *testing.T) {
		assert.NotRegexp(t, "Invoices|Cost", visible(s.must(t, admin, "accounts")))
	})
	t.Run("means are over the covered time", func(t *testing.T) {
		covered := visible(s.must(t, admin, "?from=2025-03-01&to=2025-03-11"))
		assert.Contains(t, covered, "Mean RGUs 8 in use at a time")
		assert.Contains(t, covered, "all of this total is known")
		assert.NotContains(t, covered, "The ledger covers")
		for _, address := range []string{"?", "jobs?ran=true&clip=true&"} {
			year := visible(s.must(t, admin, address+"from=2024-04-01&to=2025-04-01"))
			assert.Contains(t, year, "Mean RGUs 8 over the time that the ledger covers", address)
			assert.Contains(t, year, "lab only from 2025-03-01T00:00:00Z to 2025-03-11T00:00:00Z", address)
			assert.NotContains(t, year, "all of this total is known", address)
		}
		assert.Contains(t, visible(s.must(t, admin, "?from=2024-01-01&to=2024-02-01")), "Mean RGUs unknown")
		assert.Contains(t, visible(s.must(t, viaProxy("Ada", "ada"), "?"+march)), "Mean RGUs 4 over the time")
	})
	t.Run("charts show other time as unknown", func(t *testing.T) {
		page := s.must(t, admin, "cluster?cluster=lab&measure=gpu_hours&"+march)
		assert.Equal(t, "In use 2 Queued 0", tip(t, page, "In use and queued", "Mon 3 Mar 2025"))
		for _, panel := range []string{"In use and queued", "GPU-hours by GPU model", "In use against capacity"} {
			assert.Equal(t, "The ledger does not cover this time", tip(t, page, panel, "Thu 20 Mar 2025"), panel)
		}
		weeks := s.must(t, admin, "?every=week&"+march)
		assert.Contains(t, tip(t, weeks, "RGU-hours by cluster", "Week of 10 Mar 2025"), "covers 14.3% of this time")
	})
	t.Run("a queued job is under the model that it asked for", func(t *testing.T) {
		page := s.must(t, admin, "cluster?cluster=lab&measure=gpu_hours&"+march)
		assert.Equal(t, "H100-SXM5-80GB 1", tip(t, page, "Queued GPUs by model", "Tue 4 Mar 2025"))
		page = s.must(t, admin, "user?user=ada&gpu-model=H100-SXM5-80GB&"+march)
		assert.Contains(t, tip(t, page, "In use and queued", "Tue 4 Mar 2025"), "Queued 1")
	})
	t.Run("an award runs out on one day everywhere", func(t *testing.T) {
		ofGrace := deferred(t, s.must(t, admin, "supervisor?supervisor=Grace&"+march), "awards")
		for _, address := range []string{"awards", ofGrace} {
			assert.Contains(t, visible(s.must(t, admin, address)), "400.0% 31 May 2025", address)
		}
		assert.Contains(t, visible(s.must(t, student, "awards?at=2025-03-11")),
			"has 1.78 of 2 RGU-years left. At its pace so far it runs out on 31 May 2025")
		dir := t.TempDir()
		cli.Must("statement", "--month", "2025-03", "--out", dir)
		statement := visible(readFile(t, dir+"/2025-03-account-vision.html"))
		assert.Contains(t, statement, "400.0% 31 May 2025")
		assert.Contains(t, statement, "lab only from 2025-03-01T00:00:00Z to 2025-03-11T00:00:00Z")
		assert.Contains(t, statement, "The ledger does not cover this time")
		assert.NotContains(t, statement, "Nothing is left out")
	})
	t.Run("the jobs behind a supervisor's bar add up to it", func(t *testing.T) {
		page := s.must(t, admin, "supervisor?supervisor=Grace&"+march)
		assert.Equal(t, "A100-SXM4-40GB 168", tip(t, page, "RGU-hours by GPU model", "Sun 2 Mar 2025"))
		bar := regexp.MustCompile(`href="\./(jobs\?[^"]*from=2025-03-02[^"]*)"`).FindStringSubmatch(page)
		require.NotNil(t, bar)
		assert.Contains(t, visible(s.must(t, admin, html.UnescapeString(bar[1]))), "RGU-hours 168 ")
		sum := 0.0
		for _, job := range s.api(t, admin, html.UnescapeString(bar[1])).Rows {
			sum += job.number(t, "rgu_hours")
		}
		assert.InDelta(t, 24*4*(1+0.75), sum, 1e-9)
	})
	t.Run("every spelling of a job id finds the job", func(t *testing.T) {
		typed := s.get(t, admin, "job?cluster=lab&job=1+0")
		assert.Equal(t, "./job?cluster=lab&job=1%2B0", typed.header.Get("Location"))
		for id, user := range map[string]string{"1+0": "ada", "1": "ada", "1+1": "bob", " 2 ": "bob"} {
			for _, address := range []string{"jobs?job=", "job?cluster=lab&job="} {
				assert.Contains(t, s.must(t, admin, address+url.QueryEscape(id)), "user="+user+`">`, address+id)
			}
		}
	})
	t.Run("a chain lists its runs", func(t *testing.T) { // This comes last, since it adds a cluster.
		cli.Must("import", "--cluster", "grid", writeFile(t, "oarstat.json", chain))
		found := s.must(t, admin, "search?q=5")
		assert.Regexp(t, `chain of runs on grid .* 5 lost .* 6 completed`,
			visible(s.must(t, admin, linkTo(t, found, "5"))))
	})
}
