package closing

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// payer is an account or a supervisor. by is its kind, and name is empty for the usage that has no payer.
type payer struct{ by, name string }

func (p payer) isSupervisor() bool { return p.by == schemas.BySupervisor && p.name != "" }

// lastPayerKind returns that of the last closing; nothing if there is none.
func lastPayerKind(book *rates.Book) string {
	if len(book.Closings) == 0 {
		return ""
	}
	return book.Closings[len(book.Closings)-1].By
}

// payerKinds returns the kind of payer that the next invoices are likely to have, and then the other.
func payerKinds(book *rates.Book) []string {
	if lastPayerKind(book) == schemas.BySupervisor {
		return []string{schemas.BySupervisor, schemas.ByAccount}
	}
	return []string{schemas.ByAccount, schemas.BySupervisor}
}

// findPayer returns those of some kinds in which a name has usage or an invoice. It fails if there is none.
func (b Books) findPayer(ctx context.Context, book *rates.Book, name string, kinds []string) ([]string, error) {
	var found, all []string
	for _, kind := range kinds {
		names, err := b.payerNames(ctx, book, kind)
		if err != nil {
			return nil, err
		}
		if all = append(all, names...); slices.Contains(names, name) {
			found = append(found, kind)
		}
	}
	if found == nil {
		slices.Sort(all)
		all = slices.DeleteFunc(slices.Compact(all), func(known string) bool { return known == "" })
		return nil, errors.New("unknown payer: " + schemas.UnknownName(strings.Join(kinds, " or "), name, all))
	}
	return found, nil
}

func (b Books) payerNames(ctx context.Context, book *rates.Book, kind string) (names []string, err error) {
	usage, err := view.Ask(ctx, b.Reader, report.Usage, url.Values{"by": {kind}, "fields": {"jobs"}}, administrator)
	for _, row := range usage.Rows {
		names = append(names, row[kind].Text)
	}
	for invoice := range allInvoices(book) {
		if invoice.By == kind {
			names = append(names, invoice.Payer)
		}
	}
	return names, err
}
