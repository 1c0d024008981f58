package clickhouse

import (
	"slices"

	"github.com/ClickHouse/ch-go/proto"
)

const (
	// blockRows is how many rows the client holds before it passes them on. The server joins an insert's blocks into
	// one part for each month. It must fit the 16-bit keys of a dictionary.
	blockRows = 16384
	// pendingRows are gathered row by row, and then moved into the columns while they are in the processor's cache.
	// Writing each value straight to one of a hundred columns takes twice as long.
	pendingRows = 128
)

// block gathers rows in ClickHouse's own columnar form. A row is a run of put calls that is the same for every row of
// a table, so the first row declares the columns. The server converts a column whose type is not the table's.
// A string must stay as it is until the block is reset.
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

	// input lists the columns once the first row is complete.
	input proto.Input
	rows  int
}

// columnGroup is a block's columns of one type.
type columnGroup interface {
	// declare makes a column for each value of the first row.
	declare() proto.Input
	// transpose moves the pending values into their columns.
	transpose()
}

func (b *block) groups() []columnGroup {
	return []columnGroup{
		&b.text, &b.label, &b.texts, &b.flag, &b.u8, &b.u32, &b.u64, &b.u128, &b.i64, &b.f32, &b.f64,
		&b.nullFlag, &b.nullI32, &b.nullU32, &b.nullU64, &b.nullF64,
	}
}

func (b *block) endRow() {
	if b.input == nil {
		for _, group := range b.groups() {
			b.input = append(b.input, group.declare()...)
		}
	}
	if b.rows++; b.rows%pendingRows == 0 {
		b.transpose()
	}
}

// transpose brings the columns up to date.
func (b *block) transpose() {
	for _, group := range b.groups() {
		group.transpose()
	}
}

func (b *block) reset() {
	b.input.Reset()
	b.rows = 0
}

// pending holds the values of one type that have yet to reach their columns, row after row.
type pending[V any] struct {
	names    []string
	declared bool
	values   []V
}

func (p *pending[V]) put(name string, value V) {
	if !p.declared {
		p.names = append(p.names, name)
	}
	p.values = append(p.values, value)
}

// declareAs names the columns that newColumn makes.
func (p *pending[V]) declareAs(newColumn func() proto.ColInput) (input proto.Input) {
	p.declared = true
	for _, name := range p.names {
		input = append(input, proto.InputColumn{Name: name, Data: newColumn()})
	}
	return input
}

// appendColumn appends the pending values of the column with an index.
func (p *pending[V]) appendColumn(column []V, index int) []V {
	width, filled := len(p.names), len(column)
	column = slices.Grow(column, len(p.values)/width)[:filled+len(p.values)/width]
	for row := range column[filled:] {
		column[filled+row] = p.values[row*width+index]
	}
	return column
}

// columnOf is a pointer to a column that is a plain slice of its values.
type columnOf[V any, C ~[]V] interface {
	*C
	proto.ColumnOf[V]
}

type numbers[V any, C ~[]V, P columnOf[V, C]] struct {
	pending[V]
	columns []*C
}

func (n *numbers[V, C, P]) newColumn() P {
	n.columns = append(n.columns, new(C))
	return n.columns[len(n.columns)-1]
}

func (n *numbers[V, C, P]) declare() proto.Input {
	return n.declareAs(func() proto.ColInput { return n.newColumn() })
}

func (n *numbers[V, C, P]) transpose() {
	for i, column := range n.columns {
		*column = n.appendColumn(*column, i)
	}
	n.values = n.values[:0]
}

type nullables[V any, C ~[]V, P columnOf[V, C]] struct {
	values numbers[V, C, P]
	nulls  numbers[uint8, proto.ColUInt8, *proto.ColUInt8]
}

func (n *nullables[V, C, P]) put(name string, value *V) {
	var known V
	null := uint8(1)
	if value != nil {
		known, null = *value, 0
	}
	n.values.put(name, known)
	n.nulls.values = append(n.nulls.values, null)
}

func (n *nullables[V, C, P]) declare() proto.Input {
	n.nulls.names = n.values.names
	return n.values.declareAs(func() proto.ColInput {
		column := &proto.ColNullable[V]{Values: n.values.newColumn()}
		n.nulls.columns = append(n.nulls.columns, &column.Nulls)
		return column
	})
}

func (n *nullables[V, C, P]) transpose() {
	n.values.transpose()
	n.nulls.transpose()
}
