package web_test

import (
	"cmp"
	"encoding/json"
	"html"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

var link = regexp.MustCompile(`href="(\./[^"]*)"`)

// crawl follows the first link of each kind: to a page, or to a report in an output.
func crawl(t *testing.T, s server, who http.Header, visit func(address, body string)) (kinds []string) {
	seen := map[string]bool{}
	for queue := []string{"./?" + march}; len(queue) > 0; queue = queue[1:] {
		address, err := url.Parse(queue[0])
		require.NoError(t, err)
		kind := address.Path + " " + address.Query().Get("output")
		if address.Query().Has("chart") || address.Query().Get("output") == "csv" {
			continue // Other tests download, and the link to a panel's SQL proves the same parameters at less cost.
		}
		if address.Query().Has("after") {
			kind += "after"
		}
		if seen[kind] {
			continue
		}
		seen[kind] = true
		body := s.must(t, who, queue[0])
		visit(queue[0], body)
		for _, found := range link.FindAllStringSubmatch(body, -1) {
			queue = append(queue, html.UnescapeString(found[1]))
		}
	}
	return slices.Sorted(maps.Keys(seen))
}

func testLinks(t *testing.T, s server) {
	kinds := crawl(t, s, admin, func(address, body string) { assert.NotContains(t, body, "ZgotmplZ", address) })
	assert.Subset(t, kinds, []string{
		"./account ", "./group ", "./user ", "./person ", "./supervisor ", "./cluster ", "./jobs after", "./job ",
		"./awards ", "./burn-down ", "./fairshare ", "./rates ", "./health ",
		"./api/v1/usage sql", "./api/v1/burn-down sql",
	})
}

var figureCell = regexp.MustCompile(`<td class="[^"]*number"(?: title="([\d.]+)")?>` +
	`(?:<span class="gauged">.*?<span>)?<a href="\./(jobs\?[^"]*)">([\d.]*)`)

var filterAndSort = regexp.MustCompile(`(account|user|state)=|sort=[-\w]*`)

func testFiguresLeadToJobs(t *testing.T, s server) {
	pages := s.must(t, admin, "accounts?"+march+"&timezone=Asia/Kolkata") +
		s.must(t, admin, "?"+march+"&measure=cpu_hours&top=1")
	cells := figureCell.FindAllStringSubmatch(pages, -1)
	require.Greater(t, len(cells), 30)
	tried := map[string]int{}
	for _, cell := range cells {
		// Two cells of each column, by each dimension, stand for the rest.
		kind := strings.Join(filterAndSort.FindAllString(cell[2], -1), " ")
		if tried[kind]++; tried[kind] > 2 || cell[1]+cell[3] == "" { // An unknown figure has no digits.
			continue
		}
		shown, err := strconv.ParseFloat(cmp.Or(cell[1], cell[3]), 64)
		require.NoError(t, err)
		address, err := url.Parse(html.UnescapeString(cell[2]))
		require.NoError(t, err)
		query := address.Query()
		column := strings.TrimPrefix(query.Get("sort"), "-")
		query.Del("measure")
		query.Set("fields", cmp.Or(column, "job_id"))
		sum := 0.0
		for _, job := range s.api(t, admin, "jobs?"+query.Encode()).Rows {
			if column == "" {
				sum++
			} else {
				sum += job.number(t, column)
			}
		}
		assert.InDelta(t, shown, sum, 1e-6, "%s", address)
	}
}

func testPanels(t *testing.T, s server) {
	for address, want := range map[string][]string{
		"?" + march: {
			"Left out 7 GPU-hours of unknown RGU", "Leaves out 7 GPU-hours", "from files", "TIMEOUT",
		},
		"accounts":                       {"Invoices", "Cost"},
		"?from=2020-01-01&to=2020-02-01": {"The ledger does not cover this period."},
		"?from=7d":                       {"The ledger does not cover this period."},
		"?from=2020-01-01&every=hour":    {"so it goes by week"},
		"account?account=vision&" + march: {
			"Members", "Queued", "Share line 48", "Limit 60", "75.0% of the", "Show this",
		},
		"burn-down?account=vision":              {"Steady use", "vision lab (RGU)"},
		"awards?account=speech":                 {"No award applies"},
		"awards":                                {"vision lab 2 0.17", "RGU-years, held", "secret lab 0.00009"},
		"fairshare?by=account&" + march:         {"multiple of the account's share", "speech is within its share"},
		"cluster?cluster=lab&" + march:          {"Capacity 128", "Median wait", "30 min", "% of all 128 RGUs on lab"},
		"clusters?with=waste&" + march:          {"RGU utilization", "Wasted RGU-hours"},
		"?cluster=lab&user=bob&state=NODE_FAIL": {"Show their CPU-hours"},
		"array?cluster=lab&array=10":            {"Tasks 3", "10_1", "FAILED"},
		"job?cluster=lab&job=10_1":              {"RGU-hours 8 ", "Why these figures"},
		"job?cluster=lab&job=1":                 {"What it used", "75.0%, by Prometheus"},
		"job?cluster=lab&job=4":                 {"RGU-hours unknown", "gpu_model_unknown"},
		"rates": {
			"gpu a100 A100-SXM4-40GB 4,000 1 Jan 2025", "3,001 1 Jan 2024 1 Feb 2024", "2,200 1 Jan 2024 1 Jan 2025",
		},
		"health":                 {"eve-private-reject", "Fault: unknown_gpus"},
		"health?from=2025-03-20": {"Others may have faults"},
		"job?cluster=lab&job=2&timezone=Asia/Tokyo": {
			"started 2025-03-03T15:00:02+09:00", "rgu_hours 4 × 30 h = 120",
			"from slurm.conf, assoc.txt ", "nodes the same snapshot",
		},
	} {
		text := visible(s.must(t, admin, address))
		for _, words := range want {
			assert.Contains(t, text, words, address)
		}
	}
}

func testFaults(t *testing.T, s server) {
	for address, want := range map[string]struct {
		status int
		words  string
	}{
		"?from=soon":                     {400, "From: "},
		"?from=2025-04-01&to=2025-03-01": {400, "is not after"},
		"?acount=vision":                 {400, "no such parameter"},
		"?fields=cpu_hours":              {400, "no such parameter"},
		"?user=ada;x":                    {400, "malformed"},
		"?measure=joules":                {400, "rgu_hours"},
		"?every=fortnight":               {400, "is not one of"},
		"jobs?sort=colour":               {400, "is not one of"},
		"jobs?after=1":                   {400, "not the cursor"},
		"jobs?limit=99999":               {400, "1 to 1000"},
		"job?cluster=lab":                {400, "one job"},
		"job?cluster=lab&job=x":          {400, "not a job id"},
		"jobs?job=4711+4712":             {400, "not a job id"},
		"?%C3%A9t%C3%A9=1":               {400, "Été: this page"},
		"?last=soon":                     {400, "length of time"},
		"?month=last&from=2025-01-01":    {400, "give it, or from"},
		"?last=7d&last=90d":              {400, "give it once"},
		"api/v1/jobs?limit=1&limit=2":    {400, "give it once"},
		"?top=5000":                      {400, "at most 100"},
		"nowhere":                        {404, "no page"},
		"api/v1/nowhere":                 {404, "no such report"},
		"api/v1/usage?acount=vision":     {400, "no such parameter"},
		"api/v1/usage?output=xml":        {400, "use one of"},
		"api/v1/jobs?limit=0":            {400, "csv and jsonl have no limit"},
	} {
		answer := s.get(t, admin, address)
		assert.Equal(t, want.status, answer.status, address)
		assert.Contains(t, visible(answer.body), want.words, address)
	}
	assert.Equal(t, "./jobs?clip=true&from=&gpu-model=L40S",
		s.get(t, admin, "jobs?from=&to=&user=&gpu_model=L40S&clip=1").header.Get("Location"))
}

func testAgreement(t *testing.T, s server) {
	cli := s.cli
	for i, question := range []string{
		march + "&timezone=America/Montreal&supervisor=Grace", "from=2025-03-03&account=vision&state=timeout",
	} {
		values, err := url.ParseQuery(question)
		require.NoError(t, err)
		args := []string{"usage", "--output", "json"}
		for name := range values {
			args = append(args, "--"+name, values.Get(name))
		}
		var printed []row
		require.NoError(t, json.Unmarshal([]byte(cli.Must(args...)), &printed))
		require.Len(t, printed, 1)
		assert.Equal(t, printed, s.api(t, admin, "usage?"+question).Rows)

		var bySQL []row
		sql := s.must(t, admin, "api/v1/usage?output=sql&"+question)
		require.NoError(t, json.Unmarshal([]byte(cli.Must("sql", "--output", "json", sql)), &bySQL))
		assert.Equal(t, printed, bySQL, "the SQL behind a view gives its figures")

		for _, measure := range []string{"gpu_hours", "rgu_hours", "billed_rgu_hours", "cpu_hours"}[2*i : 2*i+2] {
			text := visible(s.must(t, admin, "?measure="+measure+"&"+question))
			total := table.Figure(printed[0].number(t, measure))
			assert.Contains(t, text, view.Title(measure)+" "+total+" in this period", question)
			assert.Contains(t, text, "Jobs "+table.Figure(printed[0].number(t, "jobs"))+" ran", question)
		}
	}
}
