package corrections

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/report"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// ledger is a site with streams and a database of its own.
type ledger struct {
	*testbed.CLI
	pipeline    *testbed.Pipeline
	databaseURL string
	t           *testing.T
	folder      string
	files       int
}

func newLedger(t *testing.T) *ledger {
	t.Parallel()
	l := openLedger(t, testbed.NATSFromConfig(t, "jetstream {}").ClientURL(), testbed.EmptyDatabase(t))
	require.NoError(t, l.pipeline.Worker().Prepare(t.Context()))
	return l
}

func openLedger(t *testing.T, natsURL, databaseURL string) *ledger {
	return &ledger{
		CLI:         testbed.NewRemoteCLI(t, natsURL, databaseURL),
		pipeline:    testbed.OpenPipeline(t, natsURL, clickhouse.Config{URL: databaseURL}),
		databaseURL: databaseURL, t: t, folder: t.TempDir(),
	}
}

// share runs a subtest on the ledger as the subtests before it have left it.
func (l *ledger) share(name string, test func(*testing.T, *ledger)) {
	l.t.Run(name, func(t *testing.T) { test(t, openLedger(t, l.pipeline.NATSURL, l.databaseURL)) })
}

// file writes text to a new file, and returns its path.
func (l *ledger) file(text string) string {
	l.files++
	path := filepath.Join(l.folder, fmt.Sprintf("file%d.txt", l.files))
	require.NoError(l.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// load imports text into cluster c, in UTC, and returns what the command printed.
func (l *ledger) load(text string, flags ...string) string {
	l.t.Helper()
	return l.Must(append([]string{"import", "--cluster", "c", "--timezone", "UTC", l.file(text)}, flags...)...)
}

// publish imports files into a cluster, in UTC, by a command that reaches only the streams. That costs a tenth of a
// whole import, and one CatchUp then stores the files of many clusters.
func (l *ledger) publish(cluster string, paths ...string) testbed.Result {
	l.t.Helper()
	streamsOnly := testbed.NewRemoteCLI(l.t, l.pipeline.NATSURL, "")
	return streamsOnly.Run(append([]string{"import", "--cluster", cluster, "--timezone", "UTC"}, paths...)...)
}

// given publishes text to cluster c as an import. The next command that changes the ledger stores it along the way.
func (l *ledger) given(text string) {
	l.t.Helper()
	result := l.publish("c", l.file(text))
	require.Zero(l.t, result.Code, result.Stderr)
}

// inRounds publishes each cluster's first text, then its second, and so on. It stores each round before the next, and
// then calls stored for each cluster that took part.
func (l *ledger) inRounds(texts map[string][]string, stored func(cluster string, round int)) {
	l.t.Helper()
	for round := 0; ; round++ {
		var clusters []string
		for cluster, own := range texts {
			if round < len(own) {
				result := l.publish(cluster, l.file(own[round]))
				require.Zero(l.t, result.Code, result.Stderr)
				clusters = append(clusters, cluster)
			}
		}
		if len(clusters) == 0 {
			return
		}
		l.pipeline.CatchUp()
		for _, cluster := range clusters {
			stored(cluster, round)
		}
	}
}

// refused runs a command that has to fail, and returns its message.
func (l *ledger) refused(args ...string) string {
	l.t.Helper()
	result := l.Run(args...)
	require.Equal(l.t, 1, result.Code, "sluice %s\n%s%s", strings.Join(args, " "), result.Stdout, result.Stderr)
	return result.Stderr
}

// ask returns a query's result as CSV, without the header.
func (l *ledger) ask(sql string) string {
	l.t.Helper()
	result, err := report.New(l.pipeline.Ledger.Conn()).Table(l.t.Context(), query.Query{SQL: sql})
	require.NoError(l.t, err)
	var text strings.Builder
	require.NoError(l.t, result.WriteCSV(&text))
	return withoutHeader(text.String())
}

func withoutHeader(csv string) string {
	_, rows, _ := strings.Cut(csv, "\n")
	return strings.TrimSpace(rows)
}

// gpuHours counts and sums the runs of the jobs with ids from first to last.
func (l *ledger) gpuHours(first, last int) string {
	return l.ask(fmt.Sprintf("SELECT count(), round(sum(gpu_hours), 6) FROM jobs WHERE job_id BETWEEN %d AND %d",
		first, last))
}

// accounts counts by account the runs of the jobs with ids from first to last.
func (l *ledger) accounts(first, last int) string {
	return l.ask(fmt.Sprintf(
		"SELECT account, count() FROM jobs WHERE job_id BETWEEN %d AND %d GROUP BY account ORDER BY account",
		first, last))
}

// merge makes ClickHouse drop every losing row, as it does sooner or later by itself.
func (l *ledger) merge() {
	for _, table := range []string{"runs", "rejected_records"} {
		require.NoError(l.t, l.pipeline.Ledger.Conn().Exec(l.t.Context(), "OPTIMIZE TABLE "+table+" FINAL"))
	}
}

// rebuilt returns the same site with a new database, filled from the streams.
func (l *ledger) rebuilt() *ledger {
	fresh := openLedger(l.t, l.pipeline.NATSURL, testbed.EmptyDatabase(l.t))
	fresh.pipeline.CatchUp()
	return fresh
}

func (l *ledger) book() *rates.Book {
	book, err := settings.Follow(l.pipeline.Streams).Current(l.t.Context())
	require.NoError(l.t, err)
	return book
}

// lastChange returns the number of the newest change, as commands take it.
func (l *ledger) lastChange() string {
	history := l.book().History()
	return fmt.Sprint(history[len(history)-1].Number)
}

const (
	header = "JobID|Cluster|User|Account|Partition|State|Submit|Start|End|NodeList|AllocTRES\n"
	oneGPU = "billing=100,cpu=4,gres/gpu:t4=1,gres/gpu=1,node=1"
)

var march = time.Date(2025, time.March, 3, 8, 0, 7, 0, time.UTC)

// dump is sacct's text of runs that each hold one GPU for an hour, a minute apart.
type dump struct {
	cluster, account string
	first, count     int
	zone             *time.Location
}

func (d dump) String() string {
	var text strings.Builder
	text.WriteString(header)
	for id := max(d.first, 1); id < max(d.first, 1)+d.count; id++ {
		at := func(offset time.Duration) string {
			instant := march.Add(time.Duration(id)*time.Minute + offset)
			return instant.In(cmp.Or(d.zone, time.UTC)).Format("2006-01-02T15:04:05")
		}
		fmt.Fprintf(&text, "%d|%s|ada|%s|gpu|COMPLETED|%s|%s|%s|n1|%s\n",
			id, d.cluster, cmp.Or(d.account, "lab"), at(0), at(time.Minute), at(61*time.Minute), oneGPU)
	}
	return text.String()
}

// run is sacct's text of job 1, with one GPU.
func run(state, submit, start, end string) string {
	cells := []string{"1", "", "ada", "lab", "gpu", state, submit, start, end, "n1", oneGPU}
	return header + strings.Join(cells, "|") + "\n"
}
