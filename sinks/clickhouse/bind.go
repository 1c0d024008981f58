package clickhouse

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/sluice-hpc/sluice/schemas"
)

// Bind migrates the database and returns its identity. A new database takes a
// new id and the given streams; one that belongs to other streams is refused.
func (l *Ledger) Bind(ctx context.Context, streams string, revision uint64) (schemas.Identity, error) {
	if err := l.Migrate(ctx); err != nil {
		return schemas.Identity{}, err
	}
	id, err := readIdentity(ctx, l.conn)
	if isMissing(err) && plainName.MatchString(strings.ReplaceAll(streams, "/", "")) {
		id, err = l.adopt(ctx, schemas.Identity{Database: rand.Text(), Streams: streams, FirstRevision: revision})
	}
	if err != nil {
		return id, fmt.Errorf("reading the database's identity: %w", err)
	}
	if id.Streams != streams {
		return id, fmt.Errorf("%w: database %s was filled from other streams; use the NATS that it belongs to, "+
			"or an empty database. If its streams are lost, keep the database and run `sluice salvage FILE`",
			schemas.ErrIncompatible, l.database())
	}
	return id, l.checkShards(ctx)
}

// Identity returns the identity that Bind gave the database, or the zero value if
// the database is gone. It writes nothing, and fails with schemas.ErrIncompatible
// once a newer build has migrated the database.
func (l *Ledger) Identity(ctx context.Context) (schemas.Identity, error) {
	if _, err := l.readVersion(ctx); err != nil {
		return schemas.Identity{}, err
	}
	id, err := readIdentity(ctx, l.conn)
	if isMissing(err) {
		return schemas.Identity{}, nil
	}
	if err != nil {
		return id, fmt.Errorf("reading the database's identity: %w", err)
	}
	return id, l.checkShards(ctx)
}

// adopt gives every server one identity. Of two processes that propose one at
// once, the first server takes exactly one, and the others follow it.
func (l *Ledger) adopt(ctx context.Context, id schemas.Identity) (schemas.Identity, error) {
	create := func() string {
		return fmt.Sprintf("CREATE VIEW IF NOT EXISTS ledger_identity AS "+
			"SELECT '%s' AS id, '%s' AS streams, toUInt64(%d) AS first_revision",
			id.Database, id.Streams, id.FirstRevision)
	}
	err := l.onServer(l.options.Addr[0], l.database(), func(conn driver.Conn) (err error) {
		if err = conn.Exec(ctx, create()); err == nil {
			id, err = readIdentity(ctx, conn)
		}
		return err
	})
	if err == nil && len(l.options.Addr) > 1 {
		err = l.onEachServer(ctx, l.database(), create())
	}
	return id, err
}

func readIdentity(ctx context.Context, conn driver.Conn) (id schemas.Identity, err error) {
	const statement = "SELECT id, streams, first_revision FROM ledger_identity"
	err = conn.QueryRow(ctx, statement).Scan(&id.Database, &id.Streams, &id.FirstRevision)
	return id, err
}
