package web_test

import (
	"bufio"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/api"
)

func testMetrics(t *testing.T, s server) {
	assert.Eventually(t, func() bool {
		return strings.Contains(s.get(t, admin, "metrics").body, `sluice_collector_up{collector="checks"} 1`)
	}, time.Minute, 100*time.Millisecond)
	assert.Subset(t, strings.Split(s.must(t, admin, "metrics"), "\n"), []string{
		`sluice_backlog_messages{stream="jobs"} 0`,
		`sluice_check_faults{check="unknown_gpus"} 1`,
		`sluice_check_gpu_hours{check="unknown_gpus",cluster="lab"} 7`,
		`sluice_check_faults{check="scrape"} 0`,
		`sluice_cluster_newest_run_timestamp_seconds{cluster="lab"} 1.743399005e+09`,
	})
}

func testReadOnly(t *testing.T, site server) {
	elsewhere := filepath.Join(t.TempDir(), "unused")
	s := start(t, site.cli, "serve",
		"SLUICE_HTTP_TOKEN="+token, "SLUICE_DATA_DIR="+elsewhere, "SLUICE_CLICKHOUSE_URL="+site.cli.frozenURL(t))
	s.must(t, nil, "readyz")
	assert.Contains(t, visible(s.must(t, admin, "account?account=vision")), "Members")
	assert.Contains(t, visible(s.must(t, admin, "job?cluster=lab&job=1")), "SLUICE_NATS_URL")
	assert.Contains(t, visible(s.must(t, admin, "health")), "eve-private-reject")
	assert.Contains(t, s.must(t, admin, "metrics"), `sluice_collector_up{collector="freshness"} 1`)
	assert.NoDirExists(t, elsewhere, "it starts no server of its own")
}

// Over HTTP, ClickHouse does not name the columns of a result that has no rows.
func testEmptyAnswers(t *testing.T, s server) {
	assert.Contains(t, s.must(t, student, "jobs?user=eve"), `no user &#34;eve&#34;`)
	assert.Contains(t, s.api(t, student, "jobs?job=3").Columns, "job_id")
	client, err := api.NewClient(s.url, token)
	require.NoError(t, err)
	reply, err := client.Reply(t.Context(), report.Jobs, url.Values{"job": {"9"}})
	require.NoError(t, err)
	rows, err := reply.Rows.Collect()
	require.NoError(t, err)
	assert.Empty(t, rows)
}

func testEmptyLedger(t *testing.T, s server) {
	assert.Contains(t, visible(s.must(t, admin, "")), "The ledger is empty")
	for _, address := range []string{"accounts", "jobs", "awards", "rates", "health", "fairshare", "search?q=1"} {
		assert.Contains(t, s.must(t, admin, address), `class="empty"`, address)
	}
	assert.Contains(t, visible(s.must(t, admin, "account?account=x")), `no account "x"`)
}

// testGeneratedToken starts commands that are given no token and no proxy.
func testGeneratedToken(t *testing.T, s server) {
	cli, worker := s.cli, start(t, s.cli, "work")
	generated := strings.TrimSpace(cli.Must("token"))
	t.Run("is private", func(t *testing.T) {
		assert.NotContains(t, worker.service.Log(), generated)
		assert.Equal(t, s.url+"/sign-in?token="+generated+"\n", cli.Must("token", "--link", s.url))
		for name, mode := range map[string]os.FileMode{"http": 0o700, "http/token": 0o600} {
			info, err := os.Stat(filepath.Join(cli.DataDir, name))
			require.NoError(t, err)
			assert.Equal(t, mode, info.Mode().Perm())
		}
	})
	t.Run("opens a worker's metrics, and nothing else does", func(t *testing.T) {
		assert.Eventually(t, func() bool {
			return strings.Contains(worker.get(t, bearer(generated), "metrics").body, "sluice_worker_runs_total 0")
		}, time.Minute, 50*time.Millisecond)
		assert.Equal(t, http.StatusNotFound, worker.get(t, bearer(generated), "jobs").status)
		for name, who := range map[string]http.Header{
			"nothing": nil, "a proxy": {"Sluice-Proxy-Secret": {""}, "X-Forwarded-User": {"root"}},
			"another server's session": s.signIn(t, token),
		} {
			assert.Equal(t, http.StatusUnauthorized, worker.get(t, who, "metrics").status, name)
		}
	})
	t.Run("is shown on a terminal", func(t *testing.T) {
		cmd := cli.Command("serve", "--http-addr", "127.0.0.1:0")
		terminal, err := pty.Start(cmd)
		require.NoError(t, err)
		defer terminal.Close()
		found := ""
		for lines := bufio.NewScanner(terminal); found == "" && lines.Scan(); {
			found = regexp.MustCompile(`/sign-in\?token=\w+`).FindString(lines.Text())
		}
		assert.Equal(t, "/sign-in?token="+generated, found)
		require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
		assert.NoError(t, cmd.Wait())
	})
}

// testBrokenDatabase wants an error, and never a zero.
func testBrokenDatabase(t *testing.T, s server) {
	s.cli.Must("sql", "RENAME TABLE runs TO runs_elsewhere")
	for _, address := range []string{"", "jobs", "search?q=1", "api/v1/usage", "api/v1/jobs?output=csv"} {
		answer := s.get(t, admin, address)
		assert.Equal(t, http.StatusInternalServerError, answer.status, address)
		assert.Contains(t, answer.body, "database did not answer", address)
		assert.False(t, slices.Contains(strings.Fields(visible(answer.body)), "0"), address)
	}
	s.service.Await("a request failed")
}
