package acceptance

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
)

func TestTheTerminal(t *testing.T) {
	t.Parallel()
	w := newWorkplace(t)
	w.useLedger(w.DataDir)
	w.write("jobs.txt", "JobIDRaw|Account|"+header+"9|lab|"+record("7_2", "a")+"10|*odd|"+record("10", "b"))
	w.write("own.conf", "ClusterName=aspen\nPartitionName=p TRESBillingWeights=gres/gpu=1\n")
	w.write("other.conf", "ClusterName=birch\nPartitionName=p TRESBillingWeights=gres/gpu=2\n")
	w.runToEnd("sluice import --cluster aspen jobs.txt")
	show := func(statement string, height uint16) string {
		shown, err := w.onTerminal(statement, 80, height)
		require.NoError(t, err, shown)
		return shown
	}

	assert.Regexp(t, `(?m)^7_2 +1 h +1\n10 +1 h +1\n─+\ntotal +2$`,
		show("sluice jobs --fields job_id,elapsed,gpu_hours", 0))
	assert.Equal(t, "job_id\n9\n10\n", w.Must("jobs", "--fields", "job_id", "-o", "csv"))
	assert.Contains(t, show("sluice usage --cluster aspn", 0), `no cluster "aspn"; the nearest is "aspen"`)
	assert.NotRegexp(t, "(?m)^.{81}", show("sluice", 0))
	// A run counts in each of its periods, so the jobs of several have no total.
	assert.Regexp(t, `total +2\n`, show("sluice usage --by account --fields jobs", 0))
	assert.Regexp(t, `total +2\n`, show("sluice usage --by account --every hour --fields jobs,gpu_hours", 0))

	const marked = `SLUICE_PAGER='sed s/^/paged:/' sluice rgus --limit `
	assert.Contains(t, show(marked+"30", 24), "paged:gpu_model")
	assert.NotContains(t, show(marked+"3", 24), "paged:")
	assert.Equal(t, 1, strings.Count(show("PAGER='head -1' sluice sql 'SELECT * FROM numbers(99999)'", 24), "\n"),
		"leaving the pager ends the command quietly")

	assert.Contains(t, w.Must("explain", "7_2"), "aspen")
	assert.Contains(t, w.Must("rates", "add", "--since", "2024-01-01", w.dir+"/own.conf"), "aspen: added")
	assert.Contains(t, w.Run("rates", "add", "--since", "2024-01-01", w.dir+"/other.conf").Stderr, "of cluster birch")
	assert.Equal(t, 2, w.Run("forget", "--yes").Code)

	assert.Regexp(t, `^lab,!\\\*odd\n:`, w.Must("__complete", "usage", "--account", `lab,!\`))
	assert.Regexp(t, `^aspen\n:`, w.Must("__complete", "rates", "infer", "--cluster", "a"))
	none := filepath.Join(w.home, "none")
	assert.Regexp(t, `^:`, w.Must("__complete", "usage", "--data-dir", none, "--cluster", ""))
	assert.NoDirExists(t, none, "completion starts no ledger")

	t.Run("asks a server", func(t *testing.T) {
		w.write("people.csv", "login,person\nu1,Ada\n")
		w.write("more.txt", header+strings.Replace(record("11", "c"), "u1", "secret", 1)+
			strings.NewReplacer("u1", "secret", "17172", "17171").Replace(record("10", "c"))) // an id that was reused
		w.runToEnd("sluice people load people.csv && sluice import --cluster aspen more.txt")
		url, admin, ada := w.serve(), w.Must("token"), w.Must("token", "--person", "Ada")
		remote := testbed.NewColdCLI(t)
		remote.Env = append(remote.Env, "SLUICE_SERVER_URL="+url)
		assert.Contains(t, remote.Run("usage").Stderr, "needs your token in SLUICE_HTTP_TOKEN")

		remote.Env = append(remote.Env, "SLUICE_HTTP_TOKEN="+admin)
		for _, args := range []string{
			"jobs -o json", "jobs -o wide", "usage --by account --with means -o csv", "usage --by user --sql",
			"usage --by colour", "usage --user u2", "status", "check",
			"explain 7_2", "explain --cluster aspen 11 -o csv", "explain 12", "explain --cluster aspn 9",
			"explain 9 --timezone Mars/Olympus",
		} {
			assert.Equal(t, w.Run(strings.Fields(args)...), remote.Run(strings.Fields(args)...), args)
		}

		remote.Env = append(remote.Env, "SLUICE_HTTP_TOKEN="+ada)
		own := remote.Run("usage", "--by", "user", "--fields", "jobs", "-o", "csv")
		assert.Regexp(t, `^period,user,jobs\n\S+,u1,2\n$`, own.Stdout)
		assert.Contains(t, own.Stderr, "only the jobs that you may see")
		assert.Regexp(t, `^u1\n:`, remote.Must("__complete", "jobs", "--user", ""))
		assert.Contains(t, remote.Run("history").Stderr, "only administrators")
		explained := remote.Must("explain", "10")
		assert.Contains(t, explained, "Job 10 on aspen, run 1 of 1")
		assert.NotRegexp(t, `secret|\.txt`, explained, "neither a stranger's run nor where the viewer's came from")
		assert.Equal(t, "sluice: the ledger has no job 11 among those that you may see\n",
			remote.Run("explain", "11").Stderr)
		for _, id := range []string{"11", "12"} { // The first is a stranger's, and the second nobody's.
			assert.Equal(t, testbed.Result{Stderr: "sluice: aspen has no job " + id + " among those that you may see\n",
				Code: 1}, remote.Run("explain", "--cluster", "aspen", id))
		}
		for what, args := range map[string]string{
			"sluice sql": "sql -", "sluice statement": "statement --out x", "--as-of": "jobs --as-of 1",
			"sluice invoices diff": "invoices diff",
		} {
			refusal := remote.Run(strings.Fields(args)...)
			assert.Equal(t, 2, refusal.Code, args)
			assert.Contains(t, refusal.Stderr, what+" needs the database itself")
		}
		local := testbed.NewColdCLI(t)
		local.Env = append(slices.Clone(w.Env), "SLUICE_SERVER_URL="+url)
		assert.Contains(t, local.Run("sql", "SELECT 1").Stderr, "so it reads the one in "+w.DataDir)
		w.Must("token", "revoke", "--person", "Ada")
		assert.Contains(t, remote.Run("usage").Stderr, "revoked")
		made, err := os.ReadDir(remote.DataDir)
		require.NoError(t, err)
		assert.Empty(t, made)
	})
}

// TestRemediesRunAsPrinted pastes each command that import and check print into a shell that knows no ledger.
func TestRemediesRunAsPrinted(t *testing.T) {
	t.Parallel()
	w := newWorkplace(t)
	ledger := filepath.Join(w.home, "my ledger")
	w.useLedger(ledger)
	w.Env = append(w.Env, "SLUICE_DATA_DIR=")
	w.write("gpus.txt", billedHeader+threeJobs+"unreadable|u1|p|COMPLETED|1|1|2|1|cpu=1\n")
	w.write("cpus.txt", billedHeader+"1|u1|p|COMPLETED|1717200000|1717200000|1717203600|3600|cpu=1\n")
	w.write("site.yaml", labSite)
	w.write("slurm.conf", read(t, w.lab("slurm.conf.1")))
	var printed string
	for _, args := range []string{"import --cluster lab gpus.txt", "import --cluster plain cpus.txt", "check"} {
		output, _ := w.shell("sluice --data-dir 'my ledger' " + args).CombinedOutput() // Two of them find faults.
		printed += string(output)
	}
	var remedies []string
	for _, match := range regexp.MustCompile("`(sluice [^`]*)`").FindAllStringSubmatch(printed, -1) {
		remedies = append(remedies, match[1])
	}
	slices.Sort(remedies) // That puts the undos last.
	remedies = slices.Compact(remedies)
	assert.Regexp(t, "apply.*rates add --cluster lab.*rates add --cluster plain.*rates infer.*rejects.*undo",
		strings.Join(remedies, " "))
	for _, remedy := range remedies {
		w.runToEnd(remedy)
	}
	assert.Equal(t, "n\n0\n", w.Must("--data-dir", ledger, "sql", "-o", "csv", "SELECT count() AS n FROM jobs"))
	assert.NoDirExists(t, filepath.Join(w.home, ".local"), "no remedy went to the default ledger")
}
