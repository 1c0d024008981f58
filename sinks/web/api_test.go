package web_test

import (
	"encoding/csv"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/sinks/report"
)

func testCursor(t *testing.T, s server) {
	for _, sort := range []string{"submit_time", "-rgu_hours", "name"} {
		call := "jobs?fields=job_id,submit_time&sort=" + sort
		whole := s.api(t, admin, call)
		require.Greater(t, len(whole.Rows), fillers)
		assert.Nil(t, whole.Next)
		assert.Equal(t, []string{"job_id", "submit_time"}, whole.Columns)

		page := s.api(t, admin, call+"&limit=50")
		paged := page.Rows
		for page.Next != nil {
			require.Len(t, page.Rows, 50)
			page = s.api(t, admin, call+"&limit=50&after="+url.QueryEscape(*page.Next))
			paged = append(paged, page.Rows...)
		}
		assert.Equal(t, whole.Rows, paged, sort)
	}
	assert.Nil(t, s.api(t, admin, "jobs?array=10&limit=3").Next, "a full last page has no next")
}

type openAPI struct {
	Paths map[string]struct {
		Get struct {
			Parameters []struct {
				Name   string
				Schema openAPISchema
			}
		}
	}
	Components struct {
		Responses map[string]struct {
			Content map[string]struct{ Schema openAPISchema }
		}
	}
}

type openAPISchema struct {
	Type           json.RawMessage
	Enum, Required []string
	Items          *openAPISchema
}

// example is a value that the schema allows, and that makes sense for the name.
func (s openAPISchema) example(name string) string {
	switch {
	case s.Items != nil:
		return s.Items.example(name)
	case s.Enum != nil:
		return s.Enum[len(s.Enum)-1]
	case string(s.Type) == `"boolean"`:
		return "true"
	}
	known := map[string]string{
		"from": "2025-03-01", "to": "2025-03-09", "at": "2025-03-09", "in-force": "2025-03-09",
		"fields": "cluster", "timezone": "Asia/Tokyo", "sort": "", "after": "", "by": "wckey",
		"month": "", // It stands in place of from and to.
	}
	if value, found := known[name]; found {
		return value
	}
	return "1"
}

func testOpenAPI(t *testing.T, s server) {
	var document openAPI
	require.NoError(t, json.Unmarshal([]byte(s.must(t, admin, "api/v1/openapi.json")), &document))
	var paths []string
	for _, r := range report.Reports() {
		for _, name := range append([]string{r.Name}, r.Aliases...) {
			paths = append(paths, "/"+name)
		}
	}
	assert.ElementsMatch(t, paths, slices.Collect(maps.Keys(document.Paths)))
	hasKeysOf := func(name, body string) {
		var object map[string]json.RawMessage
		require.NoError(t, json.Unmarshal([]byte(body), &object))
		required := document.Components.Responses[name].Content["application/json"].Schema.Required
		assert.ElementsMatch(t, required, slices.Collect(maps.Keys(object)))
	}
	for path, item := range document.Paths {
		all := url.Values{}
		for _, parameter := range item.Get.Parameters {
			all.Set(parameter.Name, parameter.Schema.example(parameter.Name))
		}
		answer := s.get(t, admin, "api/v1"+path+"?"+all.Encode())
		require.Equal(t, http.StatusOK, answer.status, "%s?%s: %s%s", path, all.Encode(), answer.body, s.service.Log())
		mediaType, _, _ := strings.Cut(answer.header.Get("Content-Type"), ";")
		assert.Contains(t, document.Components.Responses["Rows"].Content, mediaType)

		hasKeysOf("Rows", s.native.must(t, admin, "api/v1"+path))
		refusal := s.get(t, admin, "api/v1"+path+"?undocumented=1")
		assert.Equal(t, http.StatusBadRequest, refusal.status, path)
		hasKeysOf("Problem", refusal.body)
	}
}

// unanswered returns a call that proves some parameters to be accepted. Where it can, it spares running the query,
// which the tests of the catalogue do with every column.
func unanswered(r *report.Report, parameters string) string {
	if r.HasSQL() {
		parameters += "&output=sql"
	}
	return "api/v1/" + r.Name + "?" + parameters
}

func testCatalogue(t *testing.T, s server) {
	for _, r := range report.Reports() {
		whole := s.usual(t, r.Name)
		for _, alias := range r.Aliases {
			assert.Equal(t, whole.Columns, s.usual(t, alias).Columns, alias)
		}
		last := whole.Columns[len(whole.Columns)-1]
		assert.Contains(t, s.must(t, admin, unanswered(r, "fields="+last)), last, r.Name)
		assert.Equal(t, http.StatusBadRequest, s.get(t, admin, "api/v1/"+r.Name+"?fields=colour").status, r.Name)
	}
}

// testDownloads goes by both of ClickHouse's protocols, since each sends names in its own way.
func testDownloads(t *testing.T, s server) {
	answer := s.get(t, admin, "api/v1/jobs?user=mal&fields=name,account&output=csv")
	assert.Contains(t, answer.header.Get("Content-Disposition"), "jobs.csv")
	records, err := csv.NewReader(strings.NewReader(answer.body)).ReadAll()
	require.NoError(t, err)
	assert.Equal(t, [][]string{
		{"name", "account"}, {markupName, markupLab}, {sqlName, sqlName}, {"'" + formulaName, "'" + formulaName},
	}, records)

	for _, account := range []string{markupLab, sqlName, formulaName} {
		for _, s := range []server{s, *s.native} {
			assert.Len(t, s.api(t, admin, "jobs?fields=job_id&account="+url.QueryEscape(account)).Rows, 1, account)
		}
	}
	sql := s.get(t, admin, "api/v1/usage?output=sql&account="+url.QueryEscape(markupLab))
	assert.Equal(t, "text/plain; charset=utf-8", sql.header.Get("Content-Type"))
	assert.Equal(t, "nosniff", sql.header.Get("X-Content-Type-Options"))
}
