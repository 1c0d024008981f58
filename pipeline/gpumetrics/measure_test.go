package gpumetrics_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
)

const (
	hour = 3600
	gpu0 = `cluster="beluga",instance="n1",gpu="0"`
	gpu1 = `cluster="beluga",instance="n1",gpu="1"`
)

var knownRuns = header +
	sacctRow("1", 1, "COMPLETED", 0, 0, hour, 2) +
	sacctRow("2", 2, "REQUEUED", 0, 0, hour, 1) + sacctRow("2", 2, "COMPLETED", hour, hour, 2*hour, 1) +
	sacctRow("3", 3, "COMPLETED", 0, 0, hour, 1) + sacctRow("3", 3, "COMPLETED", 30*hour, 30*hour, 31*hour, 1) +
	// The record after a resize keeps the start of the one before.
	sacctRow("4", 4, "RESIZING", 0, 0, hour, 2) + sacctRow("4", 4, "COMPLETED", hour, 0, 2*hour, 1) +
	sacctRow("5_7", 50, "COMPLETED", 0, 0, hour, 1) +
	sacctRow("6", 6, "COMPLETED", 0, 0, 60*hour, 1) +
	sacctRow("7", 7, "COMPLETED", 0, 0, hour, 1) + sacctRow("8", 8, "COMPLETED", 0, 0, hour, 1) +
	sacctRow("9", 9, "COMPLETED", 0, 0, hour, 2) + sacctRow("10", 10, "COMPLETED", 0, 0, hour, 1) +
	sacctRow("11", 11, "COMPLETED", 0, 0, hour, 1) +
	strings.Replace(sacctRow("12", 12, "COMPLETED", 0, 0, hour, 1), "|3600|", "|1800|", 1) +
	strings.Replace(sacctRow("13", 13, "COMPLETED", 0, 0, hour, 1), "node=1", "node=2", 1)

func knownSeries(s samples) {
	// 1 has every metric, with blanks. Its memory and CPU time are past DCGM's blanks.
	s.series("utilization_gpu", 1, gpu0, 0, hour, constant(80))
	s.series("utilization_gpu", 1, gpu1, 0, hour, constant(40))
	s.series("sm_occupancy_gpu", 1, gpu0, 0, hour, func(t int) float64 {
		return []float64{30, 1 << 47, 30, 0x7FFFFFF0, 30, math.NaN()}[t/30%6]
	})
	s.series("sm_occupancy_gpu", 1, gpu1, 0, hour, constant(30))
	for _, gpu := range []string{gpu0, gpu1} {
		s.series("utilization_gpu_memory", 1, gpu, 0, hour, func(t int) float64 { return float64(10 + t/30%2*10) })
		s.series("power_gpu", 1, gpu, 0, hour, constant(250_000))
	}
	s.series("core_usage", 1, `cluster="beluga",core="0"`, 0, hour,
		func(t int) float64 { return 1<<48 + float64(t)*1e9 })
	s.series("core_usage_total", 1, `cluster="beluga",core="1"`, 0, hour,
		func(t int) float64 { return float64(t) * 0.5e9 })
	s.series("memory_usage", 1, `cluster="beluga",instance="n1"`, 0, hour, constant(8<<30))
	s.series("utilization_gpu", 1, `cluster="narval",gpu="0"`, 0, hour, constant(1))

	s.series("utilization_gpu", 2, gpu0, 0, 2*hour, func(t int) float64 { return float64(10 + t/hour*80) })
	s.series("utilization_gpu", 3, gpu0, 0, hour, constant(20))
	s.series("utilization_gpu", 3, gpu0, 30*hour, 31*hour, constant(70))
	s.series("utilization_gpu", 4, gpu0, 0, 2*hour, func(t int) float64 { return float64(100 - t/hour*75) })
	s.series("utilization_gpu", 4, gpu1, 0, hour, constant(0))
	s.series("utilization_gpu", 5, gpu0, 0, hour, constant(99)) // another task of the array
	s.series("utilization_gpu", 50, gpu0, 0, hour, constant(55))
	s.series("utilization_gpu", 6, gpu0, 0, 60*hour, func(t int) float64 { return float64(t / (30 * hour) * 90) })
	// 7 has no samples; 8 has them for a sixth of its time, and 9 for one GPU of two.
	s.series("utilization_gpu", 8, gpu0, 0, hour/6, constant(0))
	s.series("utilization_gpu", 9, gpu0, 0, hour, constant(0))
	// 10 is idle. 11 draws power while its counters are blocked.
	for job, milliwatts := range map[int]float64{10: 50_000, 11: 300_000} {
		for _, name := range []string{"utilization_gpu", "sm_occupancy_gpu", "utilization_gpu_memory"} {
			s.series(name, job, gpu0, 0, hour, constant(0))
		}
		s.series("power_gpu", job, gpu0, 0, hour, constant(milliwatts))
	}
	s.series("utilization_gpu", 12, gpu0, 0, hour, constant(50)) // suspended for half of this
	s.series("memory_usage", 13, `cluster="beluga",instance="n1"`, 0, hour, constant(1000))
	s.series("memory_usage", 13, `cluster="beluga",instance="n2"`, 0, hour, constant(2000))
	s.series("utilization_gpu", 14, gpu0, 0, 2*hour, func(t int) float64 { return float64(t / hour * 100) })
}

