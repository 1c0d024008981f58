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

// askEach returns some figures of each cluster's ended runs.
func (s testSite) askEach(figures string) map[string]string {
	answers := map[string]string{}
	rows := s.ask("SELECT cluster, " + figures + " FROM jobs WHERE end_time IS NOT NULL GROUP BY cluster")
	for row := range strings.SplitSeq(rows, "\n") {
		cluster, answer, _ := strings.Cut(row, ",")
		answers[cluster] = answer
	}
	require.Len(s.t, answers, len(schedulers))
	return answers
}

// requireFaultOnEach requires a comparison with the schedulers to fail on every cluster, and returns its report.
func (s testSite) requireFaultOnEach() string {
	result := s.Run("check", "--against-scheduler")
	require.Equal(s.t, 1, result.Code)
	for name := range schedulers {
		assert.Regexp(s.t, "(?i)fault +scheduler on "+name, result.Stdout)
	}
	return result.Stdout
}

// Each scheduler has a cluster of its name. They share a ledger, so that each command runs once for all of them.
func TestEveryScraper(t *testing.T) {
	t.Parallel()
	s, now := newSite(t), time.Now().UTC().Truncate(time.Second)
	from, middle := now.Add(-4*24*time.Hour), now.Add(-2*24*time.Hour)
	whole, confined, truths := map[string]site.Cluster{}, map[string]site.Cluster{}, map[string]simulate.Totals{}
	var scopes []string
	for name, standIn := range schedulers {
		c, err := simulate.New(simulate.Config{Seed: 3, Name: name, From: from, To: now.Add(-time.Minute), Jobs: 400})
		require.NoError(t, err)
		var entry site.Cluster
		entry, truths[name] = standIn(s, c)
		entry.Exec = slices.Concat([]string{"sh", s.put(name+".login", login)}, entry.Exec)
		entry.Start = schemas.Date(from.Format(time.RFC3339))
		whole[name] = entry
		for run := range c.Runs() {
			if run.Start > middle.Unix() && run.End != 0 {
				entry.Accounts = []string{run.Account, run.Group} // Grid Engine books to the latter
			}
		}
		entry.Start = schemas.Date(middle.Format(time.RFC3339))
		confined[name] = entry
		scopes = append(scopes,
			fmt.Sprintf("cluster = '%s' AND account IN ('%s')", name, strings.Join(entry.Accounts, "', '")))
	}
	s.describe(confined)
	s.Must("scrape", "--once")
	inScope := s.askEach("count()")

	t.Log("a refusal, or silence, is no answer")
	s.describe(whole)
	for _, refusal := range []string{"This key may not run that command on CLUSTER.", ""} {
		for name := range schedulers {
			s.put(name+".login.refusal", strings.Replace(refusal, "CLUSTER", name, 1)+"\n")
		}
		result := s.Run("scrape", "--once")
		assert.Equal(t, 1, result.Code)
		for name := range schedulers {
			said := strings.Replace(refusal, "CLUSTER", name, 1)
			assert.Regexp(t, "(?m)^(sluice: )?"+name+": .*"+said, result.Stderr)
			s.put(name+".login.refusal", "")
		}
	}
	s.requireFaultOnEach()

	s.Must("scrape", "--once")
	totals := s.askEach(fmt.Sprintf(
		"count(), sum(cpus * elapsed), sum(gpus * elapsed), countIf(end_time >= %d AND (%s)), sum(rgu * elapsed)",
		middle.Unix(), strings.Join(scopes, " OR ")))
	for name, truth := range truths {
		exact := fmt.Sprintf("%d,%d,%d,%s,", truth.Runs, truth.CPUSeconds, truth.GPUSeconds, inScope[name])
		rest, matches := strings.CutPrefix(totals[name], exact)
		require.True(t, matches, "%s has %s, and should have %s", name, totals[name], exact)
		rgu, err := strconv.ParseFloat(rest, 64)
		require.NoError(t, err)
		assert.InEpsilon(t, truth.RGUSeconds, rgu, 1e-9, name)
	}
	assert.Equal(t, "0", s.ask("SELECT count() FROM rejects"))
	s.Must("check", "--against-scheduler")

	const versions = "SELECT cluster, sum(cityHash64(version)) FROM ledger GROUP BY cluster ORDER BY cluster"
	before := s.ask(versions)
	s.Must("scrape", "--once")
	assert.Equal(t, before, s.ask(versions), "what has not changed is not published again")

	const owners = "sum(cityHash64(job_id, user, account, partition, qos))"
	right := s.askEach(owners)
	for name := range schedulers {
		s.misbookRuns(name)
	}
	s.pipeline.CatchUp()
	for name, wrong := range s.askEach(owners) {
		require.NotEqual(t, right[name], wrong, name)
	}
	assert.Equal(t, len(schedulers), strings.Count(s.requireFaultOnEach(), "runs with other facts in the ledger"))
	s.Must("check", "--against-scheduler", "--repair")
	assert.Equal(t, right, s.askEach(owners))
	s.Must("check", "--against-scheduler")
}
