package clickhouse

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/sluice-hpc/sluice/schemas"
)

// The kinds of lookup in which a database notes how far it has followed the rates.
const (
	repricingKind = "repricing"
	editionKind   = "edition"
)

// SaveProgress stores how far the database has followed the rates, together
// with the lookups that it vouches for.
func (l *Ledger) SaveProgress(ctx context.Context, progress schemas.Repricing, lookups []schemas.Lookup) error {
	encoded, err := json.Marshal([]schemas.Repricing{progress})
	if err != nil {
		return err
	}
	record := schemas.Lookup{Kind: repricingKind, Version: progress.Step, Rows: encoded}
	return l.saveLookups(ctx, append(lookups, record))
}

func (l *Ledger) saveLookups(ctx context.Context, lookups []schemas.Lookup) error {
	in := newInsert(ctx, l.conn, "lookups")
	for _, lookup := range lookups {
		in.text.put("kind", lookup.Kind)
		in.text.put("cluster", lookup.Cluster)
		in.u64.put("version", lookup.Version)
		in.text.put("rows", string(lookup.Rows))
		in.endRow()
	}
	return in.finish(nil)
}

// Progress returns what SaveProgress stored last; the zero value if nothing.
func (l *Ledger) Progress(ctx context.Context) (schemas.Repricing, error) {
	var encoded string
	var progress [1]schemas.Repricing
	const statement = "SELECT argMax(rows, version) FROM lookups WHERE kind = ?"
	err := l.conn.QueryRow(ctx, statement, repricingKind).Scan(&encoded)
	if err == nil && encoded != "" {
		err = json.Unmarshal([]byte(encoded), &progress)
	}
	if err != nil {
		return progress[0], fmt.Errorf("reading the progress of re-pricing: %w", err)
	}
	return progress[0], nil
}

// PricedEdition returns the edition that SaveEdition stored last; 0 if none.
func (l *Ledger) PricedEdition(ctx context.Context) (uint64, error) {
	var edition uint64
	err := l.conn.QueryRow(ctx, "SELECT max(version) FROM lookups WHERE kind = ?", editionKind).Scan(&edition)
	if err != nil {
		return 0, fmt.Errorf("reading the ledger's edition: %w", err)
	}
	return edition, nil
}

// SaveEdition stores lookups, and with them that this build's edition has taken over the database.
func (l *Ledger) SaveEdition(ctx context.Context, lookups []schemas.Lookup) error {
	return l.saveLookups(ctx, append(lookups, schemas.Lookup{Kind: editionKind, Version: schemas.Edition}))
}
