package clickhouse

import (
	"context"
	"fmt"

	"github.com/sluice-hpc/sluice/schemas/sql"
)

// Release frees a database that holds no event from the streams that it is bound
// to, so that restored ones can fill it. It refuses any other.
func (l *Ledger) Release(ctx context.Context) error {
	if err := l.Migrate(ctx); err != nil {
		return err
	}
	database := l.options.Auth.Database
	for _, table := range sql.EventTables {
		var rows uint64
		if err := l.conn.QueryRow(ctx, "SELECT count() FROM "+table).Scan(&rows); err != nil {
			return fmt.Errorf("counting the rows of %s: %w", table, err)
		}
		if rows > 0 {
			return fmt.Errorf("database %s is not empty, and may hold what the backup lacks; use a new data folder or a new database", database)
		}
	}
	return l.onEachServer(ctx, database, "TRUNCATE TABLE "+l.topology.Local("lookups"), "DROP VIEW IF EXISTS ledger_identity")
}
