package closing

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// invoices gathers the lines of one closing.
type invoices struct {
	month   *schemas.Closing
	book    *rates.Book
	readers *readers
	// digits are the decimals to which a line is rounded.
	digits int32
	drafts map[payer]*invoiceDraft
}

type invoiceDraft struct {
	// usage has each line's quantity in seconds, not hours, which keeps its sum exact.
	usage map[usageKey]decimal.Decimal
	// unpriced counts the runs without a cost.
	unpriced int
	// carried has each line's cost, times 3600.
	carried map[carriedKey]decimal.Decimal
	credits []*schemas.InvoiceLine
}

type (
	// entry is the price's place in the site file's list.
	usageKey struct {
		cluster, account string
		entry            int
	}
	carriedKey struct{ month, cause string }
)

func newInvoices(month *schemas.Closing, book *rates.Book, readers *readers) *invoices {
	return &invoices{month, book, readers, schemas.CurrencyDigits(book.Prices.Currency), map[payer]*invoiceDraft{}}
}

func (in *invoices) of(p payer) *invoiceDraft {
	if in.drafts[p] == nil {
		in.drafts[p] = &invoiceDraft{usage: map[usageKey]decimal.Decimal{}, carried: map[carriedKey]decimal.Decimal{}}
	}
	return in.drafts[p]
}

func (in *invoices) addUsage(r run) {
	if r.Seconds == 0 || len(r.cost.Terms) == 0 && !r.lacksCost() {
		return
	}
	for i, name := range r.Payers {
		p := payer{in.month.By, name}
		d, seconds := in.of(p), secondsOf(r.Charge, i)
		if in.readers.addRun(p, r.cluster, r.Record); r.lacksCost() {
			d.unpriced++
		}
		for _, term := range r.cost.Terms {
			key := usageKey{r.cluster, r.Record.Account, term.Entry}
			d.usage[key] = d.usage[key].Add(term.Quantity.Mul(seconds))
		}
	}
}

func (in *invoices) addCarried(u *update) {
	for _, effect := range u.effects.list() {
		p, key := payer{u.month.By, effect.Payer}, carriedKey{u.month.Month, effect.Cause}
		in.of(p).carried[key] = in.of(p).carried[key].Add(worthOf(effect).cost)
		if effect.Cause == causeForgotten {
			in.readers.addForgottenRuns(p, u.month.Month)
		}
	}
}