// figures lists each measured run: id, hour of submission, then the statistics that it has.
func figures(cli *testbed.CLI) string {
	var columns []string
	const statistics = "gpu_utilization sm_occupancy gpu_memory gpu_power cpu_utilization memory_bytes"
	for _, name := range strings.Fields(statistics) {
		columns = append(columns,
			fmt.Sprintf("ifNull(concat(' %s ', round(%[1]s, 6), '/', round(peak_%[1]s, 6)), '')", name))
	}
	return strings.TrimPrefix(cli.Must("sql", "-o", "csv", fmt.Sprintf(
		"SELECT concat(key_id, '@', (toInt64(submit_time) - %d) / 3600, %s) AS run "+
			"FROM measurements FINAL ORDER BY key_id, submit_time",
		t0, strings.Join(columns, ", "))), "run\n")
}

const knownFigures = `1@0 gpu_utilization 0.6/0.8 sm_occupancy 0.3/0.3 gpu_memory 0.15/0.2 gpu_power 250/250 ` +
	`cpu_utilization 0.75/1 memory_bytes 8589934592/8589934592
2@0 gpu_utilization 0.1/0.1
2@1 gpu_utilization 0.9/0.9
3@0 gpu_utilization 0.2/0.2
3@30 gpu_utilization 0.7/0.7
4@0 gpu_utilization 0.5/1
4@1 gpu_utilization 0.25/0.25
5@0 gpu_utilization 0.55/0.55
6@0 gpu_utilization 0.45/0.9
10@0 gpu_utilization 0/0 sm_occupancy 0/0 gpu_memory 0/0 gpu_power 50/50
11@0 gpu_power 300/300
13@0 memory_bytes 3000/3000
`

