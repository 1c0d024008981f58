package report_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/embedded"
	"github.com/sluice-hpc/sluice/schemas"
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
		shards += fmt.Sprintf("<shard><replica><host>%s</host><port>%s</port><user>%s</user><password>%s</password></replica></shard>",
			address.Hostname(), address.Port(), address.User.Username(), password)
	}
	for _, dir := range dirs {
		settings := "<clickhouse><remote_servers><pair>" + shards + "</pair></remote_servers></clickhouse>"
		require.NoError(t, os.WriteFile(filepath.Join(dir, "clickhouse", "config.d", "pair.xml"), []byte(settings), 0o600))
		engine, err := embedded.ClickHouse(t.Context(), dir, nil)
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, engine.Close()) })
	}
	topology := sql.Topology{Cluster: "pair"}
	siteAt(t, clickhouse.Config{URL: addresses[1].String(), Topology: topology})
	return siteAt(t, clickhouse.Config{URL: addresses[0].String(), Topology: topology})
}

// furnish gives a world something for every report to show.
func (w *world) furnish() {
	w.configure("a", "{domain: north, limits: [{name: any, max_running: 1}], groups: [{group: chem, cores: 10}]}", nodes(1, "n[1-9]"),
		&schemas.Snapshot{Since: 1, Associations: &schemas.Associations{Associations: w.associations()}})
	w.publishSite(&schemas.SiteEvent{Awards: &schemas.Awards{Awards: []*schemas.Award{{Name: "lab", Start: w.begin, End: w.end, Resource: "rgu", Years: 1}}}})
	for i := range uint64(6) {
		link := ranFor(1000+i, w.begin+int64(i)*day, hour)
		link.Job.Format, link.Job.ResubmitOf = schemas.Format_FORMAT_OAR, (999+i)*min(i, 1)
		w.write(link)
	}
	w.writeRest("a", &schemas.Batch{Scrape: &schemas.Scrape{AtMs: w.end * 1000}})
}

// typical returns parameters with which any report has rows in a furnished world.
func (w *world) typical(asked *report.Report) (pairs []string) {
	for _, pair := range []string{"cluster=a", "at=" + stamp(w.end, nil), "from=" + stamp(w.begin+day, nil), "every=week", "limit=60"} {
		name, _, _ := strings.Cut(pair, "=")
		if _, found := asked.Parameter(name); found {
			pairs = append(pairs, pair)
		}
	}
	return pairs
}

func TestShardsGiveTheSameAnswers(t *testing.T) {
	t.Parallel()
	single, sharded := newWorld(newSite(t), 7), newWorld(shardedSite(t), 7)
	single.furnish()
	sharded.furnish()
	require.Less(t, sharded.sql("SELECT count() AS n FROM runs_local FINAL")[0].number("n"), 300.)
	for _, asked := range report.Reports() {
		pairs := single.typical(asked)
		if _, found := asked.Parameter("listed"); found {
			pairs = append(pairs, "listed=true")
		}
		want, got := single.ask(asked, pairs...), sharded.ask(asked, pairs...)
		require.Len(t, got, len(want), asked.Name)
		for i := range want {
			for column, text := range want[i] {
				if text != got[i][column] {
					assert.InEpsilon(t, want[i].number(column), got[i].number(column), 1e-6, "%s: %s in %v", asked.Name, column, got[i])
				}
			}
		}
	}
}
