package clickhouse

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/big"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/sluice-hpc/sluice/schemas"
)

// blockRows is how many rows the client holds before it passes them on. The
// server joins an insert's blocks into one part for each month.
const blockRows = 4096

var insertSettings = clickhouse.Settings{
	// An acknowledgement must mean that the rows are on disk, on their shard.
	"async_insert": 0, "wait_for_async_insert": 1, "distributed_foreground_insert": 1,
	// Rows are idempotent, and a block that is written again after `forget` must land.
	"insert_deduplicate": 0, "deduplicate_insert": "disable",
	// Valid jobs span at most 130 years of months.
	"max_partitions_per_insert_block": 0,
	// The server builds dictionaries several times faster than the driver does.
	"low_cardinality_allow_in_native_format": 0,
}

// column gathers one field of rows of type R, and drains into the driver's column.
type column[R any] struct {
	name  string
	add   func(*R)
	drain func(driver.BatchColumn) error
}

// of declares a column. V is a type that the driver takes a slice of.
func of[R, V any](name string, get func(*R) V) column[R] {
	var values []V
	return column[R]{name, func(row *R) { values = append(values, get(row)) }, func(to driver.BatchColumn) error {
		gathered := values
		values = values[:0]
		return to.Append(gathered)
	}}
}

// versionColumn is of 128-bit numbers, which the driver takes as big.Int.
func versionColumn() column[stamped[schemas.Run]] {
	// A number is reused a block later, when the driver has long copied it.
	numbers, next, digits := make([]big.Int, blockRows), 0, make([]byte, 16)
	return of("version", func(row *stamped[schemas.Run]) *big.Int {
		binary.BigEndian.PutUint64(digits[:8], row.event.Version.High)
		binary.BigEndian.PutUint64(digits[8:], row.event.Version.Low)
		next = (next + 1) % blockRows
		return numbers[next].SetBytes(digits)
	})
}

// insert streams rows into one table. It contacts the server only if it gets any.
type insert[R any] struct {
	ctx     context.Context
	conn    driver.Conn
	table   string
	columns []column[R]

	batch driver.Batch
	rows  int
	err   error
}

func newInsert[R any](ctx context.Context, conn driver.Conn, table string, columns []column[R]) *insert[R] {
	ctx = clickhouse.Context(ctx, clickhouse.WithSettings(insertSettings))
	return &insert[R]{ctx: ctx, conn: conn, table: table, columns: columns}
}

func (in *insert[R]) add(row *R) {
	if in.err != nil {
		return
	}
	for _, column := range in.columns {
		column.add(row)
	}
	if in.rows++; in.rows == blockRows {
		if in.err = in.drain(); in.err == nil {
			in.err = in.batch.Flush()
		}
	}
}

func (in *insert[R]) drain() (err error) {
	if in.batch == nil {
		var names []string
		for _, column := range in.columns {
			names = append(names, "`"+column.name+"`")
		}
		if in.batch, err = in.conn.PrepareBatch(in.ctx, "INSERT INTO "+in.table+" ("+strings.Join(names, ", ")+")"); err != nil {
			in.batch = nil
			return err
		}
	}
	in.rows = 0
	for i, column := range in.columns {
		if err := column.drain(in.batch.Column(i)); err != nil {
			return err
		}
	}
	return nil
}

// finish returns once the server has the rows on disk. After an earlier failure
// it only lets go of the connection.
func (in *insert[R]) finish(earlier error) error {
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
