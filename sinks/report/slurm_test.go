package report_test

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/slurmlab"
	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
)

// sacctTable reads delimited text from the line that starts with its first column.
func sacctTable(t *testing.T, text, firstColumn string, delimiter rune) []row {
	reader := csv.NewReader(strings.NewReader(text[strings.Index(text, firstColumn+string(delimiter)):]))
	reader.Comma, reader.TrimLeadingSpace = delimiter, true
	records, err := reader.ReadAll()
	require.NoError(t, err)
	var rows []row
	for _, record := range records[1:] {
		r := row{}
		for i, cell := range record {
			r[records[0][i]] = cell
		}
		rows = append(rows, r)
	}
	return rows
}

func printed(t *testing.T, cli *testbed.CLI, args ...string) []row {
	text := cli.Must(append(args, "--output", "csv")...)
	first, _, _ := strings.Cut(text, ",")
	return sacctTable(t, text, first, ',')
}

func readFile(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func writeFile(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func byKey(rows []row, columns ...string) map[string]row {
	keyed := map[string]row{}
	for _, r := range rows {
		keyed[r.key(columns...)] = r
	}
	return keyed
}

// requireSshare wants each user's factor as sshare has it, and their usage to within 1%
// and the 1 that sshare cuts off. sshare's may be as old as the earlier rows.
func requireSshare(t *testing.T, sshare string, earlier, got []row) {
	before, users := byKey(earlier, "account", "user"), byKey(got, "account", "user")
	for _, want := range sacctTable(t, sshare, "Account", '|') {
		if key := want.key("Account", "User"); want["User"] != "" {
			require.Contains(t, users, key)
			assert.LessOrEqual(t, want.number("RawUsage"), 1.01*users[key].number("usage"), key)
			assert.GreaterOrEqual(t, want.number("RawUsage")+1,
				0.99*min(before[key].number("usage"), users[key].number("usage")), key)
			assert.InDelta(t, want.number("FairShare"), users[key].number("factor"), 1e-6, key)
			t.Logf("%s: sshare %s, sluice %s", key, want["RawUsage"], users[key]["usage"])
			delete(users, key)
		}
	}
	assert.Empty(t, users)
}

// requireSreport wants sreport's seconds, less what it is known to count too much.
func requireSreport(t *testing.T, cli *testbed.CLI, sreport string, surplus map[string]float64) {
	users, compared := byKey(printed(t, cli, "usage", "--by", "account,user"), "account", "user"), 0
	for _, want := range sacctTable(t, sreport, "Cluster", '|') {
		if key, tres := want.key("Account", "Login"), want["TRES Name"]; want["Login"] != "" {
			column := strings.TrimPrefix(tres, "gres/") + "_hours"
			assert.InDelta(t, want.number("Used")-surplus[key+"|"+tres], users[key].number(column)*hour, 1e-6,
				"%s of %s", tres, key)
			compared++
		}
	}
	assert.Equal(t, 3*len(users), compared)
}

func TestAgainstCapturedSlurm(t *testing.T) {
	t.Parallel()
	cli := testbed.NewCLI(t)
	sample := func(name string) string { return fixture.Testdata(t, "slurm-22.05", name) }
	for line := range strings.Lines(readFile(t, sample("events.log"))) {
		if words := strings.Fields(line); words[2] == "conf" {
			files := []string{
				sample("slurm.conf." + strings.TrimSuffix(words[3], ":")), sample("sacctmgr-show-assoc.txt"),
				sample("sacctmgr-show-qos.txt"),
			}
			cli.Must(append([]string{"rates", "add", "--cluster", "lab", "--since", words[1]}, files...)...)
		}
	}
	cli.Must("import", "--cluster", "lab", sample("final.psv"))

	// sreport counts the 9 s for which job 56 was suspended (but not for its CPU). It also counts
	// the 5, 7 and 10 s before jobs 57, 84 and 87 were resized again, at their new size.
	requireSreport(t, cli, readFile(t, sample("sreport-P.txt")), map[string]float64{
		"rrg-ada_gpu|alice|gres/gpu": 9 + 5*2 + 7 + 10, "rrg-ada_gpu|alice|cpu": 5*2 + 7 + 10,
		"rrg-ada_gpu|alice|billing": 9*4000 + 5*4400 + 7*3000 + 10*3000,
	})
	// Jobs were running, and Slurm adds their usage only once a minute.
	at := func(time string) []row { return printed(t, cli, "fairshare", "--cluster", "lab", "--at", time) }
	requireSshare(t, readFile(t, sample("sshare-a-l-P.txt")), at("2027-01-02T12:53:42Z"), at("2027-01-02T12:54:42Z"))
}

func TestAgainstRealSlurm(t *testing.T) {
	t.Parallel()
	lab, cli := slurmlab.Start(t), testbed.NewCLI(t)
	began := time.Now().UTC().Truncate(time.Hour)
	cli.Env = append(cli.Env, "SLUICE_CONFIG="+writeFile(t, "site.yaml",
		"clusters: {lab: {timezone: UTC, exec: ["+strconv.Quote(lab.Exec())+"]}}"))
	lab.Run("sacctmgr", "-i", "modify", "qos", "high", "set", "UsageFactor=2")
	cli.Must("scrape", "--once")
	lab.Submit("alice", "sleep 5", "--gres=gpu:2")
	lab.Submit("bob", "sleep 3", "--gres=gpu:h100:1", "--partition=typed", "--account=rrg-ada_gpu", "--qos=high")
	lab.Submit("bob", "sleep 2", "--gres=gpu:1", "--array=1-2")
	lab.Submit("alice", "sleep 4", "--partition=cpu", "--account=def-ada_cpu", "--cpus-per-task=20", "--mem=3G")
	lab.Submit("carol", "sleep 6", "--partition=cpu", "--cpus-per-task=1", "--mem=7G") // billed 1, but counted as 1.75
	lab.Drain()
	var sshare string
	lab.Await("Slurm to rank the users, which it does once a minute", func() bool {
		sshare = lab.Run("sshare", "--all", "--long", "--parsable2")
		users := byKey(sacctTable(t, sshare, "Account", '|'), "Account", "User")
		return users["rrg-ada_gpu|bob"].number("EffectvUsage") > 0 &&
			users["def-ada_cpu|carol"].number("EffectvUsage") > 0 && users["def-ada_gpu|bob"].number("NormUsage") > 0
	})
	cli.Must("scrape", "--once")
	got := printed(t, cli, "fairshare")
	requireSshare(t, sshare, got, got)

	const layout = "2006-01-02T15:04:05"
	from, to := began.Format(layout), began.Add(2*time.Hour).Format(layout)
	lab.Run("env", "TZ=UTC", "sacctmgr", "-i", "rollup", from, to)
	requireSreport(t, cli, lab.Run("env", "TZ=UTC", "sreport", "-P", "-t", "seconds", "--tres=cpu,gres/gpu,billing",
		"cluster", "AccountUtilizationByUser", "start="+from, "end="+to), nil)
}
