package rates

import (
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
)

// Closing is a month's closing that counts. Nothing takes it out of the book again.
type Closing struct {
	*schemas.Closing
	// Change is the number of its change, and At its time in Unix seconds.
	Change uint64
	At     int64
}

// Credit is a credit that counts, or did until its change was undone.
type Credit struct {
	*schemas.Credit
	Change uint64
}

// ClosingOf returns the closing of a month such as 2025-03.
func (b *Book) ClosingOf(month string) (Closing, bool) {
	if i := slices.IndexFunc(b.Closings, func(c Closing) bool { return c.Month == month }); i >= 0 {
		return b.Closings[i], true
	}
	return Closing{}, false
}

// InvoicedCurrency returns the currency of the invoices and credits so far; nothing if there are none.
func (b *Book) InvoicedCurrency() string {
	if len(b.Closings) > 0 {
		return b.Closings[0].Currency
	}
	for _, credit := range b.Credits {
		if !b.Undone(credit.Change) {
			return credit.Currency
		}
	}
	return ""
}

// isOvertaken reports a closing or a credit whose maker did not know of an earlier one, as when two are made at once
// or a retry stores one twice. Every reader of the stream passes over the same ones, so no lock is needed.
func (b *Book) isOvertaken(event *schemas.SiteEvent) bool {
	return event.GetClosing() != nil && event.Closing.Follows < b.Entries ||
		event.GetCredit() != nil && event.Credit.Follows < b.Entries
}

func (b *Book) addEntry(event Event, ofSite *schemas.SiteEvent) {
	if closing := ofSite.GetClosing(); closing != nil {
		b.Closings = append(slices.Clip(b.Closings), Closing{closing, event.Change, event.Received})
		b.Entries = closing.Follows + 1
	}
	if credit := ofSite.GetCredit(); credit != nil {
		b.Credits = append(slices.Clip(b.Credits), Credit{credit, event.Change})
		b.Entries = credit.Follows + 1
	}
}
