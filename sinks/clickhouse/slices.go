package clickhouse

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/sluice-hpc/sluice/sinks/query"
)

// touched gathers the slices to which a write adds rows.
type touched struct {
	slices map[query.SliceKey]bool
	// last and day are those of the last row, which the next one mostly shares.
	last query.SliceKey
	day  int64
}

// add notes a row's slice, and returns its month.
func (t *touched) add(cluster string, submit int64) uint32 {
	day := submit / 86400
	if t.slices == nil {
		t.slices = map[query.SliceKey]bool{}
	} else if day == t.day && cluster == t.last.Cluster {
		return t.last.Month
	}
	t.last, t.day = query.SliceKey{Cluster: cluster, Month: query.MonthOf(submit)}, day
	t.slices[t.last] = true
	return t.last.Month
}

// mark puts a new mark for each slice into an insert.
func (t *touched) mark(in *insert) { in.putMarks(slices.Collect(maps.Keys(t.slices)), 0, newMark()) }

// unfinished is the mark of a deletion that has only begun.
const unfinished = 0

func newMark() uint64 { return max(rand.Uint64(), 1) }

func (in *insert) putMarks(keys []query.SliceKey, deletion, mark uint64) {
	for _, key := range keys {
		in.label.put("cluster", key.Cluster)
		in.u32.put("month", key.Month)
		in.u64.put("deletion", deletion)
		in.u64.put("mark", mark)
		in.endRow()
	}
}

// deleteFromSlices is deleteRows for a table that rollups are summed from.
func (l *Ledger) deleteFromSlices(ctx context.Context, table, condition string) error {
	found := fmt.Sprintf("SELECT DISTINCT cluster, %s AS month FROM %s AS r WHERE %s", query.MonthOfRun, table,
		condition)
	return l.deleteAndMark(ctx, found, func(keys []query.SliceKey) error {
		return l.mutate(ctx, table, "("+condition+") AND "+query.InSlices("cluster", "toYYYYMM(submit_time)", keys))
	})
}

// forgetRollups deletes the rollups of a cluster's slices that have no runs left, since they name its users.
func (l *Ledger) forgetRollups(ctx context.Context, cluster string) error {
	emptied := fmt.Sprintf("SELECT DISTINCT cluster, month FROM rollups WHERE cluster = %s "+
		"AND month GLOBAL NOT IN (SELECT %s FROM runs AS r WHERE cluster = %[1]s)",
		query.Quote(cluster), query.MonthOfRun)
	return l.deleteAndMark(ctx, emptied, func(keys []query.SliceKey) error {
		return l.mutate(ctx, "rollups", query.InSlices("cluster", "month", keys))
	})
}

// deleteAndMark deletes from the slices that a SELECT finds. An insert that is cut short is made again, and marks its
// slices then, but a deletion that is made again may find no rows. So it first marks its slices as unfinished. That
// keeps them from being rolled up, and the next attempt finds them by it.
func (l *Ledger) deleteAndMark(ctx context.Context, find string, deleteFrom func([]query.SliceKey) error) error {
	deletion := xxh3.HashString(find)
	keys, err := query.Select[query.SliceKey](ctx, l.conn, query.Query{SQL: fmt.Sprintf(
		"%s UNION DISTINCT SELECT cluster, month FROM slice_marks FINAL WHERE deletion = %d AND mark = %d",
		find, deletion, unfinished)})
	if err != nil || len(keys) == 0 {
		return err
	}
	mark := func(mark uint64) error {
		in := newInsert(ctx, l.conn, "slice_marks")
		in.putMarks(keys, deletion, mark)
		return in.finish(nil)
	}
	if err := mark(unfinished); err != nil {
		return err
	}
	if err := deleteFrom(keys); err != nil {
		return err
	}
	return mark(newMark())
}
