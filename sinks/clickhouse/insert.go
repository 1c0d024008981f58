package clickhouse

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"

	"github.com/ClickHouse/clickhouse-go/v2"
	"golang.org/x/sync/errgroup"
)

var insertSettings = clickhouse.Settings{
	// An acknowledgement must mean that the rows are on disk, on their shard.
	"async_insert": 0, "wait_for_async_insert": 1, "distributed_foreground_insert": 1,
	// Rows are idempotent, and a block that is written again after `forget` must land.
	"insert_deduplicate": 0,
	// Proving a part's keys unique lets FINAL pass over it, but costs a fifth of an import.
	"optimize_on_insert": 0,
	// Valid jobs span at most 130 years of months.
	"max_partitions_per_insert_block": 0,
	// No query of ours is planned by column statistics.
	"materialize_statistics_on_insert": 0,
}

// insert streams rows into one table. It contacts the server only if it gets any.
type insert struct {
	block
	ctx      context.Context
	pool     *pool
	table    string
	settings clickhouse.Settings

	// turns passes the block to the goroutine that sends it (true), and then takes it back (false).
	turns  chan bool
	cancel context.CancelFunc
	// done is closed once that goroutine has ended, and has set err.
	done chan struct{}
	err  error
}

func newInsert(ctx context.Context, pool *pool, table string) *insert {
	return &insert{ctx: ctx, pool: pool, table: table, settings: newInsertSettings()}
}

func newInsertSettings() clickhouse.Settings {
	settings := maps.Clone(insertSettings)
	// From 26.2 on, deduplicate_insert overrides insert_deduplicate, and earlier servers
	// refuse that setting. A token that no other insert has works on all.
	settings["insert_deduplication_token"] = rand.Text()
	return settings
}

// endRow follows the puts of each row.
func (in *insert) endRow() {
	if in.block.endRow(); in.rows == blockRows {
		in.flush()
	}
}

// hasBegun reports whether a block has gone to the server.
func (in *insert) hasBegun() bool { return in.turns != nil }

// flush empties the block. After a failure the rows are dropped, and will be delivered again.
func (in *insert) flush() {
	in.transpose()
	if !in.hasBegun() {
		in.turns, in.done = make(chan bool), make(chan struct{})
		in.ctx, in.cancel = context.WithCancel(in.ctx)
		go func() {
			defer close(in.done)
			in.err = in.pool.send(in.ctx, in.table, in.settings, in.input, in.awaitBlock)
		}()
	}
	for _, filled := range []bool{true, false} {
		select {
		case in.turns <- filled:
		case <-in.done:
		}
	}
	in.reset()
}

// awaitBlock gives up the block, and reports whether it has been filled again.
func (in *insert) awaitBlock() bool {
	for filled := range in.turns {
		if filled {
			return true
		}
	}
	return false
}

// finishAll is finish for inserts that the server may store side by side.
func finishAll(earlier error, inserts ...*insert) error {
	var group errgroup.Group
	for _, in := range inserts {
		group.Go(func() error { return in.finish(earlier) })
	}
	return cmp.Or(earlier, group.Wait())
}

// finish returns once the server has the rows on disk. After an earlier failure it only lets go of the connection.
func (in *insert) finish(earlier error) error {
	if earlier == nil && in.rows > 0 {
		in.flush()
	}
	if !in.hasBegun() {
		return earlier
	}
	defer in.cancel()
	if earlier != nil {
		in.cancel()
	}
	close(in.turns)
	if <-in.done; earlier == nil && in.err != nil {
		return fmt.Errorf("inserting into %s: %w", in.table, in.err)
	}
	return earlier
}
