package clickhouse

import (
	"encoding/binary"
	"math/big"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/sluice-hpc/sluice/schemas"
)

// blockRows is how many rows the client holds before it passes them on. The
// server joins an insert's blocks into one part for each month.
const blockRows = 2048

// block gathers rows by column. A row is a run of put calls that is the same for
// every row of a table, so the first row declares the columns.
type block struct {
	text    columns[string]
	texts   columns[[]string]
	flag    columns[bool]
	u8      columns[uint8]
	u32     columns[uint32]
	u64     columns[uint64]
	i64     columns[int64] // also times, in Unix seconds
	f32     columns[float32]
	f64     columns[float64]
	nullI32 columns[*int32]
	nullU32 columns[*uint32]
	nullU64 columns[*uint64]
	nullF64 columns[*float64]
	u128    columns[*big.Int]

	rows int
	// numbers are reused by each block, so that a version costs no allocation.
	numbers []big.Int
}

// columns are those of one Go type. Their values are in order of row, then column.
type columns[V any] struct {
	names  []string
	values []V
	column []V
	// declared says that the first row is complete.
	declared bool
}

func (c *columns[V]) put(name string, value V) {
	if !c.declared {
		c.names = append(c.names, name)
	}
	c.values = append(c.values, value)
}

func (c *columns[V]) declare() []string {
	c.declared = true
	return c.names
}

// drain hands each column to the next of the driver's.
func (c *columns[V]) drain(next func() driver.BatchColumn) error {
	for i := range c.names {
		c.column = c.column[:0]
		for at := i; at < len(c.values); at += len(c.names) {
			c.column = append(c.column, c.values[at])
		}
		if err := next().Append(c.column); err != nil {
			return err
		}
	}
	c.values = c.values[:0]
	return nil
}

type columnSet interface {
	declare() []string
	drain(next func() driver.BatchColumn) error
}

func (b *block) sets() []columnSet {
	return []columnSet{
		&b.text, &b.texts, &b.flag, &b.u8, &b.u32, &b.u64, &b.i64, &b.f32, &b.f64, &b.nullI32, &b.nullU32, &b.nullU64, &b.nullF64, &b.u128,
	}
}

func (b *block) putVersion(version schemas.Version) {
	if b.numbers == nil {
		b.numbers = make([]big.Int, blockRows)
	}
	var digits [16]byte
	binary.BigEndian.PutUint64(digits[:8], version.High)
	binary.BigEndian.PutUint64(digits[8:], version.Low)
	b.u128.put("version", b.numbers[b.rows].SetBytes(digits[:]))
}
