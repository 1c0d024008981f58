package acceptance

import (
	"bufio"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
)

const header = "JobID|User|Partition|State|Submit|Start|End|ElapsedRaw|AllocTRES|JobName\n"

func record(id, name string) string {
	return id + "|u1|p|COMPLETED|1717200000|1717200000|1717203600|3600|cpu=1,gres/gpu:t4=1|" + name + "\n"
}

func TestExitStatuses(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	unreadable := strings.Replace(record("2", "b"), "3600|", "soon|", 2)
	broken := u.file("broken.txt", header+record("1", "a")+unreadable+record("3", "c"))
	localTimes := strings.NewReplacer("1717200000", "2025-07-01T09:00:00", "1717203600", "2025-07-01T10:00:00")
	local := u.file("local.txt", header+localTimes.Replace(record("4", "d")))
	apply := func(site string) []string { return []string{"apply", u.file("site.yaml", site)} }
	for _, c := range []struct {
		status int
		says   string
		args   []string
	}{
		{2, "unknown command", []string{"frobnicate"}},
		{2, "unknown flag", []string{"sql", "--nope", "SELECT 1"}},
		{2, "cluster", []string{"import", broken}},
		{2, "cluster name", []string{"import", "--cluster", "a.b", broken}},
		{2, "time zone", []string{"import", "--cluster", "c", "--timezone", "Mars/Olympus", broken}},
		{2, "table, wide, csv", []string{"rgus", "-o", "xml"}},
		{2, "not a date", []string{"rates", "add", "--cluster", "c", "--since", "01/02/2024", u.lab("slurm.conf.1")}},
		{2, "--since", []string{"rates", "add", "--cluster", "c", u.lab("slurm.conf.1")}},
		{1, "no such file", []string{"import", "--cluster", "c", "missing.txt"}},
		{1, "9000|Unable to parse", []string{"import", "--cluster", "c", u.lab("json-with-time-format.json")}},
		{1, "time zone", []string{"import", "--cluster", "c", local}},
		{1, `unknown key "gpu"`, apply("clusters: {c: {gpu: []}}")},
		{1, "unmatched bracket", apply("clusters: {c: {gpus: [{nodes: 'n[1-', model: T4}]}}")},
		{1, "sets nothing", apply("")},
		{1, `no cluster "c"`, []string{"explain", "--cluster", "c", "9"}},
		{1, "nothing", []string{"sql", "SELECT nothing FROM jobs"}},
		{3, "broken.txt:3", []string{"import", "--cluster", "c", broken}},
		{1, "no snapshot", []string{"rates", "remove", "--cluster", "c", "--since", "2020-01-01"}},
		{1, `no cluster "d"`, []string{"check", "--cluster", "d"}},
		{1, `no cluster "d"`, []string{"replay", "--cluster", "d"}},
		{2, "the query is empty", []string{"sql", " ;"}},
		{2, "--waste", []string{"check", "--waste=-1"}},
		{1, "no job 9", []string{"explain", "--cluster", "c", "9"}},
	} {
		result := u.Run(c.args...)
		assert.Equal(t, c.status, result.Code, "%v: %s", c.args, result.Stderr)
		assert.Regexp(t, c.says, result.Stderr, c.args)
	}
	assert.Equal(t, "1\n3", u.ask("SELECT job_id FROM jobs ORDER BY 1"))
	assert.Equal(t, "3", u.ask("SELECT line FROM rejects"))

	u.Must("apply", u.file("site.yaml", "clusters: {c: {timezone: America/Toronto}}"))
	u.Must("import", "--cluster", "c", local)
	assert.Equal(t, "2025-07-01T13:00:00Z", u.ask("SELECT start_time FROM jobs WHERE job_id = 4"))
}

