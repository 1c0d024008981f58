package gpumetrics_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// newCLI returns commands on empty streams and an empty database, in the engine that the package's tests share.
func newCLI(t *testing.T) *testbed.CLI {
	return testbed.NewRemoteCLI(t, testbed.NATSFromConfig(t, "jetstream {}").ClientURL(), testbed.ClickHouse(t))
}

// t0 is where the tests' times start: 2025-03-01 00:00 UTC.
const t0 = 1740787200

// samples writes series in OpenMetrics.
type samples struct{ w io.Writer }

// series has a sample every 30 s of [from, to), which are seconds after t0.
func (s samples) series(name string, job int, labels string, from, to int, value func(t int) float64) {
	for t := from; t < to; t += 30 {
		fmt.Fprintf(s.w, "slurm_job_%s{slurmjobid=\"%d\",%s} %v %d\n", name, job, labels, value(t), t0+t)
	}
}

func constant(value float64) func(int) float64 { return func(int) float64 { return value } }

// startPrometheus backfills a real server, and returns its URL.
func startPrometheus(tb testing.TB, fill func(samples)) string {
	tb.Helper()
	for _, program := range []string{"prometheus", "promtool"} {
		_, err := exec.LookPath(program)
		fixture.Require(tb, err == nil, program)
	}
	dir := tb.TempDir()
	text, data := filepath.Join(dir, "samples.txt"), filepath.Join(dir, "data")
	file, err := os.Create(text)
	require.NoError(tb, err)
	buffer := bufio.NewWriter(file)
	fill(samples{buffer})
	fmt.Fprintln(buffer, "# EOF")
	require.NoError(tb, buffer.Flush())
	require.NoError(tb, file.Close())
	output, err := exec.Command("promtool", "tsdb", "create-blocks-from", "openmetrics",
		"--max-block-duration=168h", text, data).CombinedOutput()
	require.NoError(tb, err, "%s", output)
	require.NoError(tb, os.Remove(text))

	address := testbed.FreeAddress(tb)
	server := exec.CommandContext(tb.Context(), "prometheus", "--config.file="+os.DevNull, "--storage.tsdb.path="+data,
		"--storage.tsdb.retention.time=100y", "--web.listen-address="+address)
	require.NoError(tb, server.Start())
	tb.Cleanup(func() { _ = server.Wait() })
	require.Eventually(tb, func() bool {
		response, err := http.Get("http://" + address + "/-/ready")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}, time.Minute, 20*time.Millisecond)
	return "http://" + address
}

const header = "JobID|JobIDRaw|User|Account|Partition|State|Submit|Start|End|ElapsedRaw|NodeList|AllocTRES\n"

// sacctRow is a run on one node that lasted for [from, to).
func sacctRow(id string, raw int, state string, submit, from, to, gpus int) string {
	return fmt.Sprintf("%s|%d|ada|lab|gpu|%s|%d|%d|%d|%d|n1|cpu=2,gres/gpu=%d,node=1\n",
		id, raw, state, t0+submit, t0+from, t0+to, to-from, gpus)
}

func writeFile(tb testing.TB, name, text string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), name)
	require.NoError(tb, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func siteFile(tb testing.TB, prometheus string) string {
	return writeFile(tb, "site.yaml", "clusters:\n  beluga:\n    prometheus: {"+prometheus+"}\n")
}
