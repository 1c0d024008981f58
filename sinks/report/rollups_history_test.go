package report_test

import (
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/simulate"
	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// Real commands change a ledger on two shards in a random order. After each, the answers must be the live ones: first
// with the rollups out of date or half built, and then from nothing but the rollups that a worker has built.
func TestRollupsFollowAHistoryOnTwoShards(t *testing.T) {
	t.Parallel()
	const seed = 16
	random := rand.New(rand.NewPCG(seed, 0))
	natsURL, database := testbed.NATS(t), twoShards(t)
	cli := testbed.NewRemoteCLI(t, natsURL, database.URL)
	cli.Env = append(cli.Env, "SLUICE_CLICKHOUSE_CLUSTER="+database.Topology.Cluster)
	pipeline, s := testbed.OpenPipeline(t, natsURL, database), siteAt(t, database)
	load := func(text string, args ...string) {
		path := filepath.Join(t.TempDir(), "input")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		cli.Must(append(args, path)...)
	}
	from := time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)
	cluster, err := simulate.New(simulate.Config{
		Seed: seed, Name: "c", From: from, To: from.AddDate(0, 3, 0), Jobs: 600, Shuffle: true,
	})
	require.NoError(t, err)
	var dump strings.Builder
	_, err = cluster.WriteText(&dump, cluster.Runs(), simulate.TextOptions{})
	require.NoError(t, err)
	lines := slices.Collect(strings.Lines(dump.String()))
	// Any two imports share some runs.
	someRuns := func() string {
		kept := slices.DeleteFunc(slices.Clone(lines[1:]), func(string) bool { return random.IntN(3) == 0 })
		return lines[0] + strings.Join(kept, "")
	}
	settings, err := simulate.SiteFile(cluster)
	require.NoError(t, err)
	load(settings, "apply")

	importRuns := func(text string) { load(text, "import", "--cluster", "c") }
	correct := func() { importRuns(strings.NewReplacer("COMPLETED", "FAILED", "|def-", "|rrg-").Replace(someRuns())) }
	steps := []func(){
		func() { importRuns(someRuns()) },
		correct,
		func() { load("rgu: {scale: iguane-2.0}\n"+settings, "apply") },
		func() {
			correct()
			cli.Must("undo", s.sql("SELECT max(change) AS last FROM history")[0]["last"])
		},
	}
	random.Shuffle(len(steps), func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
	steps = slices.Insert(steps, 0, func() { importRuns(someRuns()) })

	questions := [][]string{{"by=account,user,state", "every=month"}, {"by=gpu_model", "every=week"}}
	worker := pipeline.Worker()
	published := make(chan struct{})
	close(published)
	for _, step := range steps {
		step()
		killed, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(200))*time.Millisecond)
		_ = s.ledger.BuildRollups(killed, time.UTC, 1) // it may end at any statement
		cancel()
		s.requireLiveAnswer(report.Usage, questions[random.IntN(len(questions))]...)
		require.NoError(t, worker.CatchUp(t.Context(), published))
		require.NoError(t, s.ledger.BuildRollups(t.Context(), time.UTC, 1))
		require.NoError(t, s.ledger.Compact(t.Context(), 1))
		require.Empty(t, s.sql("SELECT 1 FROM system.parts WHERE active AND table = 'runs_local' AND level = 0"))
		runs := s.sql("SELECT count() AS n FROM ledger")[0]["n"]
		require.Contains(t, cli.Must("status", "--output", "csv"), ","+runs+",")
		for _, pairs := range questions {
			s.requireFrom(fromRollups, report.Usage, pairs...)
		}
	}
	require.Less(t, s.sql("SELECT count() AS n FROM runs_local FINAL")[0].number("n"), 400.)
}
