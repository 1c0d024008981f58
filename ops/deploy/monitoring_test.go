package deploy_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
)

func TestAlertRules(t *testing.T) {
	t.Parallel()
	_, err := exec.LookPath("promtool")
	fixture.Require(t, err == nil, "promtool")
	for _, args := range [][]string{{"check", "rules", "prometheus/alerts.yaml"},
		{"test", "rules", "prometheus/alerts_test.yaml"}} {
		output, err := exec.Command("promtool", args...).CombinedOutput()
		assert.NoError(t, err, "%s", output)
	}
}

// serve starts `sluice serve`, and returns a function that gets a page of it.
func serve(t *testing.T, cli *testbed.CLI) (get func(path string) string) {
	const token = "a-token-for-this-test"
	command := with(cli, "SLUICE_HTTP_TOKEN="+token).Command("serve", "--http-addr", "127.0.0.1:0")
	url := testbed.StartService(t, command).URL()
	return func(path string) string {
		request, err := http.NewRequest(http.MethodGet, url+path, nil)
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, response.StatusCode, "%s: %s", path, body)
		return string(body)
	}
}

func testAlertsNameMetricsThatExist(t *testing.T, site smallSite) {
	get := serve(t, site.CLI)
	names := regexp.MustCompile(`sluice_\w+`).FindAllString(readFile(t, "prometheus/alerts.yaml"), -1)
	assert.EventuallyWithT(t, func(collect *assert.CollectT) { // A scrape does not wait for a slow query.
		metrics := get("/metrics")
		for _, name := range names {
			assert.True(collect, strings.Contains(metrics, "# TYPE "+name+" "), name)
		}
	}, time.Minute, 200*time.Millisecond)
}

func testGrafanaQueries(t *testing.T, site smallSite) {
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ RawSQL string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(readFile(t, "grafana/usage.json")), &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	cli := site.CLI
	// This is how Grafana's ClickHouse plugin writes its macros out.
	macros := strings.NewReplacer("$__fromTime", fmt.Sprintf("toDateTime(%d)", siteEnd.AddDate(0, -1, 0).Unix()),
		"$__toTime", fmt.Sprintf("toDateTime(%d)", siteEnd.Unix()))
	shown := map[string]string{}
	for _, panel := range dashboard.Panels {
		shown[panel.Title] = value(cli, macros.Replace(panel.Targets[0].RawSQL))
		assert.NotEmpty(t, shown[panel.Title], panel.Title)
	}
	_, usage, _ := strings.Cut(cli.Must("usage", "--from", "2025-05-01", "--to", "2025-06-01", "-o", "csv",
		"--fields", "gpu_hours,rgu_hours,billed_rgu_hours,unknown_gpu_hours,unknown_billed_gpu_hours"), "\n")
	assert.Contains(t, sorted(usage), sorted(shown["Totals"]))
}
