package closing

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// Request says which month to close.
type Request struct {
	// Month is its first instant, in the zone in which it begins and ends.
	Month time.Time
	// By is the kind of payer. Empty stands for that of the last closing, or else for accounts.
	By string
	// Force goes on despite any obstacles.
	Force bool
	Now   time.Time
}

// Draft is a closing that is worked out, and not stored.
type Draft struct {
	*schemas.Closing
	// Obstacles are sentences on what stops the closing unless it is forced.
	Obstacles []string
	// Skipped are the months between closed ones that would still be open.
	Skipped []string

	updates []*update
}

// Preview works out a closing, and changes nothing.
func (b Books) Preview(ctx context.Context, request Request) (*Draft, error) {
	book, err := b.Journal.Current(ctx)
	if err != nil {
		return nil, err
	}
	return b.draft(ctx, book, request)
}

// Close stores a month's invoices, and returns them.
func (b Books) Close(ctx context.Context, request Request) (draft *Draft, err error) {
	_, err = b.enter(ctx, func(book *rates.Book) (change uint64, err error) {
		if draft, err = b.draft(ctx, book, request); err != nil {
			return 0, err
		}
		if len(draft.Obstacles) > 0 && !request.Force {
			return 0, draft.refusal()
		}
		// The charges go first. Until the closing names their messages, they count for nothing.
		for _, u := range draft.updates {
			booking, err := b.store(ctx, u)
			if err != nil {
				return 0, err
			}
			draft.Bookings = append(draft.Bookings, booking)
		}
		return b.Journal.Enter(ctx, schemas.KindClose, draft.Month, &schemas.SiteEvent{Closing: draft.Closing})
	})
	return draft, err
}

func (d *Draft) refusal() error {
	remedy := "Mend that, or give --force: what is missing is then carried to a later invoice."
	if len(d.Warnings) > 0 {
		remedy += "\nIf a cluster was out of service, list that time under its downtimes in the site file."
	}
	return fmt.Errorf("%s was not closed:\n  %s\n%s", monthName(d.Month), strings.Join(d.Obstacles, "\n  "), remedy)
}

// store publishes a month's charges, and returns the booking that names their messages.
func (b Books) store(ctx context.Context, u *update) (*schemas.Booking, error) {
	booking := &schemas.Booking{Month: u.month.Month, Digest: u.digest, Effects: u.effects.list()}
	return booking, u.charges.each(func(cluster string, charges []*schemas.Charge) error {
		sequences, err := b.Journal.StoreCharges(ctx, cluster, charges)
		booking.Sequences = append(booking.Sequences, sequences...)
		return err
	})
}

func (b Books) draft(ctx context.Context, book *rates.Book, request Request) (*Draft, error) {
	closing, err := newClosing(book, request)
	if err != nil {
		return nil, err
	}
	comparison, err := b.newComparison(ctx, book)
	if err != nil {
		return nil, err
	}
	if closing.Warnings, err = comparison.missingTime(ctx, closing, request.Now); err != nil {
		return nil, err
	}
	invoices, own := newInvoices(closing, book, comparison.readers), newUpdate(closing)
	own.digest, err = comparison.each(ctx, runsOf(closing), func(r run) {
		own.charges.add(r.cluster, r.Charge)
		own.effects.replace(r.cluster, "", nil, r.Charge)
		own.unpriced.note(r)
		invoices.addUsage(r)
	})
	if err != nil {
		return nil, err
	}
	d := &Draft{Closing: closing, Skipped: skippedMonths(book, closing.Month), updates: []*update{own}}
	for _, earlier := range book.Closings {
		u, err := comparison.changes(ctx, earlier.Closing)
		if err != nil {
			return nil, err
		}
		if u != nil {
			d.updates = append(d.updates, u)
			invoices.addCarried(u)
		}
	}
	if err := invoices.addCredits(ctx, comparison.ledger); err != nil {
		return nil, err
	}
	closing.Invoices, d.Obstacles = invoices.finish(), slices.Clone(closing.Warnings)
	for _, u := range d.updates {
		d.Obstacles = append(d.Obstacles, u.unpriced.sentences(u.month.Month)...)
	}
	return d, nil
}

// newClosing returns a closing that has no content yet.
func newClosing(book *rates.Book, request Request) (*schemas.Closing, error) {
	first, zone := request.Month, request.Month.Location()
	closing := &schemas.Closing{
		Follows: book.Entries, Month: first.Format(monthLayout), Timezone: zone.String(),
		Since: first.Unix(), Until: schemas.StartOfDay(first.Year(), first.Month()+1, 1, zone).Unix(),
		By:       cmp.Or(request.By, lastPayerKind(book), schemas.ByAccount),
		Currency: book.Prices.Currency, Prices: book.Prices.YAML, Edition: schemas.Edition,
	}
	if closed, found := book.ClosingOf(closing.Month); found {
		return nil, fmt.Errorf("%s is closed already, since %s; `sluice invoices diff` shows what has changed",
			monthName(closed.Month), table.UnixInstant(closed.At))
	}
	if !first.Before(request.Now) || closing.Since < schemas.EarliestTime {
		return nil, fmt.Errorf("%s cannot be closed: it has not begun, or is before 1970", monthName(closing.Month))
	}
	// A month meets its closed neighbours even if they had another zone, so no hour is charged twice or never.
	if previous, found := book.ClosingOf(addMonths(closing.Month, -1)); found {
		closing.Since = previous.Until
	}
	if next, found := book.ClosingOf(addMonths(closing.Month, 1)); found {
		closing.Until = next.Since
	}
	return closing, requirePrices(book)
}

// Table lists the invoices with their totals.
func (d *Draft) Table() *table.Table {
	var rows [][]table.Cell
	for _, invoice := range d.Invoices {
		rows = append(rows, []table.Cell{
			table.Count(uint64(invoice.Number)), table.Text(d.Month), textOrNull(invoice.Payer),
			table.Decimal(invoice.Total()), table.Text(d.Currency),
		})
	}
	return table.Of([]string{"invoice", "month", "payer", "amount", "currency"}, rows)
}

func textOrNull(text string) table.Cell {
	if text == "" {
		return table.Cell{}
	}
	return table.Text(text)
}
