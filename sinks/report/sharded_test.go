package report_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/embedded"
	"github.com/sluice-hpc/sluice/schemas/sql"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// shardedSite is a ledger over two engines. Each starts twice, since the list
// of shards needs the addresses that the first start chooses.
func shardedSite(t *testing.T) *site {
	dirs, shards := []string{t.TempDir(), t.TempDir()}, ""
	var addresses []*url.URL
	for _, dir := range dirs {
		engine, err := embedded.ClickHouse(t.Context(), dir, nil)
		require.NoError(t, err)
		address, err := url.Parse(engine.URL)
		require.NoError(t, err)
		require.NoError(t, engine.Close())
		password, _ := address.User.Password()
		addresses = append(addresses, address)
		shards += fmt.Sprintf("<shard><replica><host>%s</host><port>%s</port>"+
			"<user>%s</user><password>%s</password></replica></shard>",
			address.Hostname(), address.Port(), address.User.Username(), password)
	}
	for _, dir := range dirs {
		settings := "<clickhouse><remote_servers><pair>" + shards + "</pair></remote_servers></clickhouse>"
		file := filepath.Join(dir, "clickhouse", "config.d", "pair.xml")
		require.NoError(t, os.WriteFile(file, []byte(settings), 0o600))
		engine, err := embedded.ClickHouse(t.Context(), dir, nil)
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, engine.Close()) })
	}
	topology := sql.Topology{Cluster: "pair"}
	siteAt(t, clickhouse.Config{URL: addresses[1].String(), Topology: topology})
	return siteAt(t, clickhouse.Config{URL: addresses[0].String(), Topology: topology})
}

func TestShardsGiveTheSameAnswers(t *testing.T) {
	t.Parallel()
	single, sharded := fullWorld(newSite(t), 7, nil), fullWorld(shardedSite(t), 7, nil)
	require.Less(t, sharded.sql("SELECT count() AS n FROM runs_local FINAL")[0].number("n"), 300.)
	eachReport(t, hasSQL, func(t *testing.T, asked *report.Report) {
		for _, viewer := range []report.Viewer{administrator, {Person: "Prof B"}} {
			if viewer == administrator || asked.Audience == report.Scoped {
				pairs := single.inFull(asked, "limit=60")
				requireSameRows(t, single.in(t).as(viewer).ask(asked, pairs...),
					sharded.in(t).as(viewer).ask(asked, pairs...))
			}
		}
	})
}
