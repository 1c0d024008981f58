package contract

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

func sample(t *testing.T, path ...string) string {
	text, err := os.ReadFile(fixture.Testdata(t, path...))
	require.NoError(t, err)
	return string(text)
}

func TestGridEngineIsScrapedWhereItsFileIsAndEqualsQacct(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	lines := strings.SplitAfter(sample(t, "gridengine-8.1.9", "accounting"), "\n")
	file := s.put("accounting", strings.Join(lines[:9], "")+lines[9][:50])
	// Two more clusters name no file, so that this machine's own could be that of either.
	require.NoError(t, os.MkdirAll(filepath.Join(s.folder, "default", "common"), 0o700))
	s.put("default/common/accounting", strings.Join(lines, ""))
	s.Env = append(s.Env, "SGE_ROOT="+s.folder, "SGE_CELL=default")
	unplaced := site.Cluster{Settings: site.Settings{Scheduler: "gridengine"}}
	s.describe(map[string]site.Cluster{
		"a": unplaced, "b": unplaced,
		"scraped": {Settings: unplaced.Settings, Access: site.Access{AccountingFile: file}},
	})
	assert.Contains(t, s.Run("scrape", "--once").Stderr, "not scraped")
	require.Equal(t, "scraped,5", s.ask("SELECT cluster, count() FROM jobs GROUP BY cluster"))
	s.put("accounting.0", strings.Join(lines[:12], ""))
	s.put("accounting", strings.Join(lines[:4], "")+strings.Join(lines[12:], ""))
	s.Must("scrape", "--once")
	s.Must("import", "--cluster", "imported", fixture.Testdata(t, "gridengine-8.1.9", "accounting"))

	var qacct []string
	for _, line := range strings.Split(strings.TrimSpace(sample(t, "gridengine-8.1.9", "qacct-g.txt")), "\n")[2:] {
		cells := strings.Fields(line)
		qacct = append(qacct, cells[0]+","+cells[1]+","+cells[4])
	}
	for _, cluster := range []string{"scraped", "imported"} {
		assert.Equal(t, strings.Join(qacct, "\n"),
			s.ask("SELECT `group`, sum(elapsed), toDecimalString(sum(cpu_seconds), 3) FROM jobs "+
				"WHERE cluster = '"+cluster+"' GROUP BY 1 ORDER BY 1"), cluster)
	}
}

// oarSample returns a dump whose times are moved, so that its first job came ten minutes before now.
func oarSample(t *testing.T, name string, now time.Time) string {
	const firstSubmit = 1798894231
	return regexp.MustCompile(`\b17988\d{5}\b`).ReplaceAllStringFunc(sample(t, "oar-2.5.9", name),
		func(text string) string {
			at, err := strconv.ParseInt(text, 10, 64)
			require.NoError(t, err)
			return strconv.FormatInt(at-firstSubmit+now.Unix()-600, 10)
		})
}

// newOAR returns a site whose cluster has the sample's resources.
func newOAR(t *testing.T, version string) testSite {
	s := newSite(t)
	s.describe(map[string]site.Cluster{"scraped": {
		Settings: site.Settings{Scheduler: "oar"},
		Access: site.Access{
			Exec: s.oar(version), Start: schemas.Date(time.Now().Add(-time.Hour).Format(time.RFC3339)),
		},
	}})
	s.Must("rates", "add", "--cluster", "scraped", "--since", "2020-01-01T00:00:00Z",
		s.put("nodes.json", sample(t, "oar-2.5.9", "oarnodes.json")))
	return s
}

