package testbed

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"
)

// NATSFromConfig starts a server in this process from the text of a configuration file. Whatever that says, the
// server listens on a free port of loopback and keeps its data in a temporary folder.
func NATSFromConfig(tb testing.TB, config string) *server.Server {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "nats.conf")
	require.NoError(tb, os.WriteFile(path, []byte(config), 0o600))
	return NATSFromFile(tb, path)
}

// NATSFromFile is NATSFromConfig for a file, which may include others.
func NATSFromFile(tb testing.TB, path string) *server.Server {
	tb.Helper()
	options, err := server.ProcessConfigFile(path)
	require.NoError(tb, err)
	options.Host, options.Port, options.HTTPPort = "127.0.0.1", server.RANDOM_PORT, 0
	options.StoreDir, options.NoSigs, options.NoLog = tb.TempDir(), true, true
	started, err := server.NewServer(options)
	require.NoError(tb, err)
	started.Start()
	tb.Cleanup(func() {
		started.Shutdown()
		started.WaitForShutdown()
	})
	require.True(tb, started.ReadyForConnections(time.Minute), "NATS does not listen")
	return started
}

// NATSCluster starts three servers, named n0 to n2, that each add config to their settings, and waits for a leader.
func NATSCluster(tb testing.TB, config string) []*server.Server {
	tb.Helper()
	routes := []string{FreeAddress(tb), FreeAddress(tb), FreeAddress(tb)}
	var servers []*server.Server
	for i, route := range routes {
		servers = append(servers, NATSFromConfig(tb, fmt.Sprintf(
			"%s\nserver_name: n%d\ncluster {name: test, listen: %q, routes: [\"nats://%s\", \"nats://%s\"]}\n",
			config, i, route, routes[(i+1)%3], routes[(i+2)%3])))
	}
	require.Eventually(tb, func() bool {
		for _, s := range servers {
			if s.JetStreamIsLeader() {
				return len(s.JetStreamClusterPeers()) == len(servers)
			}
		}
		return false
	}, time.Minute, 20*time.Millisecond, "the cluster has no leader")
	return servers
}

// FreeAddress returns a host and port on loopback that nothing listens on. The port is above those of embedded servers
// and below those that the kernel hands out, so that neither takes it before its user does.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	const first, count = 30100, 2600
	for range count {
		address := fmt.Sprint("127.0.0.1:", first+nextPort.Add(1)%count)
		if listener, err := net.Listen("tcp", address); err == nil {
			require.NoError(tb, listener.Close())
			return address
		}
	}
	require.FailNow(tb, "no port is free")
	return ""
}

// nextPort rises, so that no two tests of a package get one port. Each package begins somewhere else.
var nextPort atomic.Uint32

func init() { nextPort.Store(uint32(rand.Int32())) }
