package contract

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// testSite is a ledger, a site file, and a folder for what stands in for schedulers.
type testSite struct {
	*testbed.CLI
	pipeline *testbed.Pipeline
	t        *testing.T
	folder   string
}

func newSite(t *testing.T) testSite {
	natsURL, databaseURL := testbed.NATS(t), testbed.EmptyDatabase(t)
	pipeline := testbed.OpenPipeline(t, natsURL, clickhouse.Config{URL: databaseURL})
	s := testSite{testbed.NewRemoteCLI(t, natsURL, databaseURL), pipeline, t, t.TempDir()}
	s.Env = append(s.Env, "SLUICE_CONFIG="+s.put("site.yaml", ""))
	return s
}

func (s testSite) put(name, content string) string {
	path := filepath.Join(s.folder, name)
	require.NoError(s.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// describe writes and applies the site file.
func (s testSite) describe(clusters map[string]site.Cluster) {
	text, err := site.EncodeYAML(site.Site{Clusters: clusters})
	require.NoError(s.t, err)
	s.Must("apply", s.put("site.yaml", text))
}

// ask returns a query's result as CSV, without the header.
func (s testSite) ask(sql string) string {
	_, rows, _ := strings.Cut(s.Must("sql", "-o", "csv", sql), "\n")
	return strings.TrimSpace(rows)
}

// oar returns a prefix that answers OAR's commands from the files jobs.json,
// nodes.json, properties.json and events.json, whatever the query.
func (s testSite) oar(version string) []string {
	return []string{"sh", s.put("oar.sh", `cd "$(dirname "$0")"
case "$*" in
'oarstat -V') echo 'OAR version : `+version+`' ;;
'oarnodes -J') cat nodes.json ;;
*--properties*) cat properties.json ;;
*--events*) cat events.json ;;
*--gantt*) cat jobs.json ;;
*--sql*) case `+version+` in 3.*) echo '{}' ;; *) cat jobs.json ;; esac ;;
*) exit 1 ;;
esac`)}
}

// misbookRuns publishes some ended runs again, each with one wrong name. Every other one also states an exact model,
// which a scheduler's own record does not outrank. No worker has stored them yet.
func (s testSite) misbookRuns(cluster string) {
	var wrong []*schemas.Job
	filter := schemas.RunFilter{Cluster: cluster, To: schemas.LatestTime}
	require.NoError(s.t, s.pipeline.Ledger.EachStored(s.t.Context(), filter, func(stored schemas.Report) error {
		job, i := stored.Job, len(wrong)
		name := []*string{&job.User, &job.Account, &job.Partition, &job.Qos}[i/2%4]
		if job.End != 0 && i < 8 && *name != "" {
			*name, job.GpuModel = "wrong", []string{"", "T4"}[i%2]
			wrong = append(wrong, job)
		}
		return nil
	}))
	s.pipeline.Publish(cluster, wrong...)
}
