package deploy_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/pipeline/stream"
)

// assertFormat1Figures compares a ledger with what the release of format 1 answered on the site in testdata.
func assertFormat1Figures(t *testing.T, cli *testbed.CLI) {
	t.Helper()
	const query = `
		SELECT cluster, count() AS runs, uniqExact(user) AS users, round(sum(gpu_hours), 3) AS gpu_hours,
			round(sum(rgu_hours), 3) AS rgu_hours, round(sum(billed_rgu_hours), 3) AS billed_rgu_hours,
			(SELECT count() FROM measurements FINAL) AS measured, (SELECT count() FROM rejects) AS rejects,
			(SELECT count() FROM people) AS people
		FROM jobs GROUP BY cluster ORDER BY cluster SETTINGS prefer_column_name_to_alias = 1`
	assert.Equal(t, readFile(t, fixture.Testdata(t, "backup-v1.csv")), cli.Must("sql", "-o", "csv", query))
}

func assertFormat1Checkpoint(t *testing.T, streams *stream.Streams) {
	checkpoint, _, err := streams.Checkpoint(t.Context(), "aspen", "example")
	require.NoError(t, err)
	assert.Equal(t, "kept", string(checkpoint))
}

func testBackupOfFormat1(t *testing.T, site smallSite) {
	assertFormat1Figures(t, site.CLI)
	assertFormat1Checkpoint(t, site.streams)
}

// format1Folder unpacks some stores of the data folder that the release of format 1 wrote.
func format1Folder(t *testing.T, stores ...string) *testbed.CLI {
	cli := testbed.NewColdCLI(t)
	args := append([]string{"-xzf", fixture.Testdata(t, "data-v1.tar.gz"), "-C", cli.DataDir}, stores...)
	output, err := exec.Command("tar", args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return cli
}

func TestWhatFormat1StoredOpensWhole(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) *testbed.CLI{
		"data folder": func(t *testing.T) *testbed.CLI { return format1Folder(t, "nats", "clickhouse") },
		"streams":     func(t *testing.T) *testbed.CLI { return format1Folder(t, "nats") },
		"external servers": func(t *testing.T) *testbed.CLI {
			folder := format1Folder(t, "nats", "clickhouse")
			return testbed.NewRemoteCLI(t, natsOf(t, folder), startEngine(t, folder.DataDir, nil).URL)
		},
	} {
		t.Run(name, func(t *testing.T) {
			cli := open(t)
			assertFormat1Figures(t, cli)
			backUp(t, cli) // which would take the forgotten cluster's messages for a loss, if the upgrade had
			if name == "external servers" {
				return
			}
			assertFormat1Checkpoint(t, streamsOf(t, cli))
		})
	}
}

// A database of format 1 has no copy of the rates, so only its runs come back.
func testSalvageOfFormat1(t *testing.T, site smallSite) {
	const query = "SELECT concat(count(), ' ', " +
		"sum(cityHash64(cluster, job_id, user, elapsed, allocated))) FROM ledger"
	cli, file := format1Folder(t, "clickhouse"), filepath.Join(t.TempDir(), "salvaged.zip")
	assertFails(t, cli.Run("sql", query), "sluice salvage FILE")
	assertFails(t, cli.Run("salvage", file), "--accept-loss")
	assert.Contains(t, cli.Must("salvage", "--accept-loss", file), "load again any site file, rates")
	assert.Equal(t, value(site.CLI, query), value(cli, query))
}