func TestOARResourcesAndChains(t *testing.T) {
	t.Parallel()
	s, now := newOAR(t, "2.5.9"), time.Now()
	s.put("jobs.json", oarSample(t, "running.json", now))
	s.Must("scrape", "--once")
	assert.Equal(t, "6,RUNNING,true\n7,PENDING,false",
		s.ask("SELECT job_id, state, toBool(elapsed > 500) FROM jobs ORDER BY 1"))

	ended := oarSample(t, "all-f-J.json", now)
	for _, broken := range []string{"", ended[:len(ended)/2]} {
		s.put("jobs.json", broken)
		require.Equal(t, 1, s.Run("scrape", "--once").Code)
	}
	assert.Equal(t, "2,0", s.ask("SELECT count(), countIf(has(notes, 'vanished')) FROM jobs"),
		"a failed query closes no job")

	// An ordinary login is not shown other users' requests.
	s.put("jobs.json", regexp.MustCompile(`("initial_request" : ).*"`).ReplaceAllString(ended, `$1""`))
	s.Must("scrape", "--once")
	s.Must("rates", "add", "--cluster", "imported", "--since", "2020-01-01T00:00:00Z",
		fixture.Testdata(t, "oar-2.5.9", "oarnodes.json"))
	s.Must("import", "--cluster", "imported", s.put("dump.json", ended))

	for _, cluster := range []string{"scraped", "imported"} {
		of := " FROM jobs WHERE cluster = '" + cluster + "'"
		assert.Equal(t, "10,0", s.ask("SELECT count(), countIf(end_time IS NULL)"+of), cluster)
		assert.Equal(t, "8,2", s.ask("SELECT cpus, gpus"+of+" AND job_id = 8"), cluster)
		assert.Equal(t, "2,1\n3,2\n4,3", s.ask("SELECT job_id, task_id"+of+" AND array_job_id IS NOT NULL ORDER BY 1"),
			cluster)
		var chains []struct {
			Runs      int     `json:"runs"`
			Completed int     `json:"completed"`
			Lost      float64 `json:"lost_gpu_hours"`
		}
		require.NoError(t,
			json.Unmarshal([]byte(s.Must("arrays", "--cluster", cluster, "--array", "6", "-o", "json")), &chains))
		require.Len(t, chains, 1, cluster)
		assert.Equal(t, []int{2, 1}, []int{chains[0].Runs, chains[0].Completed}, cluster)
		assert.InDelta(t, 25, chains[0].Lost*3600, 0.01, cluster)
	}

	nodes := sample(t, "oar-2.5.9", "oarnodes.json")
	s.put("nodes.json", strings.ReplaceAll(nodes, `"Alive"`, `"Absent"`))
	assert.NotContains(t, s.Run("scrape", "--once").Stderr, "published a snapshot")
	s.put("nodes.json", strings.ReplaceAll(nodes, `"V100"`, `"H100"`))
	assert.Contains(t, s.Run("scrape", "--once").Stderr, "published a snapshot")
}

func TestOAR3(t *testing.T) {
	t.Parallel()
	s, submit := newOAR(t, "3.0.0.dev15"), time.Now().Unix()-600
	times := strings.NewReplacer("SUBMIT", strconv.FormatInt(submit, 10), "START", strconv.FormatInt(submit+5, 10),
		"STOP", strconv.FormatInt(submit+30, 10))
	s.put("jobs.json", times.Replace(`{
  "1": {"id": 1, "array_id": 1, "array_index": 1, "initial_request": "-l /gpu=1 ./a", "state": "Error",
        "user": "bob", "project": "ada", "queue_name": "besteffort",
        "submission_time": SUBMIT, "start_time": START, "stop_time": STOP,
        "assigned_moldable_job": 1, "exit_code": null},
  "2": {"id": 2, "array_id": 1, "array_index": 1, "initial_request": "-l /gpu=1 ./a", "state": "Waiting",
        "user": "bob", "project": "ada", "queue_name": "besteffort",
        "submission_time": STOP, "start_time": 0, "stop_time": 0, "assigned_moldable_job": 0, "resubmit_job_id": 1}
}`))
	s.put("properties.json",
		`{"1": [{"id": 5, "network_address": "node1", "core": 5}, {"id": 6, "network_address": "node1", "core": 6}]}`)
	s.put(
		"events.json", `{"1": [{"date": "2025-01-01 12:00:00", "type": "BESTEFFORT_KILL",
		"description": "kill the besteffort job 1"}]}`)
	s.Must("scrape", "--once")
	assert.Equal(t, "PREEMPTED,25,node1,2,0.5",
		s.ask("SELECT state, elapsed, nodes, cpus, gpus FROM jobs WHERE job_id = 1"))
	assert.Equal(t, "PENDING,1", s.ask("SELECT state, resubmit_of FROM jobs WHERE job_id = 2"))
}
