package embedded

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCommandsShareServersAndTheFirstMayLeaveFirst(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "données & <more> 100%")
	first := launch(t, dir).attached(t)
	second := launch(t, dir).attached(t)
	assert.True(t, first.started)
	assert.False(t, second.started)
	assert.Equal(t, first.servers, second.servers)

	first.finish(t)
	for _, pid := range second.servers {
		assert.True(t, running(pid))
	}
	second.finish(t)
	for _, pid := range second.servers {
		assert.False(t, running(pid), "a server outlived the last command")
	}
}

func TestCommandsThatStartTogetherStartOneServer(t *testing.T) {
	dir := t.TempDir()
	commands := []*command{launch(t, dir), launch(t, dir), launch(t, dir), launch(t, dir)}
	starters := 0
	for _, c := range commands {
		if c.attached(t).started {
			starters++
		}
		assert.Equal(t, commands[0].servers, c.servers)
	}
	assert.Equal(t, 1, starters)
	for _, c := range commands {
		require.NoError(t, c.input.Close())
	}
	for _, c := range commands {
		require.NoError(t, c.cmd.Wait())
	}
	assert.False(t, running(commands[0].servers[0]) || running(commands[0].servers[1]))
}

func TestAttachingWhileOthersLeave(t *testing.T) {
	dir := t.TempDir()
	for range 2 {
		t.Run("user", func(t *testing.T) {
			t.Parallel()
			for i := range 30 {
				s := openNATS(t, dir)
				js := dialJetStream(t, s)
				_, err := js.AccountInfo(t.Context())
				require.NoError(t, err)
				js.Conn().Close()
				require.NoError(t, s.Close())
				time.Sleep(time.Duration(i%7) * 2 * time.Millisecond)
			}
		})
	}
}

func TestServersEndAfterTheLastCommandIsKilled(t *testing.T) {
	dir := t.TempDir()
	first := launch(t, dir).attached(t)
	last := launch(t, dir).attached(t)
	for _, c := range []*command{first, last} {
		assert.True(t, running(c.servers[0]) && running(c.servers[1]))
		require.NoError(t, syscall.Kill(-c.cmd.Process.Pid, syscall.SIGKILL))
		require.Error(t, c.cmd.Wait())
	}
	eventually(t, func() bool { return !running(last.servers[0]) && !running(last.servers[1]) })

	next := launch(t, dir).attached(t)
	assert.True(t, next.started)
	next.finish(t)
}

func TestServersOutlastASignalToTheWholeService(t *testing.T) {
	c := launch(t, t.TempDir()).attached(t)
	for _, pid := range c.servers {
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP} {
			require.NoError(t, syscall.Kill(pid, signal))
		}
	}
	require.Never(t, func() bool {
		return !running(c.servers[0]) || !running(c.servers[1])
	}, 300*time.Millisecond, 10*time.Millisecond)
	c.finish(t)
}

// killAndAwaitRestart kills the server after the command that started it has left, so that another must restart it.
func killAndAwaitRestart(t *testing.T, starter, other *Server) {
	t.Helper()
	require.NoError(t, starter.Close())
	killed := pidOf(t, other)
	require.NoError(t, syscall.Kill(killed, syscall.SIGKILL))
	eventually(t, func() bool {
		pid, err := other.PID()
		return err == nil && pid != killed
	})
}

func TestKilledNATSComesBackWithItsMessages(t *testing.T) {
	dir := t.TempDir()
	starter, other := openNATS(t, dir), openNATS(t, dir)
	js := dialJetStream(t, other)
	// The stream's limit is above any disk's free space.
	_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "jobs", MaxBytes: 1 << 48})
	require.NoError(t, err)
	_, err = js.Publish(t.Context(), "jobs", make([]byte, natsMaxPayload-1024))
	require.NoError(t, err)

	killAndAwaitRestart(t, starter, other)
	eventually(t, func() bool { return js.Conn().Stats().Reconnects > 0 && js.Conn().IsConnected() })
	ack, err := js.Publish(t.Context(), "jobs", nil)
	require.NoError(t, err)
	assert.EqualValues(t, 2, ack.Sequence)
}

func TestKilledEngineComesBackWithItsRows(t *testing.T) {
	dir := t.TempDir()
	starter, other := openEngine(t, dir), openEngine(t, dir)
	sql(t, other, "CREATE DATABASE sluice", "CREATE TABLE sluice.t (n UInt64) ORDER BY n")
	conn := dial(t, other.URL)
	require.NoError(t, conn.Exec(t.Context(), "INSERT INTO sluice.t SELECT * FROM numbers(1000)"))

	killAndAwaitRestart(t, starter, other)
	var rows uint64
	require.NoError(t, conn.QueryRow(t.Context(), "SELECT count() FROM sluice.t").Scan(&rows))
	assert.EqualValues(t, 1000, rows)
}

