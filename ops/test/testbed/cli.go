package testbed

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/embedded"
	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
)

// startEnv is the environment before any test changed HOME or PATH, which would hide Go's caches from the build.
var startEnv = os.Environ()

var binary struct {
	once sync.Once
	path string
	err  error
}

// Binary returns the path of the sluice command, which is built once for the package's tests.
func Binary(tb testing.TB) string {
	tb.Helper()
	requireMain(tb)
	root := fixture.Root(tb)
	binary.once.Do(func() {
		binary.path = filepath.Join(scratch, "sluice")
		// Unlike `go build`, `go run` caches what it links, so the packages' tests share one link.
		build := exec.Command("go", "run", "-exec", "cp -t '"+scratch+"'", "./cmd/sluice")
		build.Dir, build.Env = root, startEnv
		if output, err := build.CombinedOutput(); err != nil {
			binary.err = fmt.Errorf("building sluice: %w\n%s", err, output)
		}
	})
	require.NoError(tb, binary.err)
	return binary.path
}

// CLI runs the sluice command on a data folder of its own.
type CLI struct {
	// Env is the commands' whole environment. Append to it: the last value of a name wins.
	Env     []string
	DataDir string

	tb     testing.TB
	binary string
}

// Result is what a finished command printed, and its exit status.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// newCLI returns commands that see none of the caller's SLUICE_ variables.
func newCLI(tb testing.TB, env ...string) *CLI {
	tb.Helper()
	c := &CLI{tb: tb, binary: Binary(tb), DataDir: tb.TempDir()}
	c.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "SLUICE_") })
	c.Env = append(append(c.Env, "SLUICE_DATA_DIR="+c.DataDir), env...)
	return c
}

// NewRemoteCLI returns a CLI whose commands use the given servers, and start none.
func NewRemoteCLI(tb testing.TB, natsURL, clickHouseURL string) *CLI {
	tb.Helper()
	return newCLI(tb, "SLUICE_NATS_URL="+natsURL, "SLUICE_CLICKHOUSE_URL="+clickHouseURL)
}

// NewColdCLI makes an empty data folder, whose servers each command starts and stops.
func NewColdCLI(tb testing.TB) *CLI {
	tb.Helper()
	library, err := embedded.Library(tb.Context(), os.Stderr)
	require.NoError(tb, err)
	return newCLI(tb, "CHDB_LIB_PATH="+library)
}

// NewCLI makes an empty data folder and keeps its servers up until the test ends, so that each command is quick.
func NewCLI(tb testing.TB) *CLI {
	tb.Helper()
	c := NewColdCLI(tb)
	nats, err := embedded.NATS(tb.Context(), c.DataDir)
	require.NoError(tb, err)
	closeAfter(tb, nats)
	clickhouse, err := embedded.ClickHouse(tb.Context(), c.DataDir, nil)
	require.NoError(tb, err)
	closeAfter(tb, clickhouse)
	return c
}

// Command prepares a command, which is killed if it still runs when the test ends.
func (c *CLI) Command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(c.tb.Context(), c.binary, args...)
	cmd.Env = slices.Clone(c.Env)
	return cmd
}

// Run runs a command to its end, whatever its exit status.
func (c *CLI) Run(args ...string) Result {
	c.tb.Helper()
	var stdout, stderr strings.Builder
	cmd := c.Command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		require.NoError(c.tb, err)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// Must runs a command that has to succeed, and returns its standard output.
func (c *CLI) Must(args ...string) string {
	c.tb.Helper()
	result := c.Run(args...)
	require.Zero(c.tb, result.Code, "sluice %s\n%s%s", strings.Join(args, " "), result.Stdout, result.Stderr)
	return result.Stdout
}
