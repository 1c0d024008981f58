// Package deploy_test runs sluice as a site deploys it: on external, replicated and sharded servers, with the files
// of this folder, and from a backup.
package deploy_test

import (
	"encoding/csv"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/demo"
	"github.com/sluice-hpc/sluice/ops/embedded"
	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/pipeline/stream"
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "sacct" {
		os.Exit(actAsSacct())
	}
	for _, login := range natsLogins { // The shipped configuration reads these. With t.Setenv, tests could not overlap.
		_ = os.Setenv("NATS_PASSWORD_"+login, "s3cret"+login)
	}
	testbed.Main(m)
}

// siteEnd is when the simulated site's history ends.
var siteEnd = time.Date(2025, 6, 1, 0, 0, 0, 0, time.UTC)

// loadSite loads the demo's clusters, which have every scheduler and every kind of list.
func loadSite(t *testing.T, cli *testbed.CLI) {
	t.Helper()
	const seed, jobs = 1, 1500
	script, err := demo.Write(t.TempDir(), seed, jobs, siteEnd)
	require.NoError(t, err)
	for _, step := range script.Load {
		cli.Must(step...)
	}
}

// smallSite is the backup in testdata, restored. backup is the path of a backup of it in today's format.
type smallSite struct {
	*testbed.CLI
	streams *stream.Streams
	backup  string
}

// TestSmallSite restores the backup in testdata once, for the tests that only read it.
func TestSmallSite(t *testing.T) {
	t.Parallel()
	site := testbed.NewCLI(t)
	site.Must("restore", fixture.Testdata(t, "backup-v1.zip"))
	natsURL, engineURL, backup := natsOf(t, site), startEngine(t, site.DataDir, nil).URL, backUp(t, site)
	for name, test := range map[string]func(*testing.T, smallSite){
		"has all that format 1 stored":                 testBackupOfFormat1,
		"comes back from a database of format 1":       testSalvageOfFormat1,
		"has the metrics that the alerts name":         testAlertsNameMetricsThatExist,
		"answers Grafana's queries":                    testGrafanaQueries,
		"works under the shipped ClickHouse logins":    testWriterAndReader,
		"outlives the leader of its three NATS copies": testThreeReplicas,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, smallSite{testbed.NewRemoteCLI(t, natsURL, engineURL), testbed.Streams(t, natsURL), backup})
		})
	}
}

// onlyNATS returns commands that use a NATS server and no database, which is much cheaper.
func onlyNATS(t *testing.T, address string) *testbed.CLI {
	return with(testbed.NewColdCLI(t), natsAt(address))
}

// with returns the same commands with more environment.
func with(cli *testbed.CLI, env ...string) *testbed.CLI {
	other := *cli
	other.Env = slices.Concat(cli.Env, env)
	return &other
}

func natsAt(address string) string       { return "SLUICE_NATS_URL=" + address }
func clickHouseAt(address string) string { return "SLUICE_CLICKHOUSE_URL=" + address }

// value returns what a query of one column gives.
func value(cli *testbed.CLI, query string) string {
	_, rows, _ := strings.Cut(cli.Must("sql", "-o", "csv", query), "\n")
	return strings.TrimSpace(rows)
}

// contents returns every row of each view that takes no parameter, less what tells how it got there.
func contents(t *testing.T, cli *testbed.CLI) map[string]string {
	var selects []string
	for view := range strings.FieldsSeq(value(cli,
		`SELECT name FROM system.tables WHERE database = currentDatabase() AND engine = 'View'
		AND empty(parameterized_view_parameters)
		AND name NOT IN ('ledger_identity', 'ledger_shards', 'schema_version')`)) {
		selects = append(selects, fmt.Sprintf("SELECT '%s' AS shown_view, "+
			"toString(tuple(* EXCEPT ('^(version|revision)$'))) AS shown_row FROM %[1]s", view))
	}
	records, err := csv.NewReader(strings.NewReader(value(cli, strings.Join(selects, " UNION ALL ")))).ReadAll()
	require.NoError(t, err)
	rows := map[string][]string{}
	for _, record := range records {
		rows[record[0]] = append(rows[record[0]], record[1]+"\n")
	}
	all := map[string]string{}
	for view, lines := range rows {
		all[view] = sorted(strings.Join(lines, ""))
	}
	return all
}

var fraction = regexp.MustCompile(`\d+\.\d+(e[-+]\d+)?`)

// sorted puts lines in order, and rounds away the digits that depend on the order of a sum.
func sorted(text string) string {
	text = fraction.ReplaceAllStringFunc(text, func(number string) string {
		x, _ := strconv.ParseFloat(number, 64)
		// The nudge keeps a short decimal that ends in 5 from being rounded either way.
		return strconv.FormatFloat(x*(1+1.234e-11), 'g', 8, 64)
	})
	return strings.Join(slices.Sorted(strings.Lines(text)), "")
}

func assertSameViews(t *testing.T, want map[string]string, cli *testbed.CLI) {
	t.Helper()
	require.Greater(t, strings.Count(want["jobs"], "\n"), 100)
	got := contents(t, cli)
	assert.Len(t, got, len(want))
	for view, rows := range want {
		assert.Equal(t, rows, got[view], "view %s", view)
	}
}

// streamsOf connects to a data folder's embedded NATS.
func streamsOf(t *testing.T, cli *testbed.CLI) *stream.Streams {
	t.Helper()
	return testbed.Streams(t, natsOf(t, cli))
}

func natsOf(t *testing.T, cli *testbed.CLI) string {
	t.Helper()
	server, err := embedded.NATS(t.Context(), cli.DataDir)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	return server.URL
}

// startEngine starts an engine with more files in its folder.
func startEngine(t *testing.T, dir string, files map[string]string) *embedded.Server {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, "clickhouse", name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	}
	engine, err := embedded.ClickHouse(t.Context(), dir, nil)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	return engine
}

func parse(t *testing.T, address string) *url.URL {
	t.Helper()
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	return parsed
}

// as returns an address with another login.
func as(t *testing.T, address, user, password string) string {
	parsed := parse(t, address)
	parsed.User = url.UserPassword(user, password)
	return parsed.String()
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o700))
	return path
}

// oneRun writes a file with a run of 8 GPU-hours.
func oneRun(t *testing.T, id int) string {
	return writeFile(t, t.TempDir(), "jobs.txt",
		fmt.Sprintf("JobID|User|Account|Partition|State|Submit|Start|End|AllocTRES\n"+
			"%d|ada|lab|gpu|COMPLETED|1740787200|1740787200|1740794400|cpu=8,gres/gpu=4,node=1\n", id))
}

func assertFails(t *testing.T, result testbed.Result, cause string) {
	t.Helper()
	assert.Equal(t, 1, result.Code, result.Stderr)
	assert.Contains(t, result.Stderr, cause)
}
