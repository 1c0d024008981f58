package clickhouse

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-hpc/sluice/schemas/sql"
)

// tables lists all that hold rows. Receipts and marks come last, because they are
// what shows that an interrupted Reset has dropped others.
func tables() []string {
	return slices.Concat(sql.EventTables, []string{
		"slice_surveys", "rollups", "slice_marks", "lookups", "shard_order", "receipts", "watermarks",
	})
}

// localTables lists the tables under the names that hold one server's rows.
func (l *Ledger) localTables() []string {
	names := tables()
	for i, name := range names {
		names[i] = l.topology.Local(name)
	}
	return names
}

// Reset makes the database new: empty, and bound to no streams. It leaves alone any
// table or view that is not sluice's.
func (l *Ledger) Reset(ctx context.Context) error {
	if _, err := l.readVersion(ctx); err != nil {
		return err
	}
	l.seenWhole.Store(nil)
	var statements []string
	for _, table := range tables() {
		for _, name := range slices.Compact([]string{table, l.topology.Local(table)}) {
			// A large table may be dropped only with this setting.
			statements = append(statements, "DROP TABLE IF EXISTS "+name+" SYNC SETTINGS max_table_size_to_drop = 0")
		}
	}
	// Without its version, the database is made whole by whoever opens it next.
	statements = append(statements, "DROP VIEW IF EXISTS ledger_identity", "DROP VIEW IF EXISTS schema_version")
	if err := l.onEachServer(ctx, l.database(), statements...); err != nil {
		return fmt.Errorf("emptying database %s: %w", l.database(), err)
	}
	return l.Migrate(ctx)
}

// IsEmpty reports whether the database holds no row from the jobs stream.
func (l *Ledger) IsEmpty(ctx context.Context) (bool, error) {
	for _, table := range sql.EventTables {
		var rows uint64
		if err := l.conn.QueryRow(ctx, "SELECT count() FROM "+table).Scan(&rows); err != nil {
			return false, fmt.Errorf("counting the rows of %s: %w", table, err)
		}
		if rows > 0 {
			return false, nil
		}
	}
	return true, nil
}

// Release frees an empty database from the streams that it is bound to, so that
// restored ones can fill it. It refuses any other.
func (l *Ledger) Release(ctx context.Context) error {
	if err := l.Migrate(ctx); err != nil {
		return err
	}
	empty, err := l.IsEmpty(ctx)
	if err != nil {
		return err
	}
	if !empty {
		return fmt.Errorf("database %s is not empty, and may hold what the backup lacks; "+
			"use a new data folder or a new database", l.database())
	}
	return l.Reset(ctx)
}
