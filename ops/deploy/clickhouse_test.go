package deploy_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/embedded"
	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
)

const period = " --from 2025-02-01 --to 2025-06-01"

// reports are commands whose answers depend only on the ledger.
var reports = []string{
	"usage --by cluster,gpu_model --every month" + period,
	"usage --by supervisor,person --with waste,overbilling,requested,means" + period,
	"jobs --cluster aspen" + period,
	"rates list --all",
	"rgus",
	"allocations --at 2025-05-01",
	"fairshare --cluster aspen --at 2025-05-01",
	"allocations burn-down --at 2025-05-01 --every month",
	"fairshare history --cluster aspen" + period,
	"people unlisted" + period,
	"limits" + period,
	"waits" + period,
	"arrays" + period,
	"groups" + period,
	"utilization" + period,
	"queue" + period,
}

func answer(cli *testbed.CLI, report string) string {
	return sorted(cli.Must(append(strings.Fields(report), "-o", "jsonl")...))
}

// shippedUsers gives an engine the users of this folder. It inherits no environment, so their passwords are written in.
func shippedUsers(t *testing.T) map[string]string {
	passwords := strings.NewReplacer(` from_env="CLICKHOUSE_WRITER_PASSWORD"/>`, ">s3cretW</password>",
		` from_env="CLICKHOUSE_READER_PASSWORD"/>`, ">s3cretR</password>")
	shipped := readFile(t, filepath.Join(fixture.Root(t), "ops/deploy/clickhouse/users.xml"))
	return map[string]string{"users.d/sluice.xml": passwords.Replace(shipped)}
}

// testWriterAndReader goes over both protocols, which must give the same answers.
func testWriterAndReader(t *testing.T, site smallSite) {
	files := shippedUsers(t)
	plain := startEngine(t, t.TempDir(), files)
	overHTTP := exerciseLogins(t, plain.HTTPURL, site.backup)

	files["config.d/log.xml"] = "<clickhouse><query_log><table>query_log</table></query_log></clickhouse>"
	logged := startEngine(t, t.TempDir(), files)
	native := exerciseLogins(t, logged.URL, fixture.Testdata(t, "backup-v1.zip"))
	for _, report := range reports[:3] { // The dashboard's tests ask for the others over HTTP.
		want := answer(site.CLI, report)
		assert.Equal(t, want, answer(native, report), report)
		assert.Equal(t, want, answer(overHTTP, report), report)
	}
	for _, report := range reports[3:] {
		answer(native, report) // It must succeed under the reader's grants, and it joins the log.
	}
	assertNothingSentIsTooNew(t, with(native, clickHouseAt(logged.URL)))
}

// exerciseLogins fills an engine as the shipped writer, tries what each login may and may not do, and returns the
// reader's commands.
func exerciseLogins(t *testing.T, engineURL, backup string) (reader *testbed.CLI) {
	writer := testbed.NewRemoteCLI(t, testbed.NATS(t), as(t, engineURL, "sluice_writer", "s3cretW"))
	reader = with(writer, clickHouseAt(as(t, engineURL, "sluice_reader", "s3cretR")))
	writer.Must("restore", backup)
	writer.Must("import", "--cluster", "gone", oneRun(t, 1))
	writer.Must("forget", "--yes", "--cluster", "gone")
	writer.Must("sql", "CREATE OR REPLACE VIEW schema_version AS SELECT toUInt32(1) AS format, toUInt64(0) AS views")
	writer.Must("replay") // which now replaces every view, as after an upgrade
	reader.Must("status")
	usage := strings.Fields("usage --fields jobs --by cluster -o csv" + period)
	assert.Equal(t, reader.Must(usage...), writer.Must(append(usage, "--as-of", "now")...))
	assertFails(t, reader.Run("usage", "--as-of", "now"), "needs a login that may create")
	assert.Contains(t, serve(t, with(reader, natsAt("")))("/api/v1/usage?by=cluster"), "aspen", "with no NATS")
	assert.NotContains(t, reader.Run("check").Stderr, "privileges")
	for _, statement := range []string{
		"TRUNCATE TABLE runs", "INSERT INTO scrape_marks (cluster) SELECT 'x'", "DROP VIEW jobs",
	} {
		assertFails(t, reader.Run("sql", statement), "Not enough privileges")
	}
	assertFails(t, writer.Run("sql", "CREATE DATABASE other"), "Not enough privileges")
	return reader
}

