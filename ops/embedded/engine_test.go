package embedded

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEngineSurvivesRoughClients(t *testing.T) {
	s := openEngine(t, t.TempDir())
	pid := pidOf(t, s)
	const slow = "SELECT sleepEachRow(0.01) FROM numbers(200) SETTINGS max_block_size = 1"
	conn := dial(t, s.URL)

	var socket *net.TCPConn
	options, err := clickhouse.ParseDSN(s.URL)
	require.NoError(t, err)
	options.Auth.Database = ""
	options.DialContext = func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		socket, _ = conn.(*net.TCPConn)
		return conn, err
	}

	for range 20 {
		ctx, cancel := context.WithCancel(t.Context())
		rows, err := conn.Query(ctx, slow)
		require.NoError(t, err)
		cancel()
		_ = rows.Close()

		ctx, cancel = context.WithTimeout(t.Context(), 15*time.Millisecond)
		_, err = ask(ctx, s.HTTPURL, slow)
		cancel()
		require.ErrorIs(t, err, context.DeadlineExceeded)

		reset, err := clickhouse.Open(options)
		require.NoError(t, err)
		rows, err = reset.Query(t.Context(), slow)
		require.NoError(t, err)
		require.NoError(t, socket.SetLinger(0))
		require.NoError(t, socket.Close())
		_ = rows.Close()
		_ = reset.Close()

		require.Error(t, dial(t, "clickhouse://sluice:wrong@"+parse(t, s.URL).Host).Ping(t.Context()))
		_, err = ask(t.Context(), "http://sluice:wrong@"+parse(t, s.HTTPURL).Host, "SELECT 1")
		require.Error(t, err)
	}
	sql(t, s, "KILL QUERY WHERE query LIKE 'SELECT sleepEachRow%' SYNC")
	assert.Equal(t, pid, pidOf(t, s))
}

func TestEngineKeepsUTC(t *testing.T) {
	t.Setenv("TZ", "Asia/Tokyo")
	assert.Equal(t, "UTC", sql(t, openEngine(t, t.TempDir()), "SELECT timezone()"))
}

func TestQueryPastTheMemoryLimitSpillsOrFails(t *testing.T) {
	s := openEngine(t, configured(t, "<max_server_memory_usage>700000000</max_server_memory_usage>"))
	pid := pidOf(t, s)
	const gigabyte = "(SELECT number, repeat(toString(number % 10), 1000) AS text FROM numbers(1000000))"
	small := " SETTINGS max_block_size = 4096, max_threads = 2"
	sql(t, s, "SELECT * FROM "+gigabyte+" ORDER BY -number"+small+" FORMAT Null")
	_, err := ask(t.Context(), s.HTTPURL, "SELECT length(groupArray(text)) FROM "+gigabyte+small)
	require.ErrorContains(t, err, "MEMORY_LIMIT_EXCEEDED")
	assert.Equal(t, pid, pidOf(t, s))
}

func TestShortCommandsAloneKeepPartsFew(t *testing.T) {
	dir := t.TempDir()
	s := openEngine(t, dir)
	// With the merges held back, these parts are all left for the next start.
	sql(t, s, "CREATE TABLE t (n UInt64) ORDER BY n SETTINGS old_parts_lifetime = 1", "SYSTEM STOP MERGES")
	for range 20 {
		sql(t, s, "INSERT INTO t SELECT rand64() FROM numbers(100000)")
	}
	require.NoError(t, s.Close())
	partsOnDisk := func() int {
		parts, err := filepath.Glob(s.folder.path("data/store/*/*/all_*"))
		require.NoError(t, err)
		return len(parts)
	}
	require.Equal(t, 20, partsOnDisk())

	for began := time.Now(); partsOnDisk() > 5; {
		require.Less(t, time.Since(began), time.Minute, "%d parts are left", partsOnDisk())
		require.NoError(t, openEngine(t, dir).Close())
	}
	assert.Equal(t, "2000000", sql(t, openEngine(t, dir), "SELECT count() FROM t WHERE NOT ignore(n)"))
}

func TestDistributedTableOverTwoEngines(t *testing.T) {
	shards := []*Server{openEngine(t, t.TempDir()), openEngine(t, t.TempDir())}
	cluster := ""
	for _, shard := range shards {
		sql(t, shard, "CREATE TABLE t (n UInt64) ORDER BY n")
		a, err := shard.folder.readAccess()
		require.NoError(t, err)
		cluster += fmt.Sprintf("<shard><replica><host>%s</host><port>%d</port>"+
			"<user>%s</user><password>%s</password></replica></shard>",
			loopback, a.Port, ownerUser, a.Password)
	}
	front := openEngine(t, configured(t, "<remote_servers><pair>"+cluster+"</pair></remote_servers>"))
	assert.Equal(t, "100", sql(t, front, "CREATE TABLE d (n UInt64) ENGINE = Distributed(pair, default, t, n)",
		"INSERT INTO d SELECT * FROM numbers(100)", "SELECT count() FROM d"))
	for _, shard := range shards {
		assert.Equal(t, "50", sql(t, shard, "SELECT count() FROM t"))
	}
}

func TestFailedStartShowsTheCause(t *testing.T) {
	_, err := ClickHouse(t.Context(), configured(t, "<unclosed>"), nil)
	require.ErrorIs(t, err, errEndedEarly)
	assert.ErrorContains(t, err, "test.xml")
}
