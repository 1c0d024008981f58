package faults

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/embedded"
	"github.com/sluice-hpc/sluice/ops/simulate"
	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
)

var jobsEach = flag.Int("jobs", 200, "jobs in each of the hundred clusters")

func TestHundredClusters(t *testing.T) {
	t.Parallel()
	fixture.Require(t, runtime.GOOS == "linux", "Linux, to read a process's peak memory")
	var nodes []simulate.LoginNode
	for i := range 100 {
		nodes = append(nodes, liveNode(fmt.Sprint("c", i), 20*time.Hour, *jobsEach))
	}
	s, cli := newSite(t, 0, nodes...), newCLI(t)
	s.freeze()
	command := cli.Command("scrape", "--once", "--config", s.path("site.yaml"))
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
	peak := command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10
	t.Logf("peak memory, with a worker: %d MiB", peak)
	require.Less(t, peak<<20, int64(500e6))

	var want int64
	for _, node := range s.nodes {
		for run := range s.cluster(node).Runs() {
			if run.End != 0 && run.End <= node.Frozen.Unix() {
				want += run.Elapsed * int64(run.GPUs)
			}
		}
	}
	require.Equal(t, []struct{ Sum int64 }{{want}},
		query[struct{ Sum int64 }](t, cli, "SELECT sum(gpus * elapsed) AS Sum FROM jobs WHERE end_time IS NOT NULL"))
}

// startRun starts `sluice run` on one cluster, and returns once its backfill is done.
func startRun(b *testing.B, interval time.Duration) (*testbed.CLI, *service) {
	s, cli := newSite(b, interval, liveNode("busy", 5*time.Hour, 20000)), testbed.NewCLI(b)
	cli.Must("scrape", "--once", "--config", s.path("site.yaml"))
	run := startService(b, "run", func() *exec.Cmd {
		return cli.Command("run", "--config", s.path("site.yaml"), "--http-addr", "127.0.0.1:0")
	})
	time.Sleep(3 * time.Second)
	return cli, run
}

// BenchmarkFreshness measures from just before a scrape's query until SQL shows
// its mark, which is stored with or after its jobs.
func BenchmarkFreshness(b *testing.B) {
	cli, _ := startRun(b, 2*time.Second)
	engine, err := embedded.ClickHouse(b.Context(), cli.DataDir, nil)
	require.NoError(b, err)
	defer engine.Close()
	ledger, err := clickhouse.Open(clickhouse.Config{URL: engine.URL})
	require.NoError(b, err)
	defer ledger.Close()
	latest := func() (at int64) {
		require.NoError(b,
			ledger.Conn().QueryRow(b.Context(), "SELECT toInt64(max(at_ms)) FROM scrape_marks FINAL").Scan(&at))
		return at
	}
	var worst, total int64
	for b.Loop() {
		for before := latest(); latest() == before; {
			time.Sleep(20 * time.Millisecond)
		}
		delay := time.Now().UnixMilli() - latest()
		worst, total = max(worst, delay), total+delay
	}
	b.ReportMetric(float64(total)/float64(b.N), "mean-ms")
	b.ReportMetric(float64(worst), "worst-ms")
}

// cpuSeconds reads a process's own processor time.
func cpuSeconds(b *testing.B, pid int) (seconds float64) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	require.NoError(b, err)
	for _, field := range strings.Fields(string(stat))[13:15] {
		ticks, err := strconv.ParseFloat(field, 64)
		require.NoError(b, err)
		seconds += ticks / 100
	}
	return seconds
}

// BenchmarkIdle measures what the service and NATS use of a core, scraping once a minute.
func BenchmarkIdle(b *testing.B) {
	cli, run := startRun(b, time.Minute)
	broker, err := embedded.NATS(b.Context(), cli.DataDir)
	require.NoError(b, err)
	defer broker.Close()
	pid, err := broker.PID()
	require.NoError(b, err)
	used := func() float64 { return cpuSeconds(b, run.pid()) + cpuSeconds(b, pid) }
	before := used()
	for b.Loop() {
		time.Sleep(time.Minute)
	}
	b.ReportMetric(100*(used()-before)/b.Elapsed().Seconds(), "%core")
}
