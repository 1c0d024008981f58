package faults

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/embedded"
	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/pipeline/stream"
)

// pipeline is scrapers and workers of the real binary, at work on a busy cluster and on one with a long backfill.
type pipeline struct {
	*testSite
	cli               *testbed.CLI
	random            *rand.Rand
	scrapers, workers []*service
	// rates are the commands that have yet to succeed. They re-price the past in the midst of the faults.
	rates [][]string
}

// size is how much a pipeline has to do, and with how many processes.
type size struct {
	// copies is the number of scrapers, and that of workers.
	copies                      int
	backfillDays, weightChanges int
}

// modest is enough for a fault of the servers, since TestKills has the processes race each other.
var modest = size{copies: 1, backfillDays: 2}

func startPipeline(t *testing.T, natsURL, clickhouseURL string, of size, env ...string) *pipeline {
	busy := liveNode("busy", 10*time.Minute, 3000)
	deep := liveNode("deep", time.Duration(of.backfillDays)*24*time.Hour, of.backfillDays*500)
	deep.MaxWindow, deep.Restricted = 7*time.Hour, true
	busy.WeightChanges, deep.WeightChanges = of.weightChanges, of.weightChanges
	p := &pipeline{
		// Each call of a fake sacct simulates its cluster anew, so more jobs or scrapes would only starve the rest.
		testSite: newSite(t, 2*time.Second, busy, deep),
		cli:      testbed.NewRemoteCLI(t, natsURL, clickhouseURL),
		random:   rand.New(rand.NewPCG(*seed, 0)),
	}
	p.rates = p.rateCommands()
	p.cli.Env = append(append(p.cli.Env, env...), "SLUICE_CONFIG="+p.path("site.yaml"))
	for i := range of.copies {
		p.workers = append(p.workers, startService(t, fmt.Sprint("worker", i), func() *exec.Cmd {
			return p.cli.Command("work")
		}))
		p.scrapers = append(p.scrapers, startService(t, fmt.Sprint("scraper", i), func() *exec.Cmd {
			return p.cli.Command("scrape")
		}))
	}
	return p
}

func (p *pipeline) pause(most time.Duration) { time.Sleep(time.Duration(p.random.Int64N(int64(most)))) }

// addRates tries one of the remaining commands. It may well fail.
func (p *pipeline) addRates() {
	if len(p.rates) == 0 {
		return
	}
	command := p.cli.Command(p.rates[0]...)
	require.NoError(p.tb, command.Start())
	defer time.AfterFunc(2*time.Second, func() { _ = command.Process.Kill() }).Stop()
	if command.Wait() == nil {
		p.rates = p.rates[1:]
	}
}

// eventually runs a command until it succeeds: servers may still be recovering.
func (p *pipeline) eventually(args ...string) {
	p.tb.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		result := p.cli.Run(args...)
		if result.Code == 0 {
			return
		}
		require.True(p.tb, time.Now().Before(deadline), "sluice %q: %s", args, result.Stderr)
	}
}

// finish lets the pipeline catch up, and compares the ledger with the truth. No
// sweep is due yet, so a run that was acknowledged and then lost stays lost.
func (p *pipeline) finish() {
	p.freeze()
	for _, scraper := range p.scrapers {
		scraper.stop()
	}
	for _, command := range p.rates {
		p.eventually(command...)
	}
	p.eventually("scrape", "--once")
	p.requireTruth(p.cli)
}

// startBroker starts an embedded NATS, which the test process restarts when it dies.
func startBroker(t *testing.T, dir string) *embedded.Server {
	broker, err := embedded.NATS(t.Context(), dir)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, broker.Close()) })
	return broker
}

// startEngine does the same with ClickHouse.
func startEngine(t *testing.T, dir string) *embedded.Server {
	engine, err := embedded.ClickHouse(t.Context(), dir, os.Stderr)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	return engine
}

func killServer(server *embedded.Server) bool {
	pid, err := server.PID()
	return err == nil && syscall.Kill(pid, syscall.SIGKILL) == nil
}

// behindProxy returns a proxy to a server, and the server's URL through it.
func behindProxy(t *testing.T, serverURL string) (*toxiproxy.Proxy, string) {
	target, err := url.Parse(serverURL)
	require.NoError(t, err)
	api := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	proxy := toxiproxy.NewProxy(api, target.Scheme, testbed.FreeAddress(t), target.Host)
	require.NoError(t, proxy.Start())
	t.Cleanup(proxy.Stop)
	target.Host = proxy.Listen
	return proxy, target.String()
}

// cut drops the answers for a while, so that writes land unacknowledged, and then every connection.
func (p *pipeline) cut(proxy *toxiproxy.Proxy) {
	const deaf = `{"name":"deaf","type":"timeout","stream":"downstream","attributes":{"timeout":0}}`
	_, err := proxy.Toxics.AddToxicJson(strings.NewReader(deaf))
	require.NoError(p.tb, err)
	p.pause(time.Second)
	proxy.Stop()
	proxy.Toxics.ResetToxics(p.tb.Context())
	require.NoError(p.tb, proxy.Start())
}

// onJobsStream calls try with the jobs stream's state until it reports success.
func onJobsStream(t *testing.T, natsURL string, try func(jetstream.JetStream, *jetstream.StreamInfo) bool) {
	conn, err := nats.Connect(natsURL, nats.RetryOnFailedConnect(true), nats.ReconnectWait(100*time.Millisecond))
	require.NoError(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(time.Second))
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		jobs, err := js.Stream(t.Context(), stream.JobsStream)
		return err == nil && try(js, jobs.CachedInfo())
	}, time.Minute, 50*time.Millisecond)
}

