package clickhouse

import (
	"strings"

	"github.com/ClickHouse/ch-go/proto"
)

// blockRows is how many rows the client holds before it passes them on. The server joins an insert's blocks into one
// part for each month. It must fit the 16-bit keys of a dictionary.
const blockRows = 8192

// block gathers rows in ClickHouse's own columnar form. A row is a run of put calls that is the same for every row of
// a table, so the first row declares the columns. The server converts a column whose type is not the table's.
type block struct {
	text     texts
	label    labels // for LowCardinality(String)
	texts    textLists
	flag     numbers[bool, proto.ColBool, *proto.ColBool]
	u8       numbers[uint8, proto.ColUInt8, *proto.ColUInt8]
	u32      numbers[uint32, proto.ColUInt32, *proto.ColUInt32] // also times, in Unix seconds
	u64      numbers[uint64, proto.ColUInt64, *proto.ColUInt64]
	u128     numbers[proto.UInt128, proto.ColUInt128, *proto.ColUInt128]
	i64      numbers[int64, proto.ColInt64, *proto.ColInt64]
	f32      numbers[float32, proto.ColFloat32, *proto.ColFloat32]
	f64      numbers[float64, proto.ColFloat64, *proto.ColFloat64]
	nullFlag nullables[bool, proto.ColBool, *proto.ColBool]
	nullI32  nullables[int32, proto.ColInt32, *proto.ColInt32]
	nullU32  nullables[uint32, proto.ColUInt32, *proto.ColUInt32]
	nullU64  nullables[uint64, proto.ColUInt64, *proto.ColUInt64]
	nullF64  nullables[float64, proto.ColFloat64, *proto.ColFloat64]

	// input lists the columns once the first row is complete, and cursors are those of their types.
	input   proto.Input
	cursors []*cursor
	rows    int
}

// cursor tracks a row's way through the columns of one type.
type cursor struct {
	input proto.Input
	next  int
}

func (c *cursor) declare(name string, column proto.ColInput) {
	c.input = append(c.input, proto.InputColumn{Name: name, Data: column})
}

func (b *block) endRow() {
	if b.input == nil {
		for _, c := range []*cursor{
			&b.text.cursor, &b.label.cursor, &b.texts.cursor, &b.flag.cursor, &b.u8.cursor, &b.u32.cursor,
			&b.u64.cursor, &b.u128.cursor, &b.i64.cursor, &b.f32.cursor, &b.f64.cursor,
			&b.nullFlag.cursor, &b.nullI32.cursor, &b.nullU32.cursor, &b.nullU64.cursor, &b.nullF64.cursor,
		} {
			if c.input != nil {
				b.input, b.cursors = append(b.input, c.input...), append(b.cursors, c)
			}
		}
	}
	for _, c := range b.cursors {
		c.next = 0
	}
	b.rows++
}

func (b *block) reset() {
	b.input.Reset()
	b.rows = 0
}

// columnOf is a pointer to a column that is a plain slice of its values.
type columnOf[V any, C ~[]V] interface {
	*C
	proto.ColumnOf[V]
}

type numbers[V any, C ~[]V, P columnOf[V, C]] struct {
	cursor
	columns []*C
}

func (n *numbers[V, C, P]) put(name string, value V) {
	if n.next == len(n.columns) {
		n.columns = append(n.columns, new(C))
		n.declare(name, P(n.columns[n.next]))
	}
	column := n.columns[n.next]
	*column = append(*column, value)
	n.next++
}

type nullables[V any, C ~[]V, P columnOf[V, C]] struct {
	cursor
	columns []*nullable[V, C]
}

type nullable[V any, C ~[]V] struct {
	proto.ColNullable[V]
	values C
}

func (n *nullables[V, C, P]) put(name string, value *V) {
	if n.next == len(n.columns) {
		column := new(nullable[V, C])
		column.Values, n.columns = P(&column.values), append(n.columns, column)
		n.declare(name, &column.ColNullable)
	}
	column := n.columns[n.next]
	if value == nil {
		column.Nulls, column.values = append(column.Nulls, 1), append(column.values, *new(V))
	} else {
		column.Nulls, column.values = append(column.Nulls, 0), append(column.values, *value)
	}
	n.next++
}

type texts struct {
	cursor
	columns []*proto.ColStr
}

func (t *texts) put(name, value string) {
	if t.next == len(t.columns) {
		t.columns = append(t.columns, new(proto.ColStr))
		t.declare(name, t.columns[t.next])
	}
	t.columns[t.next].Append(value)
	t.next++
}

type textLists struct {
	cursor
	columns []*proto.ColArr[string]
}

func (t *textLists) put(name string, values []string) {
	if t.next == len(t.columns) {
		t.columns = append(t.columns, new(proto.ColStr).Array())
		t.declare(name, t.columns[t.next])
	}
	t.columns[t.next].Append(values)
	t.next++
}

type labels struct {
	cursor
	columns []*dictionary
}

// dictionary is a column that sends each distinct value once.
type dictionary struct {
	proto.ColLowCardinalityRaw
	values proto.ColStr
	// entries has each value's key, and the value again in memory that the caller will not reuse.
	entries map[string]entry
	// last spares the lookup in most rows, since neighbours are often one user's jobs.
	last entry
}

type entry struct {
	value string
	key   uint16
}

func (l *labels) put(name, value string) {
	if l.next == len(l.columns) {
		column := &dictionary{entries: map[string]entry{}}
		column.Index, column.Key, l.columns = &column.values, proto.KeyUInt16, append(l.columns, column)
		column.Reset()
		l.declare(name, column)
	}
	column := l.columns[l.next]
	if value != column.last.value {
		column.last = column.entryOf(value)
	}
	column.Keys16 = append(column.Keys16, column.last.key)
	l.next++
}

func (d *dictionary) entryOf(value string) entry {
	found, known := d.entries[value]
	if !known {
		found = entry{strings.Clone(value), uint16(len(d.entries))}
		d.entries[found.value] = found
		d.values.Append(value)
	}
	return found
}

// Reset leaves only the empty string, which the server's dictionaries have first as well.
func (d *dictionary) Reset() {
	d.ColLowCardinalityRaw.Reset()
	clear(d.entries)
	d.last = d.entryOf("")
}
