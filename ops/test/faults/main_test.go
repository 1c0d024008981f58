package faults

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/simulate"
	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

var (
	seed  = flag.Uint64("seed", 1, "seed of the histories and of the faults")
	kills = flag.Int("kills", 8, "how many times TestKills uses kill -9")
)

func TestMain(m *testing.M) {
	serveIfNode()
	testbed.Main(m)
}

var buildFakeslurm sync.Once

// fakeslurm returns the path of that program. It is built once, beside the binary, and is removed with it.
func fakeslurm(tb testing.TB) string {
	path := filepath.Join(filepath.Dir(testbed.Binary(tb)), "fakeslurm")
	buildFakeslurm.Do(func() {
		// As in testbed.Binary, `go run` is used because it caches what it links.
		build := exec.Command("go", "run", "-exec", "cp -t '"+filepath.Dir(path)+"'", "./fakeslurm")
		output, err := build.CombinedOutput()
		require.NoError(tb, err, "%s", output)
	})
	require.FileExists(tb, path)
	return path
}

// newCLI returns commands on empty streams and an empty database, in the engine that the package's tests share.
func newCLI(tb testing.TB) *testbed.CLI {
	return testbed.NewRemoteCLI(tb, testbed.NATSFromConfig(tb, "jetstream {}").ClientURL(), testbed.EmptyDatabase(tb))
}

// testSite is some simulated clusters and the site file that reaches them.
type testSite struct {
	tb        testing.TB
	dir       string
	fakeslurm string
	nodes     []simulate.LoginNode
	interval  time.Duration
}

func newSite(tb testing.TB, interval time.Duration, nodes ...simulate.LoginNode) *testSite {
	s := &testSite{tb: tb, dir: tb.TempDir(), fakeslurm: fakeslurm(tb), nodes: nodes, interval: interval}
	file := site.Site{Clusters: map[string]site.Cluster{}}
	for _, node := range nodes {
		s.describe(node)
		file.Clusters[node.Name] = s.entry(node)
	}
	text, err := site.EncodeYAML(file)
	require.NoError(tb, err)
	s.write("site.yaml", text)
	return s
}

// liveNode returns a cluster that began some time ago and goes on for an hour.
func liveNode(name string, age time.Duration, jobs int) simulate.LoginNode {
	now := time.Now().Truncate(time.Second)
	return simulate.LoginNode{Timezone: "America/Montreal", Config: simulate.Config{
		Seed: *seed, Name: name, From: now.Add(-age), To: now.Add(time.Hour), Jobs: jobs, WeightChanges: 2,
	}}
}

func (s *testSite) path(name string) string { return filepath.Join(s.dir, name) }

// write replaces a file in one step, since a fakeslurm may be reading it.
func (s *testSite) write(name, text string) string {
	require.NoError(s.tb, os.WriteFile(s.path("draft"), []byte(text), 0o600))
	require.NoError(s.tb, os.Rename(s.path("draft"), s.path(name)))
	return s.path(name)
}

func (s *testSite) describe(node simulate.LoginNode) {
	text, err := json.Marshal(node)
	require.NoError(s.tb, err)
	s.write(node.Name+".json", string(text))
}

func (s *testSite) cluster(node simulate.LoginNode) *simulate.Cluster {
	sacct, err := node.Sacct(time.Now())
	require.NoError(s.tb, err)
	return sacct.Cluster
}

func (s *testSite) entry(node simulate.LoginNode) site.Cluster {
	return site.Cluster{Settings: s.cluster(node).Settings(), Access: site.Access{
		Exec: []string{s.fakeslurm, s.path(node.Name + ".json")}, SlurmConf: "/etc/slurm/slurm.conf",
		Start: schemas.Date(node.From.Format(time.RFC3339)), Interval: s.interval,
	}}
}

// rateCommands returns the commands that give sluice the clusters' past rates.
func (s *testSite) rateCommands() (commands [][]string) {
	for _, node := range s.nodes {
		cluster := s.cluster(node)
		for i, era := range cluster.Eras {
			conf := s.write(fmt.Sprintf("%s.%d.conf", node.Name, i), cluster.SlurmConf(era))
			commands = append(commands,
				[]string{"rates", "add", "--cluster", node.Name, "--since", era.Since.Format(time.RFC3339), conf})
		}
	}
	return append(commands, []string{"apply", s.path("site.yaml")})
}

// freeze stops the clusters' clocks.
func (s *testSite) freeze() {
	for i := range s.nodes {
		s.nodes[i].Frozen = time.Now()
		s.describe(s.nodes[i])
	}
}

func query[Row any](tb testing.TB, cli *testbed.CLI, sql string) (rows []Row) {
	tb.Helper()
	require.NoError(tb, json.Unmarshal([]byte(cli.Must("sql", "--output", "json", sql)), &rows))
	return rows
}

// requireTruth compares the ledger with the frozen clusters.
func (s *testSite) requireTruth(cli *testbed.CLI) {
	s.tb.Helper()
	type row struct {
		simulate.Totals
		Cluster          string
		Scraped, Unknown int64
	}
	rows := map[string]row{}
	for _, r := range query[row](s.tb, cli,
		`SELECT cluster AS Cluster, toUnixTimestamp(any(scraped)) AS Scraped, count() AS Runs,
			countIf(state = 'RUNNING') AS Running, countIf(state = 'PENDING') AS Pending,
			countIf(elapsed > 0 AND billed_rgu IS NULL) AS Unknown,
			sum(toUInt64(cpus) * elapsed) AS CPUSeconds, sum(toUInt64(gpus) * elapsed) AS GPUSeconds,
			sum(rgu * elapsed) AS RGUSeconds, sum(billed_rgu * elapsed) AS BilledRGUSeconds
		FROM jobs JOIN last_scrapes USING cluster
		WHERE state != 'PENDING' OR eligible_time <= `+fmt.Sprint(s.nodes[0].Frozen.Unix())+` GROUP BY cluster`) {
		rows[r.Cluster] = r
	}
	for _, node := range s.nodes {
		got := rows[node.Name]
		var want simulate.Totals
		for whole := range s.cluster(node).Runs() {
			run := whole.At(node.Frozen.Unix())
			if run.State == "RUNNING" {
				run.Elapsed = got.Scraped - run.Start
			}
			if run.Submit <= node.Frozen.Unix() &&
				(run.State != "PENDING" || run.Eligible <= s.nodes[0].Frozen.Unix()) {
				want.Add(&run)
			}
		}
		require.InEpsilon(s.tb, want.RGUSeconds, got.RGUSeconds, 1e-9, "%s: want %+v, got %+v", node.Name, want, got)
		require.InEpsilon(s.tb, want.BilledRGUSeconds, got.BilledRGUSeconds, 1e-9, "%s: want %+v, got %+v", node.Name,
			want, got)
		want.RGUSeconds, want.BilledRGUSeconds = got.RGUSeconds, got.BilledRGUSeconds
		require.Equal(s.tb, row{Totals: want, Cluster: node.Name, Scraped: got.Scraped}, got)
	}
}