// awaitMessages waits until the jobs stream has more than so many.
func awaitMessages(t *testing.T, natsURL string, count uint64) {
	onJobsStream(t, natsURL, func(_ jetstream.JetStream, info *jetstream.StreamInfo) bool {
		return info.State.Msgs > count
	})
}

func limitStream(t *testing.T, natsURL string, bytes int64) {
	onJobsStream(t, natsURL, func(js jetstream.JetStream, info *jetstream.StreamInfo) bool {
		info.Config.MaxBytes = bytes
		_, err := js.UpdateStream(t.Context(), info.Config)
		return err == nil
	})
}

func TestKills(t *testing.T) {
	t.Parallel()
	broker, engine := startBroker(t, t.TempDir()), startEngine(t, t.TempDir())
	natsProxy, natsURL := behindProxy(t, broker.URL)
	engineProxy, engineURL := behindProxy(t, engine.URL)
	p := startPipeline(t, natsURL, engineURL, size{copies: 2, backfillDays: 4 + *kills/4, weightChanges: 2})
	victims := []struct {
		name string
		kill func() bool
	}{
		{"scraper", func() bool { return p.scrapers[p.random.IntN(2)].kill() }},
		{"worker", func() bool { return p.workers[p.random.IntN(2)].kill() }},
		{"NATS", func() bool { return killServer(broker) }},
		{"ClickHouse", func() bool { return killServer(engine) }},
	}
	done := map[string]int{}
	for round := 0; round*len(victims) < *kills; round++ {
		for _, i := range p.random.Perm(len(victims)) {
			p.pause(2 * time.Second)
			require.Eventually(t, victims[i].kill, time.Minute, 50*time.Millisecond, "no %s to kill", victims[i].name)
			done[victims[i].name]++
		}
		p.pause(2 * time.Second)
		p.cut([]*toxiproxy.Proxy{natsProxy, engineProxy}[round%2])
		done["cut"]++
		p.addRates()
	}
	p.finish()
	t.Log(done)
}

func TestFullStream(t *testing.T) {
	t.Parallel()
	natsURL := testbed.NATS(t)
	_, err := testbed.Streams(t, natsURL).Ensure(t.Context())
	require.NoError(t, err)
	limitStream(t, natsURL, 50<<10)
	p := startPipeline(t, natsURL, testbed.ClickHouse(t), modest)
	result := p.cli.Run("scrape", "--once")
	require.Equal(t, 1, result.Code)
	require.Contains(t, result.Stderr, "maximum bytes exceeded")
	limitStream(t, natsURL, -1)
	p.finish()
}

func TestOneNodeOfThreeIsLost(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	routes := []string{testbed.FreeAddress(t), testbed.FreeAddress(t), testbed.FreeAddress(t)}
	var urls []string
	nodes := map[string]*service{}
	for i, route := range routes {
		name, address := fmt.Sprint("n", i), testbed.FreeAddress(t)
		config := filepath.Join(dir, name+".conf")
		require.NoError(t, os.WriteFile(config,
			fmt.Appendf(nil, `server_name: %s, listen: %q, jetstream {store_dir: %q, sync_interval: always}
			cluster {name: faults, listen: %q, routes: ["nats://%s", "nats://%s"]}`,
				name, address, filepath.Join(dir, name), route, routes[(i+1)%3], routes[(i+2)%3]), 0o600))
		nodes[name] = startService(t, name, func() *exec.Cmd { return exec.Command(os.Args[0], nodeArgument, config) })
		urls = append(urls, "nats://"+address)
	}
	p := startPipeline(t, strings.Join(urls, ","), testbed.ClickHouse(t), modest, "SLUICE_NATS_REPLICAS=3")
	var leader string
	var stored uint64
	onJobsStream(t, strings.Join(urls, ","), func(_ jetstream.JetStream, info *jetstream.StreamInfo) bool {
		leader, stored = info.Cluster.Leader, info.State.Msgs
		return len(info.Cluster.Replicas) == 2 && info.State.Msgs > 5
	})
	nodes[leader].stop()
	// The services must go on by themselves, under a new leader.
	awaitMessages(t, strings.Join(urls, ","), stored+1)
	p.finish()
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	for victim, start := range map[string]func(t *testing.T, small string) (natsURL, engineURL string){
		"NATS": func(t *testing.T, small string) (string, string) {
			return startBroker(t, small).URL, testbed.ClickHouse(t)
		},
		"ClickHouse": func(t *testing.T, small string) (string, string) {
			return testbed.NATS(t), startEngine(t, small).URL
		},
	} {
		t.Run(victim, func(t *testing.T) {
			t.Parallel()
			small := t.TempDir()
			fixture.Require(t, exec.Command("mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", small).Run() == nil,
				"root, to mount a small disk")
			t.Cleanup(func() { require.NoError(t, exec.Command("umount", "--lazy", small).Run()) })
			natsURL, engineURL := start(t, small)
			p := startPipeline(t, natsURL, engineURL, modest)
			awaitMessages(t, natsURL, 5)

			ballast := filepath.Join(small, "ballast")
			require.ErrorIs(t, os.WriteFile(ballast, make([]byte, 64<<20), 0o600), syscall.ENOSPC)
			time.Sleep(3 * time.Second)
			require.NoError(t, os.Remove(ballast))
			p.finish()
		})
	}
}
