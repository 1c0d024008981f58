package report_test

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/embedded"
	"github.com/sluice-hpc/sluice/schemas/sql"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// twoShards returns the settings of a ledger over two engines. Each starts twice, since the list
// of shards needs the addresses that the first start chooses.
func twoShards(t *testing.T) clickhouse.Config {
	dirs, shards, password := []string{t.TempDir(), t.TempDir()}, "", rand.Text()
	var hosts []string
	for _, dir := range dirs {
		engine, err := embedded.ClickHouse(t.Context(), dir, nil)
		require.NoError(t, err)
		address, err := url.Parse(engine.URL)
		require.NoError(t, err)
		require.NoError(t, engine.Close())
		hosts = append(hosts, address.Host)
		shards += fmt.Sprintf("<shard><replica><host>%s</host><port>%s</port>"+
			"<user>pair</user><password>%s</password></replica></shard>", address.Hostname(), address.Port(), password)
	}
	for _, dir := range dirs {
		for folder, settings := range map[string]string{
			"config.d": "<remote_servers><pair>" + shards + "</pair></remote_servers>",
			"users.d": "<users><pair><password>" + password + "</password>" +
				"<networks><ip>127.0.0.1</ip></networks></pair></users>",
		} {
			file := filepath.Join(dir, "clickhouse", folder, "pair.xml")
			require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
			require.NoError(t, os.WriteFile(file, []byte("<clickhouse>"+settings+"</clickhouse>"), 0o600))
		}
		engine, err := embedded.ClickHouse(t.Context(), dir, nil)
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, engine.Close()) })
	}
	return clickhouse.Config{
		URL:      "clickhouse://pair:" + password + "@" + strings.Join(hosts, ",") + "/sluice",
		Topology: sql.Topology{Cluster: "pair"},
	}
}

func shardedSite(t *testing.T) *site { return siteAt(t, twoShards(t)) }

func TestShardsGiveTheSameAnswers(t *testing.T) {
	t.Parallel()
	single, sharded := fullWorld(newSite(t), 7, nil), fullWorld(shardedSite(t), 7, nil)
	require.Less(t, sharded.sql("SELECT count() AS n FROM runs_local FINAL")[0].number("n"), 300.)
	eachReport(t, hasSQL, func(t *testing.T, asked *report.Report) {
		for _, viewer := range []report.Viewer{administrator, {Person: "Prof B"}} {
			if viewer == administrator || asked.Audience == report.Scoped {
				pairs := single.broadly(asked, "limit=60")
				requireSameRows(t, single.in(t).as(viewer).ask(asked, pairs...),
					sharded.in(t).as(viewer).ask(asked, pairs...))
			}
		}
	})
}
