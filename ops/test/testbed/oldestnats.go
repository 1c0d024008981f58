package testbed

import (
	"net"
	"os/exec"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
)

// OldestNATS starts nats-server 2.10 with its default limits, which include messages of 1 MB, and returns its URL.
func OldestNATS(tb testing.TB) string {
	tb.Helper()
	address := FreeAddress(tb)
	host, port, err := net.SplitHostPort(address)
	require.NoError(tb, err)
	program := fixture.Debian13(tb, "usr/sbin/nats-server")
	server := exec.Command(program, "-a", host, "-p", port, "-js", "-sd", tb.TempDir())
	require.NoError(tb, server.Start())
	tb.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	var conn *nats.Conn
	require.Eventually(tb, func() bool {
		conn, err = nats.Connect(address)
		return err == nil
	}, time.Minute, 20*time.Millisecond)
	defer conn.Close()
	require.Regexp(tb, `^2\.10\.`, conn.ConnectedServerVersion())
	return "nats://" + address
}