func TestAddressesAreKeptUntilAPortIsTaken(t *testing.T) {
	dir := t.TempDir()
	first := openEngine(t, dir)
	sql(t, first, "CREATE TABLE t (n UInt8) ORDER BY n", "INSERT INTO t VALUES (7)")
	require.NoError(t, first.Close())
	second := openEngine(t, dir)
	assert.True(t, second.Started)
	assert.Equal(t, []string{first.URL, first.ReaderURL}, []string{second.URL, second.ReaderURL})
	require.NoError(t, second.Close())

	taken, err := net.Listen("tcp", parse(t, first.HTTPURL).Host)
	require.NoError(t, err)
	defer taken.Close()
	moved := openEngine(t, dir)
	assert.NotEqual(t, parse(t, first.HTTPURL).Host, parse(t, moved.HTTPURL).Host)
	assert.NotEqual(t, parse(t, first.ReaderURL).User, parse(t, moved.ReaderURL).User)
	assert.Equal(t, "7", sql(t, moved, "SELECT n FROM t"))
}

func TestRestartOnATakenPortFailsAndIsRetried(t *testing.T) {
	for name, open := range map[string]func(*testing.T, string) *Server{"nats": openNATS, "clickhouse": openEngine} {
		t.Run(name, func(t *testing.T) {
			s := open(t, t.TempDir())
			var taken net.Listener
			// Holding the gate keeps the supervisor from restarting the server first.
			err := s.gated(t.Context(), func(ctx context.Context) error {
				require.NoError(t, syscall.Kill(pidOf(t, s), syscall.SIGKILL))
				<-s.child.ended
				var err error
				taken, err = net.Listen("tcp", parse(t, s.URL).Host)
				require.NoError(t, err)
				return s.ensureRunning(ctx, false)
			})
			require.ErrorIs(t, err, errEndedEarly)
			assert.ErrorContains(t, err, "ddress already in use")
			require.NoError(t, taken.Close())
			eventually(t, func() bool { _, err := s.PID(); return err == nil })
		})
	}
}

func TestDamagedAccessFileIsReplaced(t *testing.T) {
	dir := t.TempDir()
	first := openNATS(t, dir)
	require.NoError(t, first.Close())
	require.NoError(t, os.Truncate(first.folder.path(accessFile), 5))
	assert.True(t, dialJetStream(t, openNATS(t, dir)).Conn().IsConnected())
}

func TestInterruptedStartLeavesNoServer(t *testing.T) {
	dir := t.TempDir()
	_, err := Library(t.Context(), os.Stderr)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = ClickHouse(ctx, dir, nil)
	require.ErrorIs(t, err, context.Canceled)
	alive, err := folder(filepath.Join(dir, "clickhouse")).serverAlive()
	require.NoError(t, err)
	assert.False(t, alive)
}

func TestAnotherHostIsRefusedUntilItsMarkIsStale(t *testing.T) {
	dir := t.TempDir()
	f, err := makeFolder(dir, natsKind.name)
	require.NoError(t, err)
	require.NoError(t, f.replace(hostFile, []byte("login2.example.org")))
	_, err = NATS(t.Context(), dir)
	require.ErrorContains(t, err, "in use on host login2.example.org")
	assert.ErrorContains(t, err, "SLUICE_DATA_DIR")

	stale := time.Now().Add(-heartbeatLifetime - time.Second)
	require.NoError(t, os.Chtimes(f.path(hostFile), stale, stale))
	s := openNATS(t, dir)
	self, err := os.Hostname()
	require.NoError(t, err)
	host, _, err := f.readHeartbeat()
	require.NoError(t, err)
	assert.Equal(t, self, host)

	require.NoError(t, s.Close())
	assert.NoFileExists(t, f.path(hostFile), "another host may follow at once")
}

func TestServerKeepsItsMarkFresh(t *testing.T) {
	t.Parallel()
	s := openNATS(t, t.TempDir())
	stale := time.Now().Add(-time.Hour)
	require.NoError(t, os.Chtimes(s.folder.path(hostFile), stale, stale))
	eventually(t, func() bool {
		_, age, err := s.folder.readHeartbeat()
		return err == nil && age < heartbeatLifetime
	})
}

func TestServerEndsWhenItsFolderIsReplaced(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	old := pidOf(t, openNATS(t, dir))
	require.NoError(t, os.RemoveAll(dir))
	successor := pidOf(t, openNATS(t, dir))
	eventually(t, func() bool { return !running(old) })
	assert.True(t, running(successor))
}

// BenchmarkAttachAndClose is what the servers add to a one-shot command, when it must start them and when they are up.
func BenchmarkAttachAndClose(b *testing.B) {
	dir := b.TempDir()
	cycle := func(b *testing.B) {
		for b.Loop() {
			broker, engine, err := attachBoth(b.Context(), dir)
			require.NoError(b, err)
			require.NoError(b, closeBoth(broker, engine))
		}
	}
	b.Run("cold", cycle)
	broker, engine, err := attachBoth(b.Context(), dir)
	require.NoError(b, err)
	b.Run("warm", cycle)
	require.NoError(b, closeBoth(broker, engine))
}
