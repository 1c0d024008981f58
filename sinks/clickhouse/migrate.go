package clickhouse

import (
	"context"
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/sluice-hpc/sluice/schemas"
)

// Migrate creates the database, or brings it up to this build's tables and
// views. When all is current it costs one query and needs no right to write.
func (l *Ledger) Migrate(ctx context.Context) error {
	views, err := l.topology.Views()
	if err != nil {
		return err
	}
	viewsHash := xxh3.HashString(strings.Join(views, ";"))
	var format uint32
	var storedHash uint64
	err = l.conn.QueryRow(ctx, "SELECT format, views FROM schema_version").Scan(&format, &storedHash)
	database := l.options.Auth.Database
	if isMissing(err) {
		err = l.onEachServer(ctx, "", "CREATE DATABASE IF NOT EXISTS `"+database+"`")
	}
	if err != nil {
		return fmt.Errorf("opening ClickHouse database %s: %w", database, err)
	}
	if err := schemas.CheckFormat("database "+database, int(format)); err != nil {
		return err
	}
	if format == schemas.FormatVersion && storedHash == viewsHash {
		return nil
	}
	migrations, err := l.topology.Migrations(int(format))
	if err != nil {
		return err
	}
	// The version goes last, on every server, so an interrupted migration runs again.
	version := fmt.Sprintf("CREATE OR REPLACE VIEW schema_version AS SELECT toUInt32(%d) AS format, toUInt64(%d) AS views",
		schemas.FormatVersion, viewsHash)
	for _, statements := range [][]string{migrations, views, {version}} {
		if err := l.onEachServer(ctx, database, statements...); err != nil {
			return fmt.Errorf("migrating database %s: %w", database, err)
		}
	}
	return nil
}
