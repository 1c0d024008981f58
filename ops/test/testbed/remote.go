package testbed

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// NewRemoteCLI returns a CLI whose commands use the given servers, and start none.
func NewRemoteCLI(tb testing.TB, natsURL, clickHouseURL string) *CLI {
	tb.Helper()
	c := &CLI{tb: tb, binary: Binary(tb), DataDir: tb.TempDir()}
	c.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "SLUICE_") })
	c.Env = append(c.Env, "SLUICE_DATA_DIR="+c.DataDir, "SLUICE_NATS_URL="+natsURL, "SLUICE_CLICKHOUSE_URL="+clickHouseURL)
	return c
}