// The simulated site is loaded once, through the shards. One engine follows the same streams, and is also backed up.
func TestShardsAndARestoredCopyAnswerAsOneEngine(t *testing.T) {
	t.Parallel()
	// An engine keeps its ports, so a first start tells them to the second.
	dirs := []string{t.TempDir(), t.TempDir()}
	var hosts, shards []string
	for _, dir := range dirs {
		engine := startEngine(t, dir, nil)
		address := parse(t, engine.URL)
		hosts = append(hosts, address.Host)
		shards = append(shards, fmt.Sprintf("<shard><replica><host>127.0.0.1</host><port>%s</port>"+
			"<user>sluice_writer</user><password>s3cretW</password></replica></shard>", address.Port()))
		require.NoError(t, engine.Close())
	}
	start := func(shards string) (engines []*embedded.Server) {
		files := shippedUsers(t)
		files["config.d/pair.xml"] = "<clickhouse><remote_servers><pair>" + shards +
			"</pair></remote_servers></clickhouse>"
		for i, dir := range dirs {
			engines = append(engines, startEngine(t, dir, files))
			require.Equal(t, hosts[i], parse(t, engines[i].URL).Host)
		}
		return engines
	}
	engines := start(shards[0] + shards[1])
	at := func(hosts ...string) string {
		return clickHouseAt("clickhouse://sluice_writer:s3cretW@" + strings.Join(hosts, ",") + "/sluice")
	}

	single := testbed.NewCLI(t)
	unaware := with(single, natsAt(natsOf(t, single)), at(hosts...))
	assertFails(t, unaware.Run("replay"), "set SLUICE_CLICKHOUSE_CLUSTER")
	sharded := with(unaware, "SLUICE_CLICKHOUSE_CLUSTER=pair")
	single.Must("import", "--cluster", "gone", oneRun(t, 1))
	loadSite(t, sharded)
	single.Must("replay")
	addEveryOtherEvent(t, single)
	// Every run of aspen gets another version, and a cluster goes.
	sharded.Must("rates", "add", "--cluster", "aspen", "--since", "2025-02-02",
		writeFile(t, t.TempDir(), "weights.csv", "gpu_type,billing\nv100,1234\n"))
	sharded.Must("forget", "--yes", "--cluster", "gone")
	single.Must("replay")

	assert.Equal(t, "2", value(sharded, "SELECT uniqExact(_shard_num) FROM runs"))
	assert.Equal(t, "1", value(sharded, "SELECT max(n) FROM (SELECT uniqExact(_shard_num) AS n FROM runs GROUP BY "+
		"cluster, submit_time, key_id, key_task, attempt)"))
	second := with(sharded, at(hosts[1], hosts[0]))
	assert.Equal(t, value(sharded, "SELECT id FROM ledger_identity"), value(second, "SELECT id FROM ledger_identity"))
	views := contents(t, single)
	assertSameViews(t, views, sharded)
	// The tests of the catalogue compare every report on shards. These show that the shipped grants are enough.
	for report, cli := range map[string]*testbed.CLI{reports[0]: second, reports[1]: sharded, reports[2]: sharded} {
		assert.Equal(t, answer(single, report), answer(cli, report), report)
	}
	pages, shardedPages := serve(t, single), serve(t, sharded)
	const overview = "/api/v1/overview?from=2025-02-01&to=2025-06-01&output=csv"
	assert.Equal(t, sorted(pages(overview)), sorted(shardedPages(overview)))
	faults := func(cli *testbed.CLI) string { // less their sizes, which grow with the clock
		return sorted(fraction.ReplaceAllString(cli.Run("check", "-o", "csv").Stdout, ""))
	}
	assert.Contains(t, faults(sharded), "fault,rejects,aspen")
	assert.Equal(t, faults(with(unaware, clickHouseAt(startEngine(t, single.DataDir, nil).URL))), faults(sharded))

	heavier := strings.Replace(shards[1], "<shard>", "<shard><weight>2</weight>", 1)
	for changed, cause := range map[string]string{
		shards[0] + heavier:   "it now has [(1,1),(2,2)]",
		shards[1] + shards[0]: "are not in the order in which database sluice was filled",
	} {
		for _, engine := range engines {
			require.NoError(t, engine.Close())
		}
		engines = start(changed)
		assertFails(t, sharded.Run("replay"), cause)
	}
	testRestore(t, single, views)
}
