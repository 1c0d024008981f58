package clickhouse

import (
	"context"
	"fmt"

	"github.com/sluice-hpc/sluice/schemas"
)

// EachIdentity visits a cluster's runs that are open or lasted into [first, last], in Unix seconds. Unless with is
// empty, it visits only those that have one of those traits.
func (l *Ledger) EachIdentity(
	ctx context.Context, cluster string, first, last int64, with schemas.Traits, visit func(schemas.RunIdentity),
) error {
	condition, err := withinExtents(schemas.Extents{cluster: {0, last}})
	if err != nil {
		return err
	}
	if with == 0 {
		condition += fmt.Sprintf(" AND (reach >= toDateTime(%d) OR NOT ended)", first)
	} else {
		// Most ledgers have no such run. The index on reach shows that quickly, but only without FINAL.
		condition += fmt.Sprintf(" AND reach >= toDateTime(%d) AND bitAnd(traits, %d) != 0", first, with)
		if found, err := l.hasRow(ctx, "runs", condition); err != nil || !found {
			return err
		}
	}
	var row schemas.RunIdentity
	key := &row.Key
	return l.eachRow(ctx, `
		SELECT toInt64(submit_time), key_id, key_task, attempt, job_id, user, toInt64(start_time),
			toInt64(proven_until), ended, traits, toUInt64(sequence), toUInt64(change)
		FROM runs FINAL WHERE `+condition,
		[]any{
			&key.Submit, &key.ID, &key.Task, &key.Attempt, &row.JobID, &row.User, &row.Start,
			&row.Until, &row.Ended, (*uint32)(&row.Traits), &row.Sequence, &row.Change,
		},
		func() error { visit(row); return nil })
}

// DeleteDuplicates deletes the rows under some keys, for runs that stand under other keys. It spares a whole record of
// an ended run, which another worker may just have stored.
func (l *Ledger) DeleteDuplicates(ctx context.Context, cluster string, keys []schemas.RunKey) error {
	partialOrOpen := fmt.Sprintf("(bitAnd(traits, %d) != 0 OR NOT ended)", schemas.TraitsOfPartialKey)
	return l.deleteRuns(ctx, cluster, partialOrOpen, "toInt64(submit_time)", keys)
}
