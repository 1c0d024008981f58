package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
)

// watermarkRow is the row of the table of watermarks that is in force for one name.
type watermarkRow struct {
	Name  schemas.Watermark
	Value uint64
	Text  string
}

func (l *Ledger) readWatermarks(ctx context.Context, server *pool) (map[schemas.Watermark]watermarkRow, error) {
	var rows []struct {
		Name  string `ch:"name"`
		Value uint64 `ch:"greatest"`
		Text  string `ch:"its_text"`
	}
	statement := "SELECT name, max(value) AS greatest, argMax(text, value) AS its_text FROM " +
		l.recordTable("watermarks") + " GROUP BY name"
	if err := server.Select(ctx, &rows, statement); err != nil {
		return nil, fmt.Errorf("reading the database's watermarks: %w", err)
	}
	watermarks := map[schemas.Watermark]watermarkRow{}
	for _, row := range rows {
		watermarks[schemas.Watermark(row.Name)] = watermarkRow{schemas.Watermark(row.Name), row.Value, row.Text}
	}
	return watermarks, nil
}

func (l *Ledger) writeWatermarks(ctx context.Context, server *pool, rows ...watermarkRow) error {
	in := newInsert(ctx, server, l.recordTable("watermarks"))
	for _, row := range rows {
		in.text.put("name", string(row.Name))
		in.u64.put("value", row.Value)
		in.text.put("text", row.Text)
		in.endRow()
	}
	return in.finish(nil)
}

// Watermarks returns the database's watermarks. It fails with schemas.ErrDamaged if a server has
// lost a part that it had. It costs two queries of each server, and writes nothing.
func (l *Ledger) Watermarks(ctx context.Context) (schemas.Watermarks, error) {
	watermarks, err := l.watermarksOfAllServers(ctx)
	l.noteWhole(watermarks, err)
	return watermarks, err
}

func (l *Ledger) watermarksOfAllServers(ctx context.Context) (schemas.Watermarks, error) {
	watermarks := schemas.Watermarks{Values: map[schemas.Watermark]uint64{}}
	var ofServers []map[schemas.Watermark]watermarkRow
	for _, server := range l.recordKeepers() {
		rows, err := l.readWatermarks(ctx, server)
		if err != nil {
			return watermarks, err
		}
		if _, _, err := l.compareParts(ctx, server, rows[partsList]); err != nil && !errors.Is(err, errPartsHidden) {
			return watermarks, err
		}
		delete(rows, partsList)
		ofServers = append(ofServers, rows)
		for name, row := range rows {
			if name == schemas.LastLost && row.Value > watermarks.Values[name] {
				watermarks.Loss = row.Text
			}
			watermarks.Values[name] = max(watermarks.Values[name], row.Value)
		}
	}
	// The database has read only as far as the shard that is furthest behind.
	for name := range watermarks.Values {
		if slices.Contains(schemas.ReadWatermarks, name) {
			least := uint64(math.MaxUint64)
			for _, rows := range ofServers {
				least = min(least, rows[name].Value)
			}
			watermarks.Values[name] = least
		}
	}
	return watermarks, nil
}

// SaveWatermarks raises the given watermarks, and leaves the others.
func (l *Ledger) SaveWatermarks(ctx context.Context, watermarks schemas.Watermarks) error {
	defer l.seenWhole.Store(nil)
	var rows []watermarkRow
	for name, value := range watermarks.Values {
		rows = append(rows, watermarkRow{Name: name, Value: value, Text: watermarks.Loss})
	}
	for _, server := range l.recordKeepers() {
		if err := l.writeWatermarks(ctx, server, rows...); err != nil {
			return err
		}
	}
	return nil
}
