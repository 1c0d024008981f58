package closing

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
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
			return 0, fmt.Errorf("%s was not closed:\n  %s\nMend that, or give --force: what is missing is then "+
				"carried to a later invoice", monthName(draft.Month), strings.Join(draft.Obstacles, "\n  "))
		}
		// The charges go first. Until the closing names their messages, they count for nothing.
		for _, u := range draft.updates {
			booking := &schemas.Booking{Month: u.month.Month, Digest: u.digest, Effects: u.effects.list()}
			for _, cluster := range slices.Sorted(maps.Keys(u.charges)) {
				sequences, err := b.Journal.StoreCharges(ctx, cluster, u.charges[cluster])
				if err != nil {
					return 0, err
				}
				booking.Sequences = append(booking.Sequences, sequences...)
			}
			draft.Bookings = append(draft.Bookings, booking)
		}
		return b.Journal.Enter(ctx, schemas.KindClose, draft.Month, &schemas.SiteEvent{Closing: draft.Closing})
	})
	return draft, err
}

func (b Books) draft(ctx context.Context, book *rates.Book, request Request) (*Draft, error) {
	closing, err := newClosing(book, request)
	if err != nil {
		return nil, err
	}
	if closing.Warnings, err = b.checkTime(ctx, closing, request); err != nil {
		return nil, err
	}
	comparison, err := b.newComparison(ctx, book)
	if err != nil {
		return nil, err
	}
	invoices, own := newInvoices(book), newUpdate(closing)
	own.digest, err = comparison.each(ctx, runsOf(closing), func(r run) {
		own.charges[r.cluster] = append(own.charges[r.cluster], r.Charge)
		own.effects.replace(r.cluster, "", nil, r.Charge)
		own.unpriced.note(r)
		invoices.addUsage(closing, r)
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
	invoices.addCredits(closing.By)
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

// lastPayerKind returns that of the last closing; nothing if there is none.
func lastPayerKind(book *rates.Book) string {
	if len(book.Closings) == 0 {
		return ""
	}
	return book.Closings[len(book.Closings)-1].By
}

func addMonths(month string, count int) string {
	first, _ := time.Parse(monthLayout, month) // a closing wrote it
	return first.AddDate(0, count, 0).Format(monthLayout)
}

// skippedMonths returns the open months between one that is being closed and the last closed one before it.
func skippedMonths(book *rates.Book, month string) (skipped []string) {
	var previous string
	for _, closed := range book.Closings {
		if closed.Month < month {
			previous = max(previous, closed.Month)
		}
	}
	for open := addMonths(previous, 1); previous != "" && open < month; open = addMonths(open, 1) {
		skipped = append(skipped, open)
	}
	return skipped
}

// checkTime returns sentences on the parts of a month that are yet to come, or that the ledger does not cover.
func (b Books) checkTime(ctx context.Context, closing *schemas.Closing, request Request) ([]string, error) {
	var sentences []string
	until := min(closing.Until, request.Now.Unix())
	if until < closing.Until {
		sentences = []string{monthName(closing.Month) + " is not over."}
	}
	question, err := b.Reader.Prepare(ctx, report.Periods, url.Values{
		"from": {table.UnixInstant(closing.Since)}, "to": {table.UnixInstant(max(until, closing.Since+1))},
		"timezone": {closing.Timezone},
	}, report.Viewer{Everything: true})
	if err != nil {
		return nil, err
	}
	if len(question.Coverage)+len(question.Uncovered) == 0 {
		return append(sentences, "The ledger covers no cluster."), nil
	}
	return append(sentences, question.Uncovered...), nil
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
