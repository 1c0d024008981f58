// Package closing keeps the books: it closes months into invoices, finds what has changed in them since, and gives
// credits.
//
// A closing stores each run as it was charged. A later one sets the ledger against those charges, and carries the
// difference. What a payer was charged for a month therefore always equals the month's cost at the last closing.
package closing

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/cenkalti/backoff/v5"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// Books are a site's invoices and credits, beside the ledger that they rest on.
type Books struct {
	Reader  *report.Reader
	Journal Journal
}

// Journal is the streams, as far as the books need them.
type Journal interface {
	// Current returns a book with every event that was stored before the call.
	Current(ctx context.Context) (*rates.Book, error)
	// Enter publishes a closing or a credit, and returns the number of its change; 0 if another came first.
	Enter(ctx context.Context, kind, source string, event *schemas.SiteEvent) (uint64, error)
	StoreCharges(ctx context.Context, cluster string, charges []*schemas.Charge) (sequences []uint64, err error)
	ReadCharges(ctx context.Context, sequences []uint64, visit func(cluster string, charge *schemas.Charge)) error
}

var administrator = report.Viewer{Everything: true}

var errOvertaken = errors.New("other closings or credits kept coming first, so nothing was done; try again")

// enter calls attempt with the newest book, until it returns the number of a change or fails.
func (b Books) enter(ctx context.Context, attempt func(*rates.Book) (uint64, error)) (uint64, error) {
	const mostAttempts = 10
	return backoff.Retry(ctx, func() (change uint64, err error) {
		book, err := b.Journal.Current(ctx)
		if err == nil {
			change, err = attempt(book)
		}
		if err == nil && change == 0 {
			return 0, errOvertaken
		}
		return change, backoff.Permanent(err)
	}, backoff.WithBackOff(new(backoff.ZeroBackOff)), backoff.WithMaxTries(mostAttempts), backoff.WithMaxElapsedTime(0))
}

// requirePrices refuses a book in which no amount could be stated.
func requirePrices(book *rates.Book) error {
	switch invoiced := book.InvoicedCurrency(); {
	case len(book.Prices.Prices) == 0:
		return errors.New("there are no prices: give currency and prices in the site file, and run `sluice apply`")
	case invoiced != "" && invoiced != book.Prices.Currency:
		return fmt.Errorf("the prices are in %s, and the invoices so far in %s", book.Prices.Currency, invoiced)
	}
	return nil
}

// allInvoices yields the invoices so far, in the order of their numbers.
func allInvoices(book *rates.Book) iter.Seq[*schemas.Invoice] {
	return func(yield func(*schemas.Invoice) bool) {
		for _, closing := range book.Closings {
			for _, invoice := range closing.Invoices {
				if !yield(invoice) {
					return
				}
			}
		}
	}
}
