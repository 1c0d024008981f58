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
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/simulate"
	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// exampleSite is the site that the docs' examples speak of: the demo's clusters, a local Slurm cluster named beluga,
// and the files that the examples name.
type exampleSite struct {
	*workplace
	// files are the contents of the working folder, by relative path.
	files map[string]string
	// loginNode is the variable by which the fake scheduler answers.
	loginNode string
	// done has the statements that have run.
	done map[string]bool
	// small returns a ledger with two imports of a cluster named test, for the examples that delete runs.
	small func() *workplace
}

// exampleBackup is the backup that examples restore.
const exampleBackup = "backups/sluice-2026-10-01.zip"

// exampleTools are the programs of this machine that examples may run.
var exampleTools = []string{"cat", "curl", "date", "env", "grep", "gzip", "head", "sed", "shuf"}

func newExampleSite(t *testing.T) *exampleSite {
	now := time.Now().Truncate(time.Second)
	node := simulate.LoginNode{Timezone: "America/Montreal", Frozen: now, Config: simulate.Config{
		Name: "beluga", From: time.Date(2024, time.May, 24, 0, 0, 0, 0, time.UTC), To: now,
	}}
	node.Jobs = 2 * int(now.Sub(node.From).Hours()/24)
	beluga, err := node.Sacct(now)
	require.NoError(t, err)
	described, err := json.Marshal(node)
	require.NoError(t, err)
	s := &exampleSite{
		workplace: newWorkplace(t), done: map[string]bool{},
		files:     map[string]string{".curlrc": "fail\nnoproxy = *\n"},
		loginNode: loginNodeVariable + "=" + string(described),
	}
	s.small = sync.OnceValue(func() *workplace {
		w := newWorkplace(t)
		w.useLedger(w.DataDir)
		for _, id := range []string{"1", "2"} {
			w.Must("import", "--cluster", "test", w.file("jobs.txt", header+record(id, "a")))
		}
		return w
	})
	prometheus := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"status": "success", "data": {"resultType": "matrix", "result": []}}`)
	}))
	t.Cleanup(prometheus.Close)
	s.addSlurmFiles(t, beluga.Cluster, prometheus.URL)
	s.addSARCFiles(t, now, prometheus.URL)
	s.loadLedger(t, beluga.Cluster)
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
	}, Currency: "CAD", Prices: []site.Price{{Per: site.PerCPUHour, Amount: "0.25"}},
		Notices: site.Notices{Rules: []site.NoticeRule{{Rule: site.RuleIdleGPUs}, {Rule: site.RuleFailingScrape}}},
	})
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

// loadLedger adds beluga to a copy of the guides' demo, and keeps a backup as exampleBackup.
func (s *exampleSite) loadLedger(t *testing.T, beluga *simulate.Cluster) {
	const arrayTask = "47622800_3|ada|cpu|COMPLETED|1716600000|1716600000|1716603600|3600|billing=1,cpu=1|sweep\n"
	s.Env = append(s.Env, s.loginNode)
	for path, content := range s.files {
		s.write(path, content)
	}
	require.NoError(t, os.MkdirAll(filepath.Join(s.dir, filepath.Dir(exampleBackup)), 0o700))
	require.NoError(t, os.Symlink(fixture.Testdata(t), filepath.Join(s.dir, "testdata")))
	s.write("array.txt", header+arrayTask)
	s.useLedger(copyFolder(t, guideLedger(t), s.DataDir))
	for _, statement := range []string{
		"sluice apply site.yaml",
		"sluice rates add --cluster beluga --since 2024-04-01T04:00:00Z testdata/sarc/beluga-partition.conf",
		"sluice rates add --cluster beluga --since " + beluga.From.Format(time.RFC3339) + " slurm.conf assoc.txt",
		"sluice import --cluster beluga jobs.txt array.txt testdata/sarc/beluga-job.json",
		"sluice backup " + exampleBackup,
	} {
		s.runToEnd(statement)
	}
}
