package testbed_test

import (
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestEachNATSIsEmpty(t *testing.T) {
	for range 2 {
		conn, err := nats.Connect(testbed.NATS(t))
		require.NoError(t, err)
		t.Cleanup(conn.Close)
		js, err := jetstream.New(conn)
		require.NoError(t, err)
		stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "jobs"})
		require.NoError(t, err)
		assert.Zero(t, stream.CachedInfo().State.Msgs)
		_, err = js.Publish(t.Context(), "jobs", nil)
		require.NoError(t, err)
	}
}

func TestEachDatabaseIsNew(t *testing.T) {
	for range 2 {
		options, err := clickhouse.ParseDSN(testbed.ClickHouse(t))
		require.NoError(t, err)
		name := options.Auth.Database
		options.Auth.Database = ""
		conn, err := clickhouse.Open(options)
		require.NoError(t, err)
		require.NoError(t, conn.Exec(t.Context(), "CREATE DATABASE "+name))
		require.NoError(t, conn.Close())
	}
}

func TestADatabaseIsUsedAgainOnlyEmptyAndWhole(t *testing.T) {
	var urls []string
	for _, statement := range []string{"INSERT INTO watermarks (name) VALUES ('left')", "DROP VIEW jobs", "SELECT 1"} {
		t.Run(statement, func(t *testing.T) {
			urls = append(urls, testbed.EmptyDatabase(t))
			options, err := clickhouse.ParseDSN(urls[len(urls)-1])
			require.NoError(t, err)
			conn, err := clickhouse.Open(options)
			require.NoError(t, err)
			defer conn.Close()
			require.NoError(t, conn.Exec(t.Context(), "SELECT throwIf(count() > 0) FROM watermarks"))
			require.NoError(t, conn.Exec(t.Context(), statement))
		})
	}
	assert.Equal(t, urls[0], urls[1])
	assert.NotEqual(t, urls[1], urls[2])
}
