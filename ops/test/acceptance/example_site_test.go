package acceptance

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/embedded"
	"github.com/sluice-hpc/sluice/ops/simulate"
	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// exampleSite is the site that the docs' examples speak of: the demo's clusters, a local Slurm cluster named beluga,
// and the files that the examples name.
type exampleSite struct {
	// files are the contents of the working folder, by relative path.
	files map[string]string
	// env puts only the test's own programs on the path, so that no example can reach a real scheduler or host.
	env []string
}

// exampleBackup is the backup that examples restore. Every example's ledger is restored from it too.
const exampleBackup = "backups/sluice-2026-10-01.zip"

// exampleTools are the programs of this machine that examples may run.
var exampleTools = []string{"cat", "curl", "date", "env", "gzip", "head", "sed", "shuf"}

func newExampleSite(t *testing.T) *exampleSite {
	now := time.Now().Truncate(time.Second)
	node := simulate.LoginNode{Timezone: "America/Montreal", Frozen: now, Config: simulate.Config{
		Name: "beluga", From: time.Date(2024, time.May, 24, 0, 0, 0, 0, time.UTC), To: now,
	}}
	node.Jobs = 5 * int(now.Sub(node.From).Hours()/24)
	beluga, err := node.Sacct(now)
	require.NoError(t, err)
	described, err := json.Marshal(node)
	require.NoError(t, err)
	s := &exampleSite{
		files: map[string]string{".curlrc": "fail\nnoproxy = *\n"},
		env: []string{
			"PATH=" + examplePrograms(t), loginNodeVariable + "=" + string(described), "SLUICE_HTTP_ADDR=127.0.0.1:0",
		},
	}
	prometheus := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"status": "success", "data": {"resultType": "matrix", "result": []}}`)
	}))
	t.Cleanup(prometheus.Close)
	s.addSlurmFiles(t, beluga.Cluster, prometheus.URL)
	s.addSARCFiles(t, now, prometheus.URL)
	s.addBackup(t, beluga.Cluster)
	return s
}

// examplePrograms returns a folder of links to sluice, the fake scheduler and exampleTools.
func examplePrograms(t *testing.T) string {
	self, err := os.Executable()
	require.NoError(t, err)
	targets := map[string]string{"sluice": testbed.Binary(t)}
	for _, name := range schedulerCommands {
		targets[name] = self
	}
	for _, name := range exampleTools {
		targets[name], err = exec.LookPath(name)
		fixture.Require(t, err == nil, name)
	}
	dir := t.TempDir()
	for name, target := range targets {
		require.NoError(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	return dir
}

func (s *exampleSite) addSlurmFiles(t *testing.T, c *simulate.Cluster, prometheusURL string) {
	var jobs strings.Builder
	_, err := c.WriteText(&jobs, c.Runs(), simulate.TextOptions{})
	require.NoError(t, err)
	siteFile, err := site.EncodeYAML(site.Site{Clusters: map[string]site.Cluster{
		c.Name: {Settings: c.Settings(), Access: site.Access{Prometheus: site.Prometheus{URL: prometheusURL}}},
	}, Currency: "CAD", Prices: []site.Price{{Per: site.PerCPUHour, Amount: "0.25"}}})
	require.NoError(t, err)
	s.files["site.yaml"] = siteFile
	s.files["events.txt"], s.files["reservations.txt"] = c.Outages()
	s.files["jobs.txt"] = docsNames.Replace(jobs.String())
	s.files["assoc.txt"] = docsNames.Replace(c.Associations())
	s.files["slurm.conf"] = c.SlurmConf(c.Eras[0])
	s.files["etc/slurm/slurm.conf"] = s.files["slurm.conf"]
	s.files["weights.csv"] = "gpu_type,billing\nv100,2200\n"
	s.files["people.csv"] = docsNames.Replace(simulate.People(c))
	s.files["awards.csv"] = docsNames.Replace(simulate.Awards(c))
}

// addSARCFiles adds SARC's configuration, its cache and its rows for a cluster named mila.
func (s *exampleSite) addSARCFiles(t *testing.T, now time.Time, prometheusURL string) {
	to := now.UTC().Truncate(24 * time.Hour)
	c, err := simulate.New(simulate.Config{Name: "mila", From: to.AddDate(0, 0, -1), To: to, Jobs: 100})
	require.NoError(t, err)
	config := "sarc:\n  clusters:\n    mila:\n      timezone: UTC\n      prometheus_url: " + prometheusURL +
		"\n      gpus_per_nodes:\n        __DEFAULTS__:\n"
	for _, gpu := range c.Settings().GPUs {
		if !strings.Contains(gpu.Model, " : ") { // MIG instances follow from their parent.
			config += "          " + gpu.Type + ": " + gpu.Model + "\n"
		}
	}
	s.files["config/sarc-prod.yaml"] = config
	cache := func(kind string, at time.Time, member, content string) {
		var file bytes.Buffer
		archive := zip.NewWriter(&file)
		w, err := archive.Create(member)
		require.NoError(t, err)
		fmt.Fprint(w, content)
		require.NoError(t, archive.Close())
		s.files[filepath.Join("srv/sarc/cache", kind, at.Format("2006/01/02/15:04:05.000"))] = file.String()
	}
	var jobs strings.Builder
	_, err = c.WriteJSON(&jobs, c.Runs())
	require.NoError(t, err)
	const layout = "2006-01-02T15:04"
	cache("slurm_conf", c.From, c.Name, c.SlurmConf(c.Eras[0]))
	cache("jobs", c.To, c.Name+"_"+c.From.Format(layout)+"_"+c.To.Format(layout), jobs.String())
	s.files["mila-jobs.csv"] = "job_id,cluster_user,account,job_state,partition,submit_time,start_time,end_time," +
		"elapsed_time,allocated_cpu,allocated_billing\n" +
		fmt.Sprintf("7,u1,a,COMPLETED,cpu,%[1]s,%[1]s,%[2]s,60,1,1\n",
			c.From.Format(time.RFC3339), c.From.Add(time.Minute).Format(time.RFC3339))
}

// addBackup loads the ledger that examples start from, and keeps it as exampleBackup.
func (s *exampleSite) addBackup(t *testing.T, beluga *simulate.Cluster) {
	const arrayTask = "47622800_3|ada|cpu|COMPLETED|1716600000|1716600000|1716603600|3600|billing=1,cpu=1|sweep\n"
	t.Run("loading the ledger", func(t *testing.T) {
		w := s.newWorkplace(t)
		w.write("array.txt", header+arrayTask)
		w.write("test.txt", header+"1|u1|p|COMPLETED|1717200000|1717200000|1717203600|3600|cpu=1|a\n")
		w.Must("demo", "--jobs", "4000")
		w.Env = append(w.Env, "SLUICE_DATA_DIR="+filepath.Join(w.DataDir, "demo"))
		nats, err := embedded.NATS(t.Context(), filepath.Join(w.DataDir, "demo"))
		require.NoError(t, err)
		defer nats.Close()
		engine, err := embedded.ClickHouse(t.Context(), filepath.Join(w.DataDir, "demo"), nil)
		require.NoError(t, err)
		defer engine.Close()
		since := beluga.From.Format(time.RFC3339)
		for _, statement := range []string{
			"sluice apply site.yaml",
			"sluice rates add --cluster beluga --since 2024-04-01T04:00:00Z testdata/sarc/beluga-partition.conf",
			"sluice rates add --cluster beluga --since " + since + " slurm.conf assoc.txt",
			"sluice import --cluster beluga jobs.txt array.txt testdata/sarc/beluga-job.json",
			"sluice import --cluster test test.txt",
			"sluice backup " + exampleBackup,
		} {
			w.runToEnd(statement)
		}
		s.files[exampleBackup] = read(t, filepath.Join(w.dir, exampleBackup))
	})
	require.Contains(t, s.files, exampleBackup)
}

// workplace is a user in a folder of the site's files.
type workplace struct {
	user
	dir string
}

// newWorkplace returns a workplace with an empty ledger.
func (s *exampleSite) newWorkplace(t *testing.T) *workplace {
	w := &workplace{user: newUser(t), dir: t.TempDir()}
	w.Env = append(append(w.Env, s.env...), "CURL_HOME="+w.dir)
	for path, content := range s.files {
		w.write(path, content)
	}
	require.NoError(t, os.MkdirAll(filepath.Join(w.dir, filepath.Dir(exampleBackup)), 0o700))
	require.NoError(t, os.Symlink(fixture.Testdata(t), filepath.Join(w.dir, "testdata")))
	return w
}

// restoredWorkplace returns a workplace with the site's ledger.
func (s *exampleSite) restoredWorkplace(t *testing.T) *workplace {
	w := s.newWorkplace(t)
	w.runToEnd("sluice restore " + exampleBackup)
	return w
}

func (w *workplace) write(path, content string) {
	path = filepath.Join(w.dir, path)
	require.NoError(w.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(w.t, os.WriteFile(path, []byte(content), 0o600))
}

// renameLocalCluster changes the name under which the fake scheduler answers.
func (w *workplace) renameLocalCluster(from, to string) {
	for _, variable := range slices.Clone(w.Env) {
		if strings.HasPrefix(variable, loginNodeVariable+"=") {
			w.Env = append(w.Env, strings.ReplaceAll(variable, from, to))
		}
	}
}
