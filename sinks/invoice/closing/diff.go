package closing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// DiffRequest says which changes to list.
type DiffRequest struct {
	// Month is zero for the one that was closed last.
	Month time.Time
	// Payer, if set, keeps only that payer's.
	Payer string
	// Runs gives a row for each run, in place of sums.
	Runs bool
}

// diffKey is a row of a diff. carriedTo is the month whose invoices have the change, if any have.
type diffKey struct {
	payer, cause, carriedTo string
	// The rest is zero in a sum. A row that only has a cluster stands for runs that were forgotten.
	cluster, user string
	job           uint64
	start         int64
}

// diffDigits keeps the rounding of a million rows far below a cent.
const diffDigits = 10

// Diff lists what has changed in a month since it was closed. The notes are for the person who reads it.
func (b Books) Diff(ctx context.Context, request DiffRequest) (changes *table.Table, notes []string, err error) {
	book, err := b.Journal.Current(ctx)
	if err != nil {
		return nil, nil, err
	}
	name := request.Month.Format(monthLayout)
	if request.Month.IsZero() {
		if len(book.Closings) == 0 {
			return nil, nil, errors.New("no month is closed; `sluice invoices close --month last --dry-run` tries one")
		}
		name = book.Closings[len(book.Closings)-1].Month
		notes = []string{"Changes in " + monthName(name) + "."}
	}
	month, closed := book.ClosingOf(name)
	if !closed {
		return nil, nil,
			fmt.Errorf("%s is not closed; `sluice invoices list` shows the months that are", monthName(name))
	}
	comparison, err := b.newComparison(ctx, book)
	if err != nil {
		return nil, nil, err
	}
	pending, err := comparison.changes(ctx, month.Closing)
	if err != nil {
		return nil, nil, err
	}
	d := diff{request, map[diffKey]worth{}}
	for _, carried := range bookingsOf(book, name)[1:] {
		if d.addSums(carried.closing.Month, carried.Effects); request.Runs {
			err = cmp.Or(err, b.Journal.ReadCharges(ctx, carried.Sequences, func(_ string, charge *schemas.Charge) {
				d.addRun(carried.closing.Month, charge)
			}))
		}
	}
	if pending != nil {
		d.addSums("", pending.effects.list())
		if request.Runs {
			err = cmp.Or(err, pending.charges.each(func(_ string, charges []*schemas.Charge) error {
				for _, charge := range charges {
					d.addRun("", charge)
				}
				return nil
			}))
		}
		notes = append(notes, pending.unpriced.sentences(name)...)
	}
	if request.Payer != "" && err == nil && len(d.rows) == 0 {
		_, err = b.findPayer(ctx, book, request.Payer, []string{month.By})
	}
	return d.table(), notes, err
}

type diff struct {
	DiffRequest
	rows map[diffKey]worth
}

func (d diff) wants(effect *schemas.Effect) bool { return d.Payer == "" || d.Payer == effect.Payer }

func (d diff) sumKey(carriedTo string, effect *schemas.Effect) diffKey {
	key := diffKey{payer: effect.Payer, cause: effect.Cause, carriedTo: carriedTo}
	if d.Runs {
		key.cluster = effect.Cluster
	}
	return key
}

func (d diff) addSums(carriedTo string, sums []*schemas.Effect) {
	for _, effect := range sums {
		if !d.wants(effect) {
			continue
		}
		key := d.sumKey(carriedTo, effect)
		d.rows[key] = d.rows[key].plus(worthOf(effect))
	}
}

// addRun moves a run's effects out of their sums into rows of their own. The rows thus add up to the sums even where
// some runs are forgotten.
func (d diff) addRun(carriedTo string, charge *schemas.Charge) {
	for _, effect := range charge.Effects {
		if !d.wants(effect) {
			continue
		}
		key := d.sumKey(carriedTo, effect)
		d.rows[key] = d.rows[key].plus(worthOf(effect).negated())
		key.job, key.user, key.start = charge.JobId, charge.Record.User, charge.Record.Start
		d.rows[key] = d.rows[key].plus(worthOf(effect))
	}
}

func (d diff) table() *table.Table {
	columns := []string{"payer", "cause", "cost", "rgu_hours", "carried_to"}
	if d.Runs {
		columns = append(columns, "cluster", "job_id", "user", "start_time")
	}
	maps.DeleteFunc(d.rows, func(_ diffKey, w worth) bool { return w.isZero() })
	keys := slices.SortedFunc(maps.Keys(d.rows), func(a, b diffKey) int {
		return cmp.Or(cmp.Compare(a.payer, b.payer), cmp.Compare(a.cause, b.cause),
			cmp.Compare(a.carriedTo, b.carriedTo), cmp.Compare(a.cluster, b.cluster),
			cmp.Compare(a.job, b.job), cmp.Compare(a.start, b.start))
	})
	return &table.Table{Columns: columns, Rows: func(yield func([]table.Cell, error) bool) {
		for _, key := range keys {
			if !yield(d.row(key)[:len(columns)], nil) {
				return
			}
		}
	}}
}

// row returns the cells of a sum, and then those of a run.
func (d diff) row(key diffKey) []table.Cell {
	ofRun := make([]table.Cell, 3)
	if key.start != 0 {
		ofRun = []table.Cell{table.Count(key.job), table.Text(key.user), table.Time(time.Unix(key.start, 0).UTC())}
	}
	return append([]table.Cell{
		textOrNull(key.payer), table.Text(key.cause),
		{Kind: table.KindNumber, Text: inHours(d.rows[key].cost, diffDigits).String()},
		{Kind: table.KindNumber, Text: inHours(d.rows[key].rgu, diffDigits).String()},
		textOrNull(key.carriedTo), table.Text(key.cluster),
	}, ofRun...)
}
