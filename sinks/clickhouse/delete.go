package clickhouse

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/sql"
)

// Forget deletes a cluster's rows from before a revision of the rates.
func (l *Ledger) Forget(ctx context.Context, cluster string, before uint64) error {
	if err := schemas.CheckClusterName(cluster); err != nil {
		return err
	}
	condition := fmt.Sprintf("cluster = '%s' AND revision < %d", cluster, before)
	for _, table := range sql.EventTables {
		if err := l.deleteRows(ctx, table, condition); err != nil {
			return err
		}
	}
	return l.forgetRollups(ctx, cluster)
}

// DeleteChange deletes the rows that an import gave or had a part in. Its entries in the index stay.
func (l *Ledger) DeleteChange(ctx context.Context, change uint64) error {
	given := fmt.Sprintf("change = %d", change)
	merged := fmt.Sprintf("merged_changes != '' AND has(splitByChar(',', merged_changes), '%d')", change)
	if err := l.deleteRows(ctx, "runs", given+" OR "+merged); err != nil {
		return err
	}
	for _, table := range []string{"rejected_records", "outage_records", "file_spans"} {
		if err := l.deleteRows(ctx, table, given); err != nil {
			return err
		}
	}
	return nil
}

// DeleteGuesses deletes the rows that took the earlier of two submit times for runs that are now known to have the
// later one. The keys are the true ones.
func (l *Ledger) DeleteGuesses(ctx context.Context, cluster string, keys []schemas.RunKey) error {
	return l.deleteRuns(ctx, cluster, "repeated_seconds > 0", "toInt64(submit_time) + repeated_seconds", keys)
}

// deleteRuns deletes the rows that meet a condition and have one of some keys. submit is the SQL of their submit time.
func (l *Ledger) deleteRuns(ctx context.Context, cluster, where, submit string, keys []schemas.RunKey) error {
	if err := schemas.CheckClusterName(cluster); err != nil {
		return err
	}
	const keysInAStatement = 4000 // keeps it under the server's 256 kB
	for some := range slices.Chunk(keys, keysInAStatement) {
		tuples := make([]string, len(some))
		for i, key := range some {
			tuples[i] = fmt.Sprintf("(%d, %d, %d, %d)", key.Submit, key.ID, key.Task, key.Attempt)
		}
		condition := fmt.Sprintf("cluster = '%s' AND %s AND (%s, key_id, key_task, attempt) IN [%s]",
			cluster, where, submit, strings.Join(tuples, ", "))
		if err := l.deleteRows(ctx, "runs", condition); err != nil {
			return err
		}
	}
	return nil
}

// deleteRows returns once the rows are gone from every server. It looks first, which is far cheaper than a mutation.
func (l *Ledger) deleteRows(ctx context.Context, table, condition string) (err error) {
	var found bool
	switch {
	case l.topology.Replicated: // A replica that lags may lack rows that another has.
		err = l.mutate(ctx, table, condition)
	case table == "runs" || table == "measurements":
		err = l.deleteFromSlices(ctx, table, condition)
	default:
		if found, err = l.hasRow(ctx, table, condition); found {
			err = l.mutate(ctx, table, condition)
		}
	}
	if err != nil {
		return fmt.Errorf("deleting from %s: %w", table, err)
	}
	return nil
}

func (l *Ledger) mutate(ctx context.Context, table, condition string) error {
	return l.onEachServer(ctx, l.database(),
		"ALTER TABLE "+l.topology.Local(table)+" DELETE WHERE "+condition+" SETTINGS mutations_sync = 2")
}

func (l *Ledger) hasRow(ctx context.Context, table, condition string) (bool, error) {
	var found uint64
	look := "SELECT count() FROM (SELECT 1 FROM " + table + " WHERE " + condition + " LIMIT 1)"
	err := l.conn.QueryRow(ctx, look).Scan(&found)
	return found > 0, err
}
