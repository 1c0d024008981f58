package clickhouse

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
)

// This file reads the table reports, which says where in the jobs stream each report of a run is.

// IrregularRuns returns the runs that some messages report on, and whose reports are not all irregular in the same
// way. The extents must hold the messages' submit times.
func (l *Ledger) IrregularRuns(
	ctx context.Context, extents schemas.Extents, sequences []uint64,
) ([]schemas.IndexedRun, error) {
	scope, err := withinExtents(extents)
	if err != nil {
		return nil, err
	}
	manner := fmt.Sprintf("toUInt64(shape) * 256 + bitOr(irregular, %d)", schemas.IrregularOpen)
	return l.indexedRuns(ctx, fmt.Sprintf(`
		WHERE %[1]s AND key_id GLOBAL IN (
			SELECT key_id FROM reports WHERE %[1]s AND (irregular > %[2]d OR shape != 0) AND key_id GLOBAL IN (
				SELECT key_id FROM reports WHERE %[1]s AND sequence IN [%[3]s]))
		GROUP BY %[5]s
		HAVING countIf(sequence IN [%[3]s]) > 0 AND min(%[4]s) != max(%[4]s)`,
		scope, schemas.IrregularOpen, numberList(sequences), manner, runKey))
}

// LooseIDs returns the ids that some messages report on, and that have a loose report among the runs of a filter.
// stored must hold the messages' submit times.
func (l *Ledger) LooseIDs(
	ctx context.Context, filter schemas.RunFilter, stored schemas.Extents, sequences []uint64,
) (ids []uint64, err error) {
	ctx, condition, err := filtered(ctx, filter)
	if err != nil {
		return nil, err
	}
	scope, err := withinExtents(stored)
	if err != nil {
		return nil, err
	}
	err = l.conn.QueryRow(ctx, fmt.Sprintf(`
		SELECT arraySort(groupUniqArray(key_id)) FROM reports
		WHERE %s AND attempt = %d AND key_id GLOBAL IN (SELECT key_id FROM reports WHERE %s AND sequence IN [%s])`,
		condition, uint32(schemas.LooseAttempt), scope, numberList(sequences))).Scan(&ids)
	if err != nil {
		return nil, fmt.Errorf("reading the index of reports: %w", err)
	}
	return ids, nil
}

// IndexedRuns returns the entries of the runs that a filter picks.
func (l *Ledger) IndexedRuns(ctx context.Context, filter schemas.RunFilter) ([]schemas.IndexedRun, error) {
	ctx, condition, err := filtered(ctx, filter)
	if err != nil {
		return nil, err
	}
	return l.indexedRuns(ctx, "WHERE "+condition+" GROUP BY "+runKey)
}

func (l *Ledger) indexedRuns(ctx context.Context, clauses string) (runs []schemas.IndexedRun, err error) {
	var cluster string
	var key schemas.RunKey
	var numbers []uint32
	err = l.eachRow(ctx, `
		SELECT cluster, toInt64(submit_time), key_id, key_task, attempt,
			arrayFlatten(arraySort(groupUniqArray([sequence, change, irregular, shape])))
		FROM reports `+clauses+` ORDER BY `+runKey,
		[]any{&cluster, &key.Submit, &key.ID, &key.Task, &key.Attempt, &numbers}, func() error {
			run := schemas.IndexedRun{Cluster: cluster, Key: key}
			for n := range slices.Chunk(numbers, 4) {
				run.Entries = append(run.Entries, schemas.IndexEntry{
					Sequence: uint64(n[0]), Change: uint64(n[1]), Irregular: schemas.Irregular(n[2]), Shape: n[3],
				})
			}
			runs = append(runs, run)
			return nil
		})
	return runs, err
}

// RivalMessages returns, in order, the sequences of the other messages that report on the runs of an import. With
// sequences, only those messages of the import count. It may name a few messages too many.
func (l *Ledger) RivalMessages(ctx context.Context, change uint64, sequences []uint64) ([]uint64, error) {
	own := fmt.Sprintf("change = %d", change)
	if sequences != nil {
		own += " AND sequence IN [" + numberList(sequences) + "]"
	}
	extents := schemas.Extents{}
	err := l.eachExtent(ctx, "reports WHERE "+own+" GROUP BY cluster", extents.Include)
	if err != nil || len(extents) == 0 {
		return nil, err
	}
	scope, err := withinExtents(extents)
	if err != nil {
		return nil, err
	}
	// A run in the repeated hour has entries under both of its keys, so this finds the reports of either.
	var rivals []uint64
	err = l.conn.QueryRow(ctx, fmt.Sprintf(`
		SELECT arraySort(groupUniqArray(toUInt64(sequence))) FROM reports
		WHERE %[1]s AND change != %[2]d AND %[4]s GLOBAL IN (SELECT %[4]s FROM reports WHERE %[1]s AND %[3]s)`,
		scope, change, own, "cityHash64(submit_time, key_id, key_task)")).Scan(&rivals)
	if err != nil {
		return nil, fmt.Errorf("reading the index of reports: %w", err)
	}
	return rivals, nil
}
