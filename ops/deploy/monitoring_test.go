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
		var body []byte
		require.EventuallyWithT(t, func(collect *assert.CollectT) {
			response, err := http.DefaultClient.Do(request)
			require.NoError(collect, err)
			defer response.Body.Close()
			body, err = io.ReadAll(response.Body)
			require.NoError(collect, err)
			require.Equal(collect, http.StatusOK, response.StatusCode, "%s", body)
		}, time.Minute, 100*time.Millisecond)
		return string(body)
	}
}

func TestAlertsNameMetricsThatExist(t *testing.T) {
	metrics := serve(t, smallSite(t))("/metrics")
	for _, name := range regexp.MustCompile(`sluice_\w+`).FindAllString(readFile(t, "prometheus/alerts.yaml"), -1) {
		assert.True(t, strings.Contains(metrics, "# TYPE "+name+" "), name)
	}
}

func TestGrafanaQueries(t *testing.T) {
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ RawSQL string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(readFile(t, "grafana/usage.json")), &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	cli := smallSite(t)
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