func TestKnownSeries(t *testing.T) {
	t.Parallel()
	address := startPrometheus(t, knownSeries)
	cli := newCLI(t)
	cli.Must("import", "--cluster", "beluga", writeFile(t, "jobs.txt", knownRuns))
	once := func(prometheus string, more ...string) string {
		return cli.Must(append([]string{"measure", "--once", "--config", siteFile(t, prometheus)}, more...)...)
	}
	assert.Equal(t, "beluga: 0 runs measured, 15 with too few samples\n",
		once("url: "+address+", labels: {cluster: typo}"))

	mended := "url: " + address + ", labels: {cluster: beluga}"
	assert.Equal(t, "beluga: 12 runs measured, 3 with too few samples\n", once(mended), "new settings start over")
	assert.Equal(t, knownFigures, figures(cli))
	cli.Must("apply", writeFile(t, "gpus.yaml",
		"{rgu: {models: [{model: Unit, rgu: 1}]}, clusters: {beluga: {gpus: [{model: Unit}]}}}"))
	var hours struct {
		Used       float64 `json:"used_rgu_hours"`
		Wasted     float64 `json:"wasted_rgu_hours"`
		Unmeasured float64 `json:"unmeasured_rgu_hours"`
	}
	require.NoError(t, json.Unmarshal([]byte(cli.Must("usage", "--with", "waste", "-o", "jsonl")), &hours))
	assert.InDeltaSlice(t, []float64{31.9, 39.1, 6.5}, []float64{hours.Used, hours.Wasted, hours.Unmeasured}, 1e-6)
	assert.Equal(t, "beluga: 0 runs measured, 0 with too few samples\n", once(mended))
	assert.Equal(t, "beluga: 12 runs measured, 3 with too few samples\n", once(mended, "--again"))

	cli.Must("sql", "TRUNCATE TABLE measurements")
	cli.Must("replay")
	assert.Equal(t, knownFigures, figures(cli), "the stream has them")

	t.Log("a run is measured while it is open, and an old report of it takes nothing away once it has ended")
	utilization := func(row string) string {
		cli.Must("import", "--cluster", "beluga", writeFile(t, "one.txt", header+row))
		once(mended)
		return strings.Fields(cli.Must("jobs", "--job", "14", "--fields", "gpu_utilization,gpu_source", "-o", "csv"))[1]
	}
	running := func(seconds int) string {
		row := sacctRow("14", 14, "RUNNING", 0, 0, seconds, 1)
		return strings.Replace(row, fmt.Sprint("|", t0+seconds, "|"), "|Unknown|", 1)
	}
	assert.Equal(t, "0,prometheus", utilization(running(hour)))
	assert.Equal(t, ",", utilization(running(5*hour)), "the first hour does not stand for five")
	assert.Equal(t, "0.5,prometheus", utilization(sacctRow("14", 14, "COMPLETED", 0, 0, 2*hour, 1)))
	assert.Equal(t, "0.5,prometheus", utilization(running(hour+60)))

	once(mended + ", metrics: {gpu_power: {name: slurm_job_utilization_gpu, unit: watts}}")
	assert.Contains(t, figures(cli), "2@1 gpu_utilization 0.9/0.9 gpu_power 90/90\n")
}

func TestOutageHoldsBackNothingAndLosesNothing(t *testing.T) {
	t.Parallel()
	address, err := url.Parse(startPrometheus(t, knownSeries))
	require.NoError(t, err)
	var up atomic.Bool
	var refused atomic.Int64
	gateway := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		if password != "s3cret" || r.Header.Get("X-Scope-OrgID") != "t3nant" || !up.Load() {
			refused.Add(1)
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		httputil.NewSingleHostReverseProxy(address).ServeHTTP(w, r)
	}))
	defer gateway.Close()
	site := siteFile(t, fmt.Sprintf("url: %s, labels: {cluster: beluga}, delay: 50ms, "+
		"username: sluice, password_file: %s, headers_file: %s, ca_file: %s",
		gateway.URL, writeFile(t, "password", "s3cret\n"), writeFile(t, "headers", `{"X-Scope-OrgID": "t3nant"}`),
		writeFile(t, "ca.pem",
			string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: gateway.Certificate().Raw})))))

	cli := newCLI(t)
	cli.Must("apply", site)
	service := testbed.StartService(t, cli.Command("measure", "--config", site))
	assert.Contains(t, cli.Must("import", "--cluster", "beluga", writeFile(t, "jobs.txt", knownRuns)),
		"The ledger has 16 runs")
	require.Eventually(t, func() bool { return refused.Load() > 1 }, time.Minute, 10*time.Millisecond)
	assert.Equal(t, 1, cli.Run("measure", "--once", "--config", site).Code)

	up.Store(true)
	require.Eventually(t, func() bool {
		cli.Must("replay")
		return figures(cli) == knownFigures
	}, time.Minute, 100*time.Millisecond)
	service.Await("503")
	assert.NotRegexp(t, "s3cret|t3nant", service.Stop())
	assert.NotContains(t, cli.Must("sql", "SELECT * FROM lookups"), gateway.Listener.Addr().String())
}

