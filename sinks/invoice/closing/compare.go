package closing

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

// update is what a closing is about to book for one month.
type update struct {
	month  *schemas.Closing
	digest uint64
	// charges are those that are new or differ.
	charges *spool
	effects effects
	// unpriced are the runs among them that have no cost, unless they had none before either.
	unpriced unpricedRuns
}

func newUpdate(month *schemas.Closing) *update {
	return &update{month: month, charges: newSpool(), effects: effects{}, unpriced: unpricedRuns{}}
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
	// readers is told of each run whose change bears on a payer.
	readers *readers
	// Each closing brings all months up to date, so all charges are by the prices and the edition of the last.
	formerCosts *convert.Costs
	newEdition  bool
}

func (b Books) newComparison(ctx context.Context, book *rates.Book) (*comparison, error) {
	l, err := b.openLedger(ctx, book)
	c := &comparison{ledger: l, journal: b.Journal, readers: newReaders(book)}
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
	var fault error
	u.digest, err = c.each(ctx, runsOf(month), func(r run) {
		before, differs, err := charged.take(r.cluster, r.Charge)
		if fault = cmp.Or(fault, err); !differs {
			return
		}
		if before == nil || before.HourlyCost != "" {
			u.unpriced.note(r)
		}
		c.note(u, r.cluster, before, r.Charge, c.explain(r.cluster, month.By, before, r.Charge))
	})
	return u, cmp.Or(err, fault, charged.each(func(cluster string, before *schemas.Charge) {
		gone := effects{}
		gone.replace(cluster, causeCorrections, before, nil)
		before.Removed = true
		c.note(u, cluster, nil, before, gone)
	}))
}

// note books a run's new charge in the place of the one before, which may be nil.
func (c *comparison) note(u *update, cluster string, before, after *schemas.Charge, changed effects) {
	after.Effects = changed.list()
	u.effects.include(after.Effects)
	u.charges.add(cluster, after)
	for _, effect := range after.Effects {
		for _, charge := range []*schemas.Charge{before, after} {
			if slices.Contains(charge.GetPayers(), effect.Payer) {
				c.readers.addRun(payer{u.month.By, effect.Payer}, cluster, charge.Record)
			}
		}
	}
}

// readCharged returns each run as it was last charged. What was charged for runs that the streams no longer have goes
// into refunds. If those runs are in the ledger again, they count as late, so nothing is charged twice.
func (c *comparison) readCharged(ctx context.Context, bookings []booking, refunds effects) (chargedRuns, error) {
	var sequences []uint64
	for _, b := range bookings {
		sequences = append(sequences, b.Sequences...)
		for _, effect := range b.Effects {
			refunds.add(effectKey{effect.Payer, effect.Cluster, causeForgotten}, worthOf(effect).negated())
		}
	}
	charged := chargedRuns{}
	var fault error
	err := c.journal.ReadCharges(ctx, sequences, func(cluster string, charge *schemas.Charge) {
		fault = cmp.Or(fault, charged.put(cluster, charge))
	})
	return charged, cmp.Or(err, fault, charged.each(func(cluster string, charge *schemas.Charge) {
		refunds.replace(cluster, causeForgotten, nil, charge)
	}))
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
