package clickhouse

import "github.com/ClickHouse/ch-go/proto"

// This file has the columns of a block that hold text.

type texts struct {
	pending[string]
	columns []*proto.ColStr
}

func (t *texts) declare() proto.Input {
	return t.declareAs(func() proto.ColInput {
		t.columns = append(t.columns, new(proto.ColStr))
		return t.columns[len(t.columns)-1]
	})
}

func (t *texts) transpose() {
	for i, column := range t.columns {
		for at := i; at < len(t.values); at += len(t.columns) {
			column.Append(t.values[at])
		}
	}
	t.values = t.values[:0]
}

type textLists struct {
	pending[[]string]
	columns []*proto.ColArr[string]
}

func (t *textLists) declare() proto.Input {
	return t.declareAs(func() proto.ColInput {
		t.columns = append(t.columns, new(proto.ColStr).Array())
		return t.columns[len(t.columns)-1]
	})
}

func (t *textLists) transpose() {
	for i, column := range t.columns {
		column.AppendArr(t.appendColumn(nil, i))
	}
	t.values = t.values[:0]
}

type labels struct {
	pending[string]
	columns []*dictionary
}

func (l *labels) declare() proto.Input {
	return l.declareAs(func() proto.ColInput {
		column := &dictionary{keys: map[string]uint16{}}
		column.Index, column.Key, l.columns = &column.values, proto.KeyUInt16, append(l.columns, column)
		column.Reset()
		return column
	})
}

func (l *labels) transpose() {
	for i, column := range l.columns {
		// The last value spares the lookup in most rows, since neighbours are often one user's jobs.
		last, key := "", uint16(0)
		for at := i; at < len(l.values); at += len(l.columns) {
			if value := l.values[at]; value != last {
				last, key = value, column.keyOf(value)
			}
			column.Keys16 = append(column.Keys16, key)
		}
	}
	l.values = l.values[:0]
}

// dictionary is a column that sends each distinct value once.
type dictionary struct {
	proto.ColLowCardinalityRaw
	values proto.ColStr
	keys   map[string]uint16
}

func (d *dictionary) keyOf(value string) uint16 {
	key, known := d.keys[value]
	if !known {
		key = uint16(len(d.keys))
		d.keys[value] = key
		d.values.Append(value)
	}
	return key
}

// Reset leaves only the empty string, with the key 0 that it has in the server's dictionaries.
func (d *dictionary) Reset() {
	d.ColLowCardinalityRaw.Reset()
	clear(d.keys)
	d.keyOf("")
}
