package dimensions

import (
	"fmt"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

type invoiceRow struct {
	Number   uint32   `json:"number"`
	Month    string   `json:"month"`
	Payer    string   `json:"payer"`
	Amount   string   `json:"amount"`
	Currency string   `json:"currency"`
	By       string   `json:"by"`
	Since    int64    `json:"since"`
	Until    int64    `json:"until"`
	Timezone string   `json:"timezone"`
	Closed   int64    `json:"closed"`
	Change   uint64   `json:"change"`
	Warnings []string `json:"warnings"`
	Readers  []string `json:"readers"`
}

type invoiceLineRow struct {
	Invoice uint32 `json:"invoice"`
	Line    int    `json:"line"`
	*schemas.InvoiceLine
}

// addInvoices adds the invoices of the closings after a revision. Each closing has lookups of its own, under a name
// that no cluster can have, so they are written once.
func addInvoices(t *tables, book *rates.Book, revision uint64) {
	for _, c := range book.Closings {
		if c.Change <= revision {
			continue
		}
		var invoices []invoiceRow
		var lines []invoiceLineRow
		for _, invoice := range c.Invoices {
			invoices = append(invoices, invoiceRow{
				invoice.Number, c.Month, invoice.Payer, invoice.Total().String(), c.Currency, invoice.By,
				c.Since, c.Until, c.Timezone, c.At, c.Change, c.Warnings, invoice.Readers,
			})
			for i, line := range invoice.Lines {
				lines = append(lines, invoiceLineRow{invoice.Number, i + 1, line})
			}
		}
		name := fmt.Sprint("closing ", c.Change)
		add(t, "invoices", name, invoices)
		add(t, "invoice_lines", name, lines)
	}
}
