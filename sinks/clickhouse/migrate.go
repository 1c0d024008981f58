package clickhouse

import (
	"context"
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/query"
)

// schemaVersion is the row of the schema_version view. It is zero for a database
// that does not exist yet.
type schemaVersion struct {
	format, edition uint32
	// views is a hash of the statements that made the views and the columns of the rollups.
	views uint64
}

// schema is this build's version, with the statements that make its views.
type schema struct {
	schemaVersion
	statements []string
}

// Migrate creates the database, or brings it up to this build's tables and
// views. When all is current it costs one query and needs no right to write.
// It refuses, and leaves alone, a database that a newer build has migrated.
func (l *Ledger) Migrate(ctx context.Context) error {
	stored, err := l.readVersion(ctx)
	if err != nil {
		return err
	}
	wanted, err := l.wantedSchema()
	if err != nil || stored == wanted.schemaVersion {
		return err
	}
	err = l.migrate(ctx, stored, wanted)
	if hasCode(err, accessDenied, readOnly) {
		return fmt.Errorf("database %s needs a migration that this login may not make; run `sluice work` "+
			"with the writer's grants of this release's ops/deploy/clickhouse/users.xml: %w", l.database(), err)
	}
	if err != nil {
		return fmt.Errorf("migrating database %s: %w", l.database(), err)
	}
	return nil
}

func (l *Ledger) migrate(ctx context.Context, from schemaVersion, to schema) error {
	for _, address := range l.options.Addr {
		if err := l.onServer(address, "", checkServer); err != nil {
			return err
		}
	}
	if from.format == 0 {
		if err := l.onEachServer(ctx, "", "CREATE DATABASE IF NOT EXISTS `"+l.database()+"`"); err != nil {
			return err
		}
	}
	migrations, err := l.topology.Migrations(int(from.format))
	if err != nil {
		return err
	}
	// The version goes last, on every server, so that an interrupted migration runs again.
	version := fmt.Sprintf("CREATE OR REPLACE VIEW schema_version AS "+
		"SELECT toUInt32(%d) AS format, toUInt32(%d) AS edition, toUInt64(%d) AS views",
		to.format, to.edition, to.views)
	for _, statements := range [][]string{migrations, to.statements, {version}} {
		if err := l.onEachServer(ctx, l.database(), statements...); err != nil {
			return err
		}
	}
	return nil
}

func (l *Ledger) buildSchema() (schema, error) {
	views, err := query.Views(l.topology)
	views = append(l.topology.AddColumns("rollups", query.RollupColumns()...), views...)
	hash := xxh3.HashString(strings.Join(views, ";"))
	return schema{schemaVersion{format: schemas.FormatVersion, edition: schemas.Edition, views: hash}, views}, err
}

// readVersion fails with schemas.ErrIncompatible if the database is newer than this build.
func (l *Ledger) readVersion(ctx context.Context) (v schemaVersion, err error) {
	// Format 1 has no column for its edition, which was the first.
	const statement = "SELECT format, greatest(toUInt32(1), COLUMNS('^edition$')), views FROM schema_version"
	if err = checkServer(l.conn); err == nil {
		err = l.conn.QueryRow(ctx, statement).Scan(&v.format, &v.edition, &v.views)
	}
	if err != nil && !isMissing(err) {
		return v, fmt.Errorf("opening ClickHouse database %s: %w", l.database(), err)
	}
	if err := schemas.CheckFormat("database "+l.database(), int(v.format)); err != nil {
		return v, err
	}
	if v.edition > schemas.Edition {
		return v, fmt.Errorf("%w: database %s has the views and prices of edition %d, "+
			"and this sluice is of edition %d; upgrade sluice",
			schemas.ErrIncompatible, l.database(), v.edition, schemas.Edition)
	}
	return v, nil
}
