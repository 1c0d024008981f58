package deploy_test

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
)

func client(t *testing.T, address string, options ...nats.Option) jetstream.JetStream {
	t.Helper()
	conn, err := nats.Connect(address,
		append(options, nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))...)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	return js
}

var natsLogins = []string{"sluice", "beluga", "narval"}

// shippedNATS starts the shipped configuration with a second scraper, added as it says. It returns each login's URL.
func shippedNATS(t *testing.T) map[string]string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join(fixture.Root(t), "ops/deploy/nats"))))
	writeFile(t, dir, "narval.conf",
		strings.ReplaceAll(readFile(t, filepath.Join(dir, "beluga.conf")), "beluga", "narval"))
	config := writeFile(t, dir, "nats.conf", strings.Replace(readFile(t, filepath.Join(dir, "nats.conf")),
		"include ./beluga.conf", "include ./beluga.conf\ninclude ./narval.conf", 1))
	address, urls := testbed.NATSFromFile(t, config).ClientURL(), map[string]string{}
	for _, user := range natsLogins {
		urls[user] = as(t, address, user, "s3cret"+user)
	}
	return urls
}

func TestScraperIsConfinedToItsCluster(t *testing.T) {
	t.Parallel()
	urls := shippedNATS(t)
	connect := func(user string) *stream.Streams { return testbed.Streams(t, urls[user]) }
	ctx, service := t.Context(), connect("sluice")
	_, err := service.Ensure(ctx)
	require.NoError(t, err)
	reasons, err := service.Durability(ctx)
	require.NoError(t, err)
	assert.Empty(t, reasons)
	for _, cluster := range []string{"beluga", "narval"} {
		_, err = connect(cluster).SaveCheckpoint(ctx, cluster, "example", []byte(cluster), 0)
		require.NoError(t, err)
	}

	cli := onlyNATS(t, urls["beluga"])
	cli.Must("import", "--cluster", "beluga", "--timezone", "UTC", oneRun(t, 1))
	with(cli, natsAt(urls["narval"])).Must("import", "--cluster", "narval", "--timezone", "UTC", oneRun(t, 1))

	conn := client(t, urls["beluga"], nats.CustomInboxPrefix("_INBOX.beluga")).Conn()
	const ownCheckpoint = "$JS.API.DIRECT.GET.KV_SLUICE_CHECKPOINTS.$KV.SLUICE_CHECKPOINTS.beluga.example"
	for _, subject := range []string{
		"sluice.jobs.narval", "sluice.rates.narval", "sluice.site", "$KV.SLUICE_CHECKPOINTS.narval.example",
		strings.Replace(ownCheckpoint, "beluga", "narval", 1), "$JS.API.DIRECT.GET.KV_SLUICE_CHECKPOINTS",
		"$JS.API.STREAM.MSG.GET.SLUICE_JOBS", "$JS.API.CONSUMER.CREATE.SLUICE_JOBS",
		"$JS.API.STREAM.SNAPSHOT.SLUICE_JOBS",
		"$JS.API.STREAM.PURGE.SLUICE_JOBS", "$JS.API.STREAM.DELETE.SLUICE_JOBS", "$JS.API.STREAM.UPDATE.SLUICE_JOBS",
	} {
		require.NoError(t, conn.Publish(subject, nil))
		require.NoError(t, conn.Flush())
		assert.ErrorContains(t, conn.LastError(), `Publish to "`+subject+`"`)
	}
	for _, subject := range []string{"sluice.>", "_INBOX.narval.>"} {
		_, err := conn.SubscribeSync(subject)
		require.NoError(t, err)
		require.NoError(t, conn.Flush())
		assert.ErrorContains(t, conn.LastError(), `Subscription to "`+subject+`"`)
	}
	// Permissions stop neither a reply subject nor a header.
	require.NoError(t, conn.PublishRequest(ownCheckpoint, "sluice.jobs.narval", nil))
	_, err = conn.RequestMsg(&nats.Msg{Subject: "$KV.SLUICE_CHECKPOINTS.beluga.example",
		Header: nats.Header{"Nats-Rollup": {"all"}}}, time.Minute)
	require.NoError(t, err)

	counts, err := service.CountByCluster(ctx, 0)
	require.NoError(t, err)
	assert.Equal(t, map[string]uint64{"beluga": 1, "narval": 1}, counts)
	kept, _, err := service.Checkpoint(ctx, "narval", "example")
	require.NoError(t, err)
	assert.Equal(t, "narval", string(kept))
}