// addCredits adds the credits that are on no invoice yet, and takes back those that are on one and were then undone.
func (in *invoices) addCredits(ctx context.Context, l *ledger) error {
	given := map[uint64]bool{}
	for invoice := range allInvoices(in.book) {
		for _, line := range invoice.Lines {
			if line.Kind == schemas.LineCredit {
				given[line.Credit] = schemas.Decimal(line.Amount).IsNegative()
			}
		}
	}
	// A credit from before the first closing has parts for both kinds of payer, and that closing chose between them.
	by := in.month.By
	if len(in.book.Closings) > 0 {
		by = in.book.Closings[0].By
	}
	for _, credit := range in.book.Credits {
		stands := !in.book.Undone(credit.Change)
		if stands == given[credit.Change] {
			continue
		}
		for _, part := range partsBy(credit.Credit, by) {
			p := payer{part.By, part.Payer}
			in.of(p).credits = append(in.of(p).credits, creditLine(credit, part, stands))
			if credit.Job != "" && !p.isSupervisor() {
				if err := in.readers.addCreditedJob(ctx, l, p, credit.Credit); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// creditLine gives one payer's part of a credit or, unless the credit stands, takes it back.
func creditLine(credit rates.Credit, part *schemas.CreditPart, stands bool) *schemas.InvoiceLine {
	line := &schemas.InvoiceLine{
		Kind: schemas.LineCredit, Credit: credit.Change, Cluster: credit.Cluster, Description: "Credit",
		Amount: schemas.Decimal(part.Amount).Neg().String(),
	}
	if !stands {
		line.Description, line.Amount = "Withdrawal of the credit", part.Amount
	}
	if credit.Job != "" {
		line.Description += fmt.Sprintf(" for job %s on %s", credit.Job, credit.Cluster)
	}
	line.Description += ": " + credit.Reason
	return line
}

// partsBy returns a credit's parts for one kind of payer or, if it has none of those, all.
func partsBy(credit *schemas.Credit, by string) []*schemas.CreditPart {
	parts := slices.DeleteFunc(slices.Clone(credit.Parts), func(p *schemas.CreditPart) bool { return p.By != by })
	if len(parts) == 0 {
		return credit.Parts
	}
	return parts
}

// finish numbers the invoices that have any line, in order of payer.
func (in *invoices) finish() (all []*schemas.Invoice) {
	var number uint32
	for invoice := range allInvoices(in.book) {
		number = invoice.Number
	}
	for _, p := range slices.SortedFunc(maps.Keys(in.drafts), func(a, b payer) int {
		return cmp.Or(cmp.Compare(a.by, b.by), cmp.Compare(a.name, b.name))
	}) {
		d := in.drafts[p]
		invoice := &schemas.Invoice{
			By: p.by, Payer: p.name, Lines: slices.Concat(in.usageLines(d), in.carriedLines(d), d.credits),
			Readers: in.readers.of(p),
		}
		if len(invoice.Lines) > 0 {
			number++
			invoice.Number, all = number, append(all, invoice)
		}
	}
	return all
}

func (in *invoices) usageLines(d *invoiceDraft) (lines []*schemas.InvoiceLine) {
	const quantityDigits = 4
	prices := in.book.Prices.Prices
	for _, key := range slices.SortedFunc(maps.Keys(d.usage), func(a, b usageKey) int {
		return cmp.Or(cmp.Compare(a.cluster, b.cluster), cmp.Compare(a.account, b.account),
			cmp.Compare(prices[a.entry].Per, prices[b.entry].Per), cmp.Compare(a.entry, b.entry))
	}) {
		price := prices[key.entry]
		lines = append(lines, &schemas.InvoiceLine{
			Kind: schemas.LineUsage, Description: in.describe(key, price), Month: in.month.Month, Cluster: key.cluster,
			Account: key.account, Quantity: inHours(d.usage[key], quantityDigits).String(), Per: price.Per,
			Price: price.Amount.String(), Amount: inHours(d.usage[key].Mul(price.Amount), in.digits).String(),
		})
	}
	if d.unpriced > 0 {
		lines = append(lines, &schemas.InvoiceLine{
			Kind: schemas.LineUnpriced, Month: in.month.Month, Amount: "0",
			Description: table.Counted(d.unpriced, "run") +
				" could not be priced yet, and may be charged on a later invoice",
		})
	}
	return lines
}

// describe says what a line of usage is for, with whatever tells its price from the unit's other prices.
func (in *invoices) describe(key usageKey, price rates.Price) string {
	description := view.Title(price.Per+"s") + " on " + key.cluster
	add := func(words, value string) {
		if value != "" {
			description += ", " + words + " " + value
		}
	}
	if in.month.By != schemas.ByAccount {
		add("account", key.account)
	}
	add("partition", price.Partition)
	add("QOS", price.QOS)
	add("model", price.GPUModel)
	add("state", price.State)
	if price.Since >= in.month.Since {
		zone, _ := schemas.LoadZone(in.month.Timezone) // the month was asked for in it
		add("started from", view.Instant(time.Unix(price.Since, 0).In(cmp.Or(zone, time.UTC))))
	}
	return description
}

func (in *invoices) carriedLines(d *invoiceDraft) (lines []*schemas.InvoiceLine) {
	for _, key := range slices.SortedFunc(maps.Keys(d.carried), func(a, b carriedKey) int {
		return cmp.Or(cmp.Compare(a.month, b.month), cmp.Compare(a.cause, b.cause))
	}) {
		if cost := d.carried[key]; !cost.IsZero() {
			lines = append(lines, &schemas.InvoiceLine{
				Kind: schemas.LineCarried, Description: "Change in " + monthName(key.month) + ": " + key.cause,
				Month: key.month, Cause: key.cause, Amount: inHours(cost, in.digits).String(),
			})
		}
	}
	return lines
}