func TestRunThatJustEndedIsWaitedFor(t *testing.T) {
	t.Parallel()
	asked := make(chan time.Time, 1)
	empty := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked <- time.Now()
		fmt.Fprint(w, `{"status":"success","warnings":["a store is down"],"data":{"resultType":"matrix","result":[]}}`)
	}))
	defer empty.Close()
	cli := newCLI(t)
	end := int(time.Now().Unix()) + 2 - t0
	cli.Must("import", "--cluster", "beluga",
		writeFile(t, "jobs.txt", header+sacctRow("1", 1, "COMPLETED", end-60, end-60, end, 1)))
	result := cli.Run("measure", "--once", "--config", siteFile(t, "delay: 1s, url: "+empty.URL))
	require.Contains(t, result.Stderr, "the answer may be partial: a store is down")
	assert.GreaterOrEqual(t, (<-asked).Unix(), int64(t0+end+1))
}

func TestFaultySettings(t *testing.T) {
	cli := newCLI(t)
	for want, site := range map[string]string{
		"nothing to measure":     siteFile(t, ""),
		"credentials go in":      siteFile(t, "url: 'http://ada:s3cret@127.0.0.1:1'"),
		"unit must be milliwatt": siteFile(t, "url: 'http://127.0.0.1:1', metrics: {gpu_power: {name: watts}}"),
		"not the name of a labe": siteFile(t, "url: 'http://127.0.0.1:1', labels: {'a\"}': b}"),
		"their job ids would mi": writeFile(t, "two.yaml",
			"clusters: {a: {prometheus: {url: 'http://127.0.0.1:1'}}, b: {prometheus: {url: 'http://127.0.0.1:1/'}}}"),
	} {
		result := cli.Run("measure", "--once", "--config", site)
		assert.NotZero(t, result.Code)
		assert.Contains(t, result.Stderr, want)
		assert.NotContains(t, result.Stderr, "s3cret")
	}
}

// BenchmarkTenThousandRuns measures runs of 10 to 50 minutes, on 2 GPUs and 2 cores: 6.6 million samples.
func BenchmarkTenThousandRuns(b *testing.B) {
	const runs = 10_000
	var jobs strings.Builder
	address := startPrometheus(b, func(s samples) {
		for job := 1; job <= runs; job++ {
			from := job * 8
			to := from + 600 + job%5*600
			jobs.WriteString(sacctRow(strconv.Itoa(job), job, "COMPLETED", from, from, to, 2))
			for _, unit := range []string{`n="0"`, `n="1"`} {
				for _, name := range []string{
					"utilization_gpu", "sm_occupancy_gpu", "utilization_gpu_memory", "power_gpu",
				} {
					s.series(name, job, unit, from, to, func(t int) float64 { return float64(t % 97) })
				}
				s.series("core_usage", job, unit, from, to, func(t int) float64 { return float64(t) * 7e8 })
			}
			s.series("memory_usage", job, `n="0"`, from, to, constant(8<<30))
		}
	})
	cli := testbed.NewCLI(b)
	cli.Must("import", "--cluster", "beluga", writeFile(b, "jobs.txt", header+jobs.String()))
	site := siteFile(b, "url: "+address)
	var cpu time.Duration
	for b.Loop() {
		command := cli.Command("measure", "--once", "--again", "--config", site)
		output, err := command.Output()
		require.NoError(b, err)
		require.Contains(b, string(output), "10,000 runs measured")
		cpu += command.ProcessState.UserTime() + command.ProcessState.SystemTime()
	}
	b.ReportMetric(cpu.Seconds()/float64(b.N), "client-cpu-s/op")
}