func TestScraperReadsOnlyItsOwnRates(t *testing.T) {
	t.Parallel()
	urls := shippedNATS(t)
	site := testbed.OpenPipeline(t, urls["sluice"], clickhouse.Config{URL: testbed.ClickHouse(t)})
	site.CatchUp()
	large := "# " + randomText(3<<20)
	for _, event := range [][2]string{{"beluga", "# 1"}, {"narval", "# 2"}, {"beluga", large}, {"narval", "# 3"}} {
		_, err := site.Streams.PublishRates(t.Context(), event[0], &schemas.RatesEvent{Settings: &event[1]})
		require.NoError(t, err)
	}
	scraper := testbed.Streams(t, urls["beluga"])
	read := func(cluster string, patience time.Duration) (settings []string, err error) {
		last, err := scraper.LastSequence(t.Context(), stream.RatesStream)
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		for message, err := range scraper.Scan(ctx,
			stream.Range{Stream: stream.RatesStream, Cluster: cluster, Through: last}) {
			if err != nil {
				return nil, err
			}
			event, err := message.ReadRates()
			require.NoError(t, err)
			settings = append(settings, event.GetSettings())
		}
		return settings, nil
	}
	_, err := read("beluga", 2*time.Second)
	require.ErrorIs(t, err, stream.ErrNoRelay)

	site.Start(site.Worker())
	require.Eventually(t, func() bool {
		own, err := read("beluga", 30*time.Second)
		return err == nil && slices.Equal(own, []string{"# 1", large})
	}, time.Minute, 20*time.Millisecond)
	_, err = read("narval", 2*time.Second)
	assert.ErrorIs(t, err, stream.ErrNoRelay)
	_, err = scraper.PublishRates(t.Context(), "beluga", &schemas.RatesEvent{Settings: new("# 4")})
	assert.NoError(t, err, "a refused read does not stop the scraper from publishing")
}

// randomText returns text that compression shrinks little.
func randomText(size int) string {
	random := make([]byte, size/4*3)
	_, _ = rand.Read(random)
	return base64.StdEncoding.EncodeToString(random)
}

func leaderOfJobs(t *testing.T, servers []*server.Server) *server.Server {
	for _, s := range servers {
		if s.JetStreamIsStreamLeader(server.DEFAULT_GLOBAL_ACCOUNT, stream.JobsStream) {
			return s
		}
	}
	require.Fail(t, "the jobs stream has no leader")
	return nil
}

func testThreeReplicas(t *testing.T, site smallSite) {
	servers := testbed.NATSCluster(t, "jetstream {sync_interval: always}")
	var urls []string
	for _, s := range servers {
		urls = append(urls, s.ClientURL())
	}
	config := stream.Config{URL: strings.Join(urls, ","), Replicas: 3}
	cli := with(site.CLI, natsAt(config.URL), "SLUICE_NATS_REPLICAS=3", clickHouseAt(testbed.ClickHouse(t)))
	cli.Must("restore", site.backup)
	cli.Must("import", "--cluster", "lab", oneRun(t, 1))

	// upToDate reports whether each stream has a leader, and so many more replicas that are current.
	upToDate := func(followers int) func() bool {
		js := client(t, config.URL)
		return func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			current := 0
			for _, name := range []string{stream.JobsStream, stream.RatesStream, "KV_" + stream.CheckpointBucket} {
				found, err := js.Stream(ctx, name)
				if err != nil || found.CachedInfo().Cluster.Leader == "" {
					return false
				}
				for _, replica := range found.CachedInfo().Cluster.Replicas {
					if replica.Current && replica.Lag == 0 {
						current++
					}
				}
			}
			return current >= 3*followers
		}
	}
	require.Eventually(t, upToDate(2), time.Minute, 50*time.Millisecond)
	lost := leaderOfJobs(t, servers)
	lost.Shutdown()
	lost.WaitForShutdown()
	require.Eventually(t, upToDate(1), time.Minute, 50*time.Millisecond)

	cli.Must("import", "--cluster", "lab", oneRun(t, 2))
	assert.Equal(t, "16", value(cli, "SELECT sum(gpu_hours) FROM jobs WHERE cluster = 'lab'"))
	assert.Equal(t, value(site.CLI, "SELECT count() + 2 FROM jobs"), value(cli, "SELECT count() FROM jobs"))
	refilled := with(cli, natsAt(testbed.NATS(t)), "SLUICE_NATS_REPLICAS=1", clickHouseAt(testbed.ClickHouse(t)))
	refilled.Must("restore", backUp(t, cli))
	const digest = "SELECT concat(count(), ' ', " +
		"sum(cityHash64(toString((cluster, job_id, user, billed_rgu))))) FROM jobs"
	assert.Equal(t, value(cli, digest), value(refilled, digest))
}
