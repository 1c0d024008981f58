package deploy_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// No server as old as clickhouse.OldestServer runs here. So the engine logs all that sluice sends it, and says in
// which release each setting and function of that log came. This adds what testWriterAndReader has not yet sent.
func assertNothingSentIsTooNew(t *testing.T, cli *testbed.CLI) {
	get := serve(t, cli)
	get("/?from=2025-02-01&to=2025-06-01")
	for _, r := range report.Reports() {
		command := strings.Replace(r.Name, "fairshare-", "fairshare ", 1) + " --"
		if !slices.ContainsFunc(reports, func(asked string) bool { return strings.Contains(asked, command) }) {
			get("/api/v1/" + r.Name)
		}
	}
	cli.Must("salvage", filepath.Join(t.TempDir(), "salvaged.zip"))

	tooNew := func() string {
		cli.Must("sql", "SYSTEM FLUSH LOGS")
		return value(cli, fmt.Sprintf(tooNewQuery, clickhouse.OldestServer.Major, clickhouse.OldestServer.Minor))
	}
	assert.Empty(t, tooNew())
	cli.Must("sql", "SELECT midpoint(1, 3) SETTINGS deduplicate_insert = 'disable'")
	assert.Equal(t, "deduplicate_insert\nmidpoint", tooNew(), "the query finds what 25.8 lacks")
}

// system.settings_changes lists a new setting just as it does a new default. So a setting counts as too new if it is
// first listed after the oldest release, unless it is named here as one that the oldest had.
// Those that are changed for every query are the engine's own doing.
const tooNewQuery = `
	WITH [%d, %d] AS oldest,
		(version -> arrayMap(toUInt32OrZero, arraySlice(splitByChar('.', version), 1, 2))) AS release,
		sent AS (SELECT query, Settings FROM system.query_log WHERE query NOT LIKE '%%system.query_log%%')
	SELECT name FROM (
		SELECT name FROM system.functions
		WHERE release(introduced_in) > oldest AND name IN (SELECT arrayJoin(extractAll(query, '(\\w+)\\(')) FROM sent)
		UNION ALL
		SELECT change.name AS name FROM system.settings_changes ARRAY JOIN changes AS change
		WHERE name IN (SELECT arrayJoin(arrayConcat(mapKeys(Settings), extractAll(query, '(\\w+) ?='))) FROM sent)
			AND name NOT IN ('async_insert', 'check_query_single_value_result')
			AND name NOT IN (SELECT name FROM system.settings WHERE changed)
		GROUP BY name HAVING min(release(version)) > oldest
	) ORDER BY name`

func TestBackupsRestoreToTheOldestNATSAndBack(t *testing.T) {
	t.Parallel()
	oldest := testbed.NewRemoteCLI(t, testbed.OldestNATS(t), testbed.ClickHouse(t))
	oldest.Must("restore", fixture.Testdata(t, "backup-v1.zip"))
	assertFormat1Figures(t, oldest)

	var people strings.Builder
	people.WriteString("user,person\n")
	for i := range 30_000 { // 2 MB that do not compress
		fmt.Fprintf(&people, "u%d,%s\n", i, randomText(64))
	}
	oldest.Must("people", "load", writeFile(t, t.TempDir(), "people.csv", people.String()))
	oldest.Must("import", "--cluster", "gone", oneRun(t, 1))
	oldest.Must("forget", "--yes", "--cluster", "gone")
	const query = "SELECT concat(count(), ' ', sum(cityHash64(person)), ' ', (SELECT count() FROM jobs)) FROM people"
	want := value(oldest, query)
	require.Regexp(t, "^30000 ", want)

	newest := onlyNATS(t, testbed.NATS(t))
	newest.Must("restore", backUp(t, oldest))
	back := testbed.NewRemoteCLI(t, testbed.OldestNATS(t), testbed.ClickHouse(t))
	back.Must("restore", backUp(t, newest))
	assert.Equal(t, want, value(back, query))
}
