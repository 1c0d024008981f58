package embedded

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

// commandVariable names a data folder, and makes the test binary act as a command on it.
const commandVariable = "EMBEDDED_TEST_COMMAND"

func TestMain(m *testing.M) {
	ServeIfChild()
	if dir := os.Getenv(commandVariable); dir != "" {
		if err := actAsCommand(dir); err != nil {
			log.Fatal(err)
		}
		return
	}
	m.Run()
}

// actAsCommand attaches to both servers, reports on them, and uses both once more when its input ends.
func actAsCommand(dir string) error {
	ctx := context.Background()
	broker, engine, err := attachBoth(ctx, dir)
	if err != nil {
		return err
	}
	brokerPID, err := broker.PID()
	if err != nil {
		return err
	}
	enginePID, err := engine.PID()
	if err != nil {
		return err
	}
	conn, err := nats.Connect(broker.URL, nats.NoReconnect())
	if err != nil {
		return err
	}
	fmt.Println(brokerPID, enginePID, engine.Started)
	if _, err := io.Copy(io.Discard, os.Stdin); err != nil {
		return err
	}
	if err := conn.Flush(); err != nil {
		return err
	}
	conn.Close()
	if _, err := ask(ctx, engine.HTTPURL, "SELECT 1"); err != nil {
		return err
	}
	return closeBoth(broker, engine)
}

func attachBoth(ctx context.Context, dir string) (broker, engine *Server, err error) {
	var both errgroup.Group
	both.Go(func() (err error) { broker, err = NATS(ctx, dir); return err })
	both.Go(func() (err error) { engine, err = ClickHouse(ctx, dir, os.Stderr); return err })
	err = both.Wait()
	return broker, engine, err
}

func closeBoth(broker, engine *Server) error {
	var both errgroup.Group
	both.Go(broker.Close)
	both.Go(engine.Close)
	return both.Wait()
}

// command is another process that uses a data folder.
type command struct {
	cmd     *exec.Cmd
	input   io.Closer
	report  io.Reader
	stderr  strings.Builder
	servers [2]int // process ids
	started bool
}

func launch(t *testing.T, dir string) *command {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	c := &command{cmd: exec.CommandContext(t.Context(), self)}
	c.cmd.Env = append(os.Environ(), commandVariable+"="+dir)
	// Wait returns only once every holder of this pipe has closed it,
	// so a server that inherited it would hang the test.
	c.cmd.Stderr = &c.stderr
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	c.input, err = c.cmd.StdinPipe()
	require.NoError(t, err)
	c.report, err = c.cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, c.cmd.Start())
	return c
}

func (c *command) attached(t *testing.T) *command {
	t.Helper()
	if _, err := fmt.Fscanln(bufio.NewReader(c.report), &c.servers[0], &c.servers[1], &c.started); err != nil {
		t.Fatal(err, c.cmd.Wait(), c.stderr.String())
	}
	return c
}

func (c *command) finish(t *testing.T) {
	t.Helper()
	require.NoError(t, c.input.Close())
	err := c.cmd.Wait()
	require.NoError(t, err, c.stderr.String())
}

// running is false for a zombie too: an orphan stays one where nothing reaps it, as in many containers.
func running(pid int) bool {
	program, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return err == nil && len(program) > 0
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, 10*time.Millisecond)
}

func openNATS(t *testing.T, dir string) *Server {
	t.Helper()
	s, err := NATS(t.Context(), dir)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func openEngine(t *testing.T, dir string) *Server {
	t.Helper()
	s, err := ClickHouse(t.Context(), dir, os.Stderr)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// configured returns a new data folder whose engine has extra settings.
func configured(t *testing.T, settings string) string {
	t.Helper()
	dir := t.TempDir()
	extra := filepath.Join(dir, "clickhouse", "config.d")
	require.NoError(t, os.MkdirAll(extra, 0o700))
	require.NoError(t,
		os.WriteFile(filepath.Join(extra, "test.xml"), []byte("<clickhouse>"+settings+"</clickhouse>"), 0o600))
	return dir
}

func pidOf(t *testing.T, s *Server) int {
	t.Helper()
	pid, err := s.PID()
	require.NoError(t, err)
	return pid
}

func parse(t *testing.T, address string) *url.URL {
	t.Helper()
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	return parsed
}

// sql runs statements in turn, and returns the last one's answer.
func sql(t *testing.T, s *Server, statements ...string) (answer string) {
	t.Helper()
	for _, statement := range statements {
		var err error
		answer, err = ask(t.Context(), s.HTTPURL+"?async_insert=0", statement)
		require.NoError(t, err, statement)
	}
	return answer
}

// dial connects by the native protocol, to the default database.
func dial(t *testing.T, address string) clickhouse.Conn {
	t.Helper()
	options, err := clickhouse.ParseDSN(strings.TrimSuffix(address, database))
	require.NoError(t, err)
	conn, err := clickhouse.Open(options)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func dialJetStream(t *testing.T, s *Server) jetstream.JetStream {
	t.Helper()
	conn, err := nats.Connect(s.URL, nats.MaxReconnects(-1), nats.ReconnectWait(10*time.Millisecond))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	return js
}
