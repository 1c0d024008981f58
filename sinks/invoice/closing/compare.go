package closing

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

// update is what a closing is about to book for one month.
type update struct {
	month  *schemas.Closing
	digest uint64
	// charges are those that are new or differ, by cluster.
	charges map[string][]*schemas.Charge
	effects effects
	// unpriced are the runs among them that have no cost, unless they had none before either.
	unpriced unpricedRuns
}

func newUpdate(month *schemas.Closing) *update {
	return &update{month: month, charges: map[string][]*schemas.Charge{}, effects: effects{}, unpriced: unpricedRuns{}}
}

type runKey struct {
	cluster string
	schemas.RunKey
}

func keyOf(cluster string, c *schemas.Charge) runKey {
	return runKey{cluster, schemas.RunKey{Submit: c.Submit, ID: c.KeyId, Task: c.KeyTask, Attempt: c.Attempt}}
}

// booking is a month's booking, with the closing that made it.
type booking struct {
	*schemas.Booking
	closing *schemas.Closing
}

// bookingsOf returns a closed month's bookings, oldest first. The first is that of its own closing.
func bookingsOf(book *rates.Book, month string) (found []booking) {
	for _, closing := range book.Closings {
		for _, b := range closing.Bookings {
			if b.Month == month {
				found = append(found, booking{b, closing.Closing})
			}
		}
	}
	return found
}

// comparison sets the ledger against what has been charged.
type comparison struct {
	*ledger
	journal Journal
	// Each closing brings all months up to date, so all charges are by the prices and the edition of the last.
	formerCosts *convert.Costs
	newEdition  bool
}

func (b Books) newComparison(ctx context.Context, book *rates.Book) (*comparison, error) {
	l, err := b.openLedger(ctx, book)
	c := &comparison{ledger: l, journal: b.Journal}
	if err != nil || len(book.Closings) == 0 {
		return c, err
	}
	last := book.Closings[len(book.Closings)-1]
	former, err := rates.ReadPrices(last.Prices)
	c.formerCosts, c.newEdition = convert.NewCosts(former, book.RGU), last.Edition != schemas.Edition
	return c, err
}

// changes returns what has changed in a closed month and is on no invoice yet; nil if its digest says that nothing has.
func (c *comparison) changes(ctx context.Context, month *schemas.Closing) (*update, error) {
	bookings := bookingsOf(c.book, month.Month)
	digest, err := c.digest(ctx, runsOf(month))
	if err != nil || digest != noDigest && digest == bookings[len(bookings)-1].Digest {
		return nil, err
	}
	u := newUpdate(month)
	charged, err := c.readCharged(ctx, bookings, u.effects)
	if err != nil {
		return nil, err
	}
	note := func(cluster string, charge *schemas.Charge, changed effects) {
		charge.Effects = changed.list()
		u.effects.include(charge.Effects)
		u.charges[cluster] = append(u.charges[cluster], charge)
	}
	u.digest, err = c.each(ctx, runsOf(month), func(r run) {
		key := keyOf(r.cluster, r.Charge)
		before := charged[key]
		if delete(charged, key); proto.Equal(before, r.Charge) {
			return
		}
		if before == nil || before.HourlyCost != "" {
			u.unpriced.note(r)
		}
		note(r.cluster, r.Charge, c.explain(r.cluster, month.By, before, r.Charge))
	})
	for key, before := range charged {
		gone := effects{}
		gone.replace(key.cluster, causeCorrections, before, nil)
		before.Removed = true
		note(key.cluster, before, gone)
	}
	return u, err
}

// readCharged returns each run as it was last charged. What was charged for runs that the streams no longer have goes
// into refunds. If those runs are in the ledger again, they count as late, so nothing is charged twice.
func (c *comparison) readCharged(
	ctx context.Context, bookings []booking, refunds effects,
) (map[runKey]*schemas.Charge, error) {
	var sequences []uint64
	for _, b := range bookings {
		sequences = append(sequences, b.Sequences...)
		for _, effect := range b.Effects {
			refunds.add(effectKey{effect.Payer, effect.Cluster, causeForgotten}, worthOf(effect).negated())
		}
	}
	charged := map[runKey]*schemas.Charge{}
	err := c.journal.ReadCharges(ctx, sequences, func(cluster string, charge *schemas.Charge) {
		if charge.Effects = nil; charge.Removed {
			delete(charged, keyOf(cluster, charge))
		} else {
			charged[keyOf(cluster, charge)] = charge
		}
	})
	for key, charge := range charged {
		refunds.replace(key.cluster, causeForgotten, nil, charge)
	}
	return charged, err
}

// explain goes from a run's last charge to its present one in steps, each of which changes one input. Each step starts
// where the one before it ended, so the causes add up to the whole difference.
func (c *comparison) explain(cluster, by string, before, after *schemas.Charge) effects {
	changed := effects{}
	if before == nil {
		changed.replace(cluster, causeLate, nil, after)
		return changed
	}
	current := before
	step := func(cause string, edit func(next *schemas.Charge)) {
		next := &schemas.Charge{
			Seconds: current.Seconds, HourlyCost: current.HourlyCost, Rgu: current.Rgu,
			Payers: current.Payers, Splits: current.Splits,
		}
		edit(next)
		changed.replace(cluster, cause, current, next)
		current = next
	}
	priceBy := func(costs *convert.Costs) func(*schemas.Charge) {
		return func(next *schemas.Charge) {
			cost, rgu := c.price(costs, cluster, before.Record)
			next.HourlyCost, next.Rgu = cost.Hourly.String(), rgu
		}
	}
	ofRates, ofRecord := causeRates, causeCorrections
	if c.newEdition {
		ofRates = causeRelease
	}
	if !before.Record.Ended {
		ofRecord = causeLate
	} else if c.newEdition && proto.Equal(before.Record, after.Record) {
		ofRecord = causeRelease
	}
	step(ofRates, priceBy(c.formerCosts))
	step(causePrices, priceBy(c.converter.Costs))
	step(ofRecord, func(next *schemas.Charge) {
		next.Seconds, next.HourlyCost, next.Rgu = after.Seconds, after.HourlyCost, after.Rgu
		if by == schemas.ByAccount || before.Record.User != after.Record.User {
			next.Payers, next.Splits = after.Payers, after.Splits
		}
	})
	step(causePeople, func(next *schemas.Charge) { next.Payers, next.Splits = after.Payers, after.Splits })
	return changed
}
