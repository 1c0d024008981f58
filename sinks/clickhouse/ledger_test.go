package clickhouse_test

import (
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/proto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
)

func exec(t *testing.T, ledger *clickhouse.Ledger, statement string) {
	t.Helper()
	require.NoError(t, ledger.Conn().Exec(t.Context(), statement))
}

func oneRun(id uint64) *schemas.Job {
	const at = 1717200005
	return &schemas.Job{JobId: id, Submit: at, Start: at, End: at + 9, Elapsed: 9, State: "COMPLETED"}
}

func TestServersBeforeTheOldestAreRefused(t *testing.T) {
	for _, version := range []proto.Version{{Major: 24, Minor: 12}, {Major: 25, Minor: 7, Patch: 9}} {
		err := clickhouse.CheckServerVersion(version)
		assert.ErrorIs(t, err, schemas.ErrIncompatible)
		assert.ErrorContains(t, err, "sluice needs 25.8 or later")
	}
	for _, version := range []proto.Version{{Major: 25, Minor: 8}, {Major: 25, Minor: 12}, {Major: 26, Minor: 1}} {
		assert.NoError(t, clickhouse.CheckServerVersion(version))
	}
}

func TestAMigrationMayBeRepeated(t *testing.T) {
	p := testbed.NewPipeline(t)
	p.Publish("c", oneRun(1))
	p.CatchUp()
	state := func() (text string) {
		const statement = "SELECT concat(toString(arraySort(groupArray(create_table_query))), " +
			"(SELECT count() FROM jobs)) FROM system.tables WHERE database = currentDatabase()"
		require.NoError(t, p.Ledger.Conn().QueryRow(t.Context(), statement).Scan(&text))
		return text
	}
	want := state()
	exec(t, p.Ledger, "DROP VIEW schema_version") // as if the first had been killed before its last statement
	require.NoError(t, p.Ledger.Migrate(t.Context()))
	assert.Equal(t, want, state())
}

func TestALostPartIsToldFromAMergeAndADeletion(t *testing.T) {
	p := testbed.NewPipeline(t)
	for id, cluster := range []string{"a", "b", "b"} {
		p.Publish(cluster, oneRun(uint64(id+1)))
		p.CatchUp()
	}
	require.NoError(t, p.Ledger.Forget(t.Context(), "a", 1))
	require.NoError(t, p.Ledger.Whole(t.Context()), "after a deletion that empties a part")
	exec(t, p.Ledger, "OPTIMIZE TABLE runs FINAL")
	require.NoError(t, p.Ledger.Whole(t.Context()), "after a merge")

	require.NoError(t, p.Ledger.NoteParts(t.Context()))
	exec(t, p.Ledger, "ALTER TABLE runs DETACH PARTITION 202406")
	assert.ErrorIs(t, p.Ledger.NoteParts(t.Context()), schemas.ErrDamaged)
	var count uint64
	err := p.Ledger.GuardedConn().QueryRow(t.Context(), "SELECT count() FROM jobs").Scan(&count)
	assert.ErrorContains(t, err, "table runs has lost its part 202406_")
	assert.True(t, p.Ledger.IsDamage(err))
}

func TestReadersAreRefusedWhileTheFiguresAreWrong(t *testing.T) {
	ledger := testbed.NewPipeline(t).Ledger
	later := uint64(time.Now().Add(time.Hour).Unix())
	for _, step := range []struct {
		watermark schemas.Watermark
		value     uint64
		want      error
	}{
		{schemas.JobsDue, 5, schemas.ErrIncomplete},
		{schemas.JobsRead, 5, nil},
		{schemas.JobsRead, 4, nil}, // watermarks only rise
		{schemas.LastLost, later, schemas.ErrLoss},
		{schemas.LastVerified, later + 1, nil},
	} {
		watermarks := schemas.Watermarks{Values: map[schemas.Watermark]uint64{step.watermark: step.value}}
		require.NoError(t, ledger.SaveWatermarks(t.Context(), watermarks))
		assert.ErrorIs(t, ledger.Whole(t.Context()), step.want, "%s at %d", step.watermark, step.value)
	}
}

func TestReceiptsComeBackAsSaved(t *testing.T) {
	ledger := testbed.NewPipeline(t).Ledger
	receipt := schemas.Receipt{Stream: "S", Digest: 1 << 63, Record: schemas.Record{
		Sequence: 7, Received: time.Unix(1717200005, 123456789).UTC(), Subject: "s.c",
		Header: map[string][]string{"H": {"1", "2"}}, Data: []byte{0, 0xff},
	}}
	for range 2 {
		require.NoError(t, ledger.SaveReceipts(t.Context(), []schemas.Receipt{receipt}))
	}
	stored, err := ledger.Receipts(t.Context(), "S")
	require.NoError(t, err)
	assert.Equal(t, []schemas.Receipt{receipt}, stored)
}

func TestResetKeepsWhatIsNotSluices(t *testing.T) {
	p := testbed.NewPipeline(t)
	p.Publish("c", oneRun(1))
	p.CatchUp()
	exec(t, p.Ledger, "CREATE TABLE mine ENGINE = Memory AS SELECT 1")
	assert.ErrorContains(t, p.Ledger.Release(t.Context()), "is not empty")
	require.NoError(t, p.Ledger.Reset(t.Context()))
	identity, err := p.Ledger.Identity(t.Context())
	require.NoError(t, err)
	assert.Zero(t, identity)
	assert.NoError(t, p.Ledger.Release(t.Context()))
	exec(t, p.Ledger, "SELECT * FROM mine")
}
