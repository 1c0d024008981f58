package contract

import (
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/simulate"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// A scheduler stands in for a simulated cluster, and returns its entry in the
// site file and the totals of the runs that it holds.
type scheduler func(testSite, *simulate.Cluster) (site.Cluster, simulate.Totals)

func (s testSite) export(name string, write func(io.Writer) (simulate.Totals, error)) (string, simulate.Totals) {
	var text strings.Builder
	totals, err := write(&text)
	require.NoError(s.t, err)
	return s.put(name, text.String()), totals
}

var schedulers = map[string]scheduler{
	"slurm": func(s testSite, c *simulate.Cluster) (site.Cluster, simulate.Totals) {
		program := filepath.Join(s.folder, "fakeslurm")
		output, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program,
			"../faults/fakeslurm").CombinedOutput()
		require.NoError(s.t, err, "%s", output)
		node := simulate.LoginNode{Config: c.Config, Timezone: "UTC"}
		node.Zone = nil
		description, err := json.Marshal(node)
		require.NoError(s.t, err)
		var ended simulate.Totals
		for run := range c.Runs() {
			if run.End != 0 {
				ended.Add(run)
			}
		}
		return site.Cluster{
			Settings: c.Settings(),
			Access:   site.Access{Exec: []string{program, s.put("node.json", string(description))}},
		}, ended
	},
	"gridengine": func(s testSite, c *simulate.Cluster) (site.Cluster, simulate.Totals) {
		path, totals := s.export("accounting", c.WriteGridEngine)
		return site.Cluster{Settings: c.GridEngineSettings(), Access: site.Access{AccountingFile: path}}, totals
	},
	"pbs": func(s testSite, c *simulate.Cluster) (site.Cluster, simulate.Totals) {
		totals, err := c.WritePBS(func(name string, text []byte) error {
			s.put(name, string(text))
			return nil
		})
		require.NoError(s.t, err)
		qstat := map[string]string{"qstat": s.script("qstat", "none"), "pbsnodes": s.script("pbsnodes", "none")}
		return site.Cluster{
			Settings: c.LogSettings("pbs"), Access: site.Access{AccountingFile: s.folder, Commands: qstat},
		}, totals
	},
	"lsf": func(s testSite, c *simulate.Cluster) (site.Cluster, simulate.Totals) {
		path, totals := s.export("lsb.acct", c.WriteLSF)
		return site.Cluster{Settings: c.LogSettings("lsf"), Access: site.Access{AccountingFile: path}}, totals
	},
	"oar": func(s testSite, c *simulate.Cluster) (site.Cluster, simulate.Totals) {
		nodes, _ := s.export("nodes.json", func(w io.Writer) (simulate.Totals, error) {
			return simulate.Totals{}, c.WriteOARNodes(w)
		})
		s.Must("rates", "add", "--cluster", c.Name, "--since", c.From.Format(time.RFC3339), nodes)
		_, totals := s.export("jobs.json", c.WriteOAR)
		return site.Cluster{Settings: c.OARSettings(), Access: site.Access{Exec: s.oar("2.5.9")}}, totals
	},
}

// login runs a command behind a banner, unless a file beside it has something to say instead.
const login = `if [ -s "$0.refusal" ]; then cat "$0.refusal"; exit 0; fi
echo '*** Welcome {user}: maintenance on Monday ***'
exec "$@"`

func TestEveryScraper(t *testing.T) {
	for name, standIn := range schedulers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, now := newSite(t), time.Now().UTC().Truncate(time.Second)
			c, err := simulate.New(simulate.Config{
				Seed: 3, Name: "c", From: now.Add(-4 * 24 * time.Hour), To: now.Add(-time.Minute), Jobs: 400,
			})
			require.NoError(t, err)
			entry, truth := standIn(s, c)
			entry.Exec = slices.Concat([]string{"sh", s.put("login", login)}, entry.Exec)
			scrape := func() {
				s.describe(map[string]site.Cluster{"c": entry})
				s.Must("scrape", "--once")
			}
			const ended = " FROM jobs WHERE end_time IS NOT NULL"

			middle := now.Add(-2 * 24 * time.Hour)
			var account, project string
			for run := range c.Runs() {
				if run.Start > middle.Unix() && run.End != 0 {
					account, project = run.Account, run.Group // Grid Engine books to the latter
				}
			}
			entry.Start, entry.Accounts = schemas.Date(middle.Format(time.RFC3339)), []string{account, project}
			scrape()
			within := fmt.Sprintf(" AND account IN ('%s', '%s') AND end_time >= %d", account, project, middle.Unix())
			confined := s.ask("SELECT count()" + ended)
			require.NotEqual(t, "0", confined)

			entry.Start, entry.Accounts = schemas.Date(c.From.Format(time.RFC3339)), nil
			s.describe(map[string]site.Cluster{"c": entry})
			for _, refusal := range []string{"This key may not run that command.\n", "\n"} {
				s.put("login.refusal", refusal)
				result := s.Run("scrape", "--once")
				assert.Equal(t, 1, result.Code, "%q is no answer", refusal)
				assert.Contains(t, result.Stderr, strings.TrimSpace(refusal))
			}
			s.put("login.refusal", "")
			assert.Equal(t, 1, s.Run("check", "--against-scheduler").Code, "runs are missing")

			scrape()
			assert.Equal(t, fmt.Sprintf("%d,%d,%d", truth.Runs, truth.CPUSeconds, truth.GPUSeconds),
				s.ask("SELECT count(), sum(cpus * elapsed), sum(gpus * elapsed)"+ended))
			rgu, err := strconv.ParseFloat(s.ask("SELECT sum(rgu * elapsed)"+ended), 64)
			require.NoError(t, err)
			assert.InEpsilon(t, truth.RGUSeconds, rgu, 1e-9)
			assert.Equal(t, confined, s.ask("SELECT count()"+ended+within), "start and accounts chose exactly these")
			assert.Equal(t, "0", s.ask("SELECT count() FROM rejects"))
			s.Must("check", "--against-scheduler")

			const versions = "SELECT sum(cityHash64(version)) FROM ledger"
			before := s.ask(versions)
			scrape()
			assert.Equal(t, before, s.ask(versions), "what has not changed is not published again")

			const owners = "SELECT sum(cityHash64(job_id, user, account, partition, qos))" + ended
			right := s.ask(owners)
			s.misbookRuns("c")
			require.NotEqual(t, right, s.ask(owners))
			assert.Contains(t, s.Run("check", "--against-scheduler").Stdout, "runs with other facts in the ledger")
			s.Must("check", "--against-scheduler", "--repair")
			assert.Equal(t, right, s.ask(owners))
			s.Must("check", "--against-scheduler")
		})
	}
}
