package acceptance

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/embedded"
	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sources"
	"github.com/sluice-hpc/sluice/sources/input"
)

func TestMain(m *testing.M) {
	runIfSchedulerCommand()
	testbed.Main(m)
}

// user runs commands on a data folder of their own.
type user struct {
	*testbed.CLI
	t *testing.T
}

func newUser(t *testing.T) user {
	u := user{testbed.NewColdCLI(t), t}
	u.keepServersUp(u.DataDir)
	return u
}

// keepServersUp runs a data folder's servers until the test ends, so that no command has to start them.
func (u user) keepServersUp(dataDir string) {
	nats, err := embedded.NATS(u.t.Context(), dataDir)
	require.NoError(u.t, err)
	u.t.Cleanup(func() { assert.NoError(u.t, nats.Close()) })
	engine, err := embedded.ClickHouse(u.t.Context(), dataDir, nil)
	require.NoError(u.t, err)
	u.t.Cleanup(func() { assert.NoError(u.t, engine.Close()) })
}

// ask returns a query's result as CSV, without the header. It goes straight to the database, which costs a third of
// what `sluice sql` does.
func (u user) ask(sql string) string {
	engine, err := embedded.ClickHouse(u.t.Context(), u.DataDir, nil)
	require.NoError(u.t, err)
	defer engine.Close()
	ledger, err := clickhouse.Open(clickhouse.Config{URL: engine.URL})
	require.NoError(u.t, err)
	defer ledger.Close()
	result, err := report.New(ledger.Conn()).Table(u.t.Context(), query.Query{SQL: sql})
	require.NoError(u.t, err, sql)
	var csv strings.Builder
	require.NoError(u.t, result.WriteCSV(&csv), sql)
	_, rows, _ := strings.Cut(csv.String(), "\n")
	return strings.TrimSpace(rows)
}

func (u user) file(name, content string) string {
	path := filepath.Join(u.t.TempDir(), name)
	require.NoError(u.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (u user) lab(name string) string { return fixture.Testdata(u.t, "slurm-22.05", name) }

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

// configureLab gives the cluster lab the captured cluster's GPUs, and its slurm.conf files but for the one whose number
// is left out. The snapshots go straight to the stream, so that the runs are re-priced only once.
func (u user) configureLab(leftOut string) {
	event := new(schemas.RatesEvent)
	for line := range strings.Lines(read(u.t, u.lab("events.log"))) {
		if words := strings.Fields(line); words[2] == "conf" && words[3] != leftOut+":" {
			conf := u.lab("slurm.conf." + words[3][:1])
			snapshots, err := sources.ReadRates([]string{conf}, nil, input.Options{Cluster: "lab"})
			require.NoError(u.t, err)
			snapshots[0].Since, err = strconv.ParseInt(words[0], 10, 64)
			require.NoError(u.t, err)
			event.Snapshots = append(event.Snapshots, snapshots[0])
		}
	}
	nats, err := embedded.NATS(u.t.Context(), u.DataDir)
	require.NoError(u.t, err)
	defer nats.Close()
	streams := testbed.Streams(u.t, nats.URL)
	_, err = streams.Ensure(u.t.Context())
	require.NoError(u.t, err)
	_, err = streams.PublishRates(u.t.Context(), "lab", event)
	require.NoError(u.t, err)
	u.Must("apply", u.file("site.yaml", "clusters: {lab: {gpus: [{type: v100, model: V100-SXM2-16GB}, "+
		"{type: a100, model: A100-SXM4-40GB}, {type: h100, model: H100-SXM5-80GB}]}}"))
}