func TestNamesStayTextInEveryOutput(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	const formula, escape = `=1+1,"x"`, "\x1b[2Jclear"
	u.Must("import", "--cluster", "c", u.file("jobs.txt", header+record("1", formula)+record("2", escape)))
	const query = "SELECT name, billed_gpus, -1 AS below FROM jobs ORDER BY job_id"
	assert.Equal(t, "name,billed_gpus,below\n"+`"'=1+1,""x""",,-1`+"\n"+escape+",,-1\n",
		u.Must("sql", "-o", "csv", query))
	assert.Contains(t, u.Must("sql", query), `\x1b[2Jclear`)
	assert.NotContains(t, u.Must("explain", "--cluster", "c", "2"), "\x1b")
	first, _, _ := strings.Cut(u.Must("sql", "-o", "jsonl", query), "\n")
	assert.Equal(t, `{"name":"=1+1,\"x\"","billed_gpus":null,"below":-1}`, first)

	var rows []struct{ Name string }
	require.NoError(t, json.Unmarshal([]byte(u.Must("sql", "-o", "json", query)), &rows))
	assert.Equal(t, []struct{ Name string }{{formula}, {escape}}, rows)
	assert.JSONEq(t, "[]", u.Must("sql", "-o", "json", "SELECT 1 WHERE 0"))

	parquet := u.file("jobs.parquet", u.Must("sql", "-o", "parquet", "SELECT * FROM jobs"))
	assert.Equal(t, "2,2", u.ask("SELECT count(), sum(gpus) FROM file('"+parquet+"', Parquet)"))
}

func TestCommandsAtOnceOnANewFolderAllFinish(t *testing.T) {
	t.Parallel()
	u := user{testbed.NewColdCLI(t), t}
	var commands sync.WaitGroup
	for i, cluster := range []string{"a", "b", "c", "d"} {
		commands.Go(func() {
			jobs := header
			for id := range 50 {
				jobs += record(fmt.Sprint(1000*i+id+1), cluster)
			}
			result := u.Run("import", "--cluster", cluster, u.file("jobs.txt", jobs))
			assert.Equal(t, 0, result.Code, result.Stderr)
			assert.Contains(t, result.Stdout, "The ledger has 50 runs")
		})
	}
	commands.Wait()
	assert.Equal(t, "200", u.ask("SELECT count() FROM jobs"))
}

// running starts `sluice run` until it has logged that it listens, then stops it
// as systemd would, and returns its log.
func (u user) running(site string) string {
	run := u.Command("run", "--config", u.file("site.yaml", site), "--http-addr", "127.0.0.1:0")
	stderr, err := run.StderrPipe()
	require.NoError(u.t, err)
	require.NoError(u.t, run.Start())
	defer time.AfterFunc(time.Minute, func() { _ = run.Process.Kill() }).Stop()
	var log strings.Builder
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if log.WriteString(lines.Text() + "\n"); strings.Contains(lines.Text(), "listening") {
			require.NoError(u.t, run.Process.Signal(syscall.SIGTERM))
		}
	}
	require.NoError(u.t, run.Wait(), log.String())
	return log.String()
}

func TestRunAppliesOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	site := func(model string) string {
		return "clusters: {c: {exec: ['false', secret-prefix], gpus: [{type: t4, model: " + model + "}]}}"
	}
	u.running(site("L40S"))
	u.Must("import", "--cluster", "c", u.file("jobs.txt", header+record("1", "a")))
	assert.Contains(t, u.running("rgu: {scale: alliance}\n"+site("T4")), "differs from the applied settings")
	assert.Equal(t, "L40S,10", u.ask("SELECT gpu_model, round(rgu) FROM jobs"))

	assert.Regexp(t, `(?m)^- +model: L40S\n\+ +model: T4$`, u.Must("apply", u.file("site.yaml", site("T4"))))
	assert.Equal(t, "T4", u.ask("SELECT gpu_model FROM jobs"))
	assert.Contains(t, u.Must("apply", u.file("site.yaml", site("T4"))), "unchanged")
	assert.NotRegexp(t, `"kind":"rates".*secret-prefix`, u.Must("tail", "--follow=false"),
		"how to reach a cluster is never published")
}
