// Package testbed gives tests real servers and the real binary. A package that uses it calls Main from its TestMain.
package testbed

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/embedded"
)

var (
	// scratch holds what the package's tests share. Main makes and removes it.
	scratch string
	// engine is set once a test has asked for ClickHouse.
	engine    *embedded.Server
	databases atomic.Int64
)

var startEngine = sync.OnceValue(func() (err error) {
	engine, err = embedded.ClickHouse(context.Background(), scratch, os.Stderr)
	return err
})

// Main runs the package's tests, stops the servers that they shared, and exits.
func Main(m *testing.M) {
	embedded.ServeIfChild()
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "testbed:", err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (code int, err error) {
	if scratch, err = os.MkdirTemp("", "sluice-test-"); err != nil {
		return 0, err
	}
	code = m.Run()
	if engine != nil {
		err = engine.Close()
	}
	return code, errors.Join(err, os.RemoveAll(scratch))
}

func requireMain(tb testing.TB) {
	tb.Helper()
	require.NotEmpty(tb, scratch, "the package's TestMain must call testbed.Main")
}

// NATS returns the URL of a JetStream server that is this test's alone.
func NATS(tb testing.TB) string {
	tb.Helper()
	requireMain(tb)
	server, err := embedded.NATS(tb.Context(), tb.TempDir())
	require.NoError(tb, err)
	closeAfter(tb, server)
	return server.URL
}

// ClickHouse returns a native URL that names a new database, not yet created.
// The package's tests share its engine.
func ClickHouse(tb testing.TB) string {
	tb.Helper()
	requireMain(tb)
	require.NoError(tb, startEngine())
	address, err := url.Parse(engine.URL)
	require.NoError(tb, err)
	address.Path = fmt.Sprintf("/test_%d", databases.Add(1))
	return address.String()
}

func closeAfter(tb testing.TB, server *embedded.Server) {
	tb.Cleanup(func() { require.NoError(tb, server.Close()) })
}
