package clickhouse

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

var insertSettings = clickhouse.Settings{
	// An acknowledgement must mean that the rows are on disk, on their shard.
	"async_insert": 0, "wait_for_async_insert": 1, "distributed_foreground_insert": 1,
	// Rows are idempotent, and a block that is written again after `forget` must land.
	"insert_deduplicate": 0,
	// Valid jobs span at most 130 years of months.
	"max_partitions_per_insert_block": 0,
	// No query of ours is planned by column statistics.
	"materialize_statistics_on_insert": 0,
	// The server builds dictionaries several times faster than the driver does.
	"low_cardinality_allow_in_native_format": 0,
}

// insert streams rows into one table. It contacts the server only if it gets any.
type insert struct {
	block
	ctx      context.Context
	conn     driver.Conn
	table    string
	settings clickhouse.Settings

	names []string
	batch driver.Batch
	err   error
}

func newInsert(ctx context.Context, conn driver.Conn, table string) *insert {
	settings := maps.Clone(insertSettings)
	// From 26.2 on, deduplicate_insert overrides insert_deduplicate, and earlier servers
	// refuse that setting. A token that no other insert has works on all.
	settings["insert_deduplication_token"] = rand.Text()
	return &insert{ctx: ctx, conn: conn, table: table, settings: settings}
}

// endRow follows the puts of each row.
func (in *insert) endRow() {
	if in.names == nil {
		for _, set := range in.sets() {
			in.names = append(in.names, set.declare()...)
		}
	}
	if in.rows++; in.rows < blockRows {
		return
	}
	if in.err == nil {
		in.err = in.drain()
	}
	if in.err == nil {
		in.err = in.batch.Flush()
	}
	if in.err != nil {
		in.block = block{} // the rest is dropped, and will be delivered again
	}
}

func (in *insert) drain() error {
	if in.batch == nil {
		ctx := clickhouse.Context(in.ctx, clickhouse.WithSettings(in.settings))
		batch, err := in.conn.PrepareBatch(ctx, "INSERT INTO "+in.table+" (`"+strings.Join(in.names, "`, `")+"`)")
		if err != nil {
			return err
		}
		in.batch = batch
	}
	in.rows = 0
	column := -1
	for _, set := range in.sets() {
		if err := set.drain(func() driver.BatchColumn { column++; return in.batch.Column(column) }); err != nil {
			return err
		}
	}
	return nil
}

// finish returns once the server has the rows on disk. After an earlier failure
// it only lets go of the connection.
func (in *insert) finish(earlier error) error {
	if earlier == nil && in.err == nil && in.rows > 0 {
		in.err = in.drain()
	}
	switch {
	case in.batch == nil:
	case earlier != nil || in.err != nil:
		_ = in.batch.Abort() // the rows will be delivered again
	default:
		in.err = in.batch.Send()
	}
	if earlier == nil && in.err != nil {
		return fmt.Errorf("inserting into %s: %w", in.table, in.err)
	}
	return earlier
}
